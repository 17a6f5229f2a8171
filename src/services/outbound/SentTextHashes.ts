// Some platforms echo our own sends under a new id, as if someone else had sent them. Each send stores a hash of its
// text, and the first inbound message that matches is dropped as its echo.
import { createHash } from "node:crypto";
import * as Schema from "effect/Schema";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { partKey, type RenderedMessageUnit } from "../../domain/message/Batch.js";
import type { Account } from "../account/Account.js";
import type { Change } from "../ports/store/Change.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";

const SentTexts = valueTable("reflection", Schema.Number);

/** When each part with this text was sent to this target. */
export const sendsOfText = (account: Account, targetId: string, text: string): ValueTable<number> =>
  SentTexts.partition(account.id, targetId, createHash("sha256").update(text.trim()).digest("base64url"));

/** Stored when the part is marked `sending`, since its echo can arrive before its receipt. */
export const expectEcho = (account: Account, intent: DurableSendIntent, unit: RenderedMessageUnit): Change =>
  sendsOfText(account, intent.message.target.id, unit.payload.text).put(
    partKey(intent.id, unit.index),
    account.now(),
    account.now() + account.settings.maxEventAge,
  );
