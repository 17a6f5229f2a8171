// Some platforms hand our own sends back under a new id, as if someone else had said them. Each send leaves a hash
// of its text, which one such message can use up.
import { createHash } from "node:crypto";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { partKey, type RenderedMessageUnit } from "../../domain/message/Batch.js";
import type { Account } from "../account/Account.js";
import type { Change } from "../ports/store/Change.js";
import { scopeOf } from "../ports/store/Values.js";

export const sentTextScope = (account: Account, targetId: string, text: string): string =>
  scopeOf("reflection", account.id, targetId, createHash("sha256").update(text.trim()).digest("base64url"));

/** Stored when the part is marked `sending`, since its echo can arrive before its receipt. */
export const expectEcho = (account: Account, intent: DurableSendIntent, unit: RenderedMessageUnit): Change => ({
  _tag: "PutValue",
  scope: sentTextScope(account, intent.message.target.id, unit.payload.text),
  key: partKey(intent.id, unit.index),
  value: account.now(),
  expiresAt: account.now() + account.settings.maxEventAge,
});
