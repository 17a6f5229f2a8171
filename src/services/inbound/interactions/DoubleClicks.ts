import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { MessageEvent } from "../../../domain/inbox/Inbound.js";
import { isWork } from "../../../domain/inbox/InboxRecord.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import type { InteractionContext } from "./Context.js";

const DOUBLE_CLICK_MS = 10_000;
const KEPT_MS = 24 * 60 * 60_000;

const LastUse = valueTable(
  "last press",
  Schema.Struct({ act: Schema.String, eventKey: Schema.String, at: Schema.Number }),
);
const Claims = valueTable("interaction claim", Schema.Literal(true));

/** Of two events that are admitted at the same time and take the same step, only one commits. The other is judged again. */
export const claimStep = ({ account, inSameCommit }: InteractionContext, step: string): void => {
  inSameCommit.push(Claims.partition(account.id).claim(step, true, account.now(), account.now() + DOUBLE_CLICK_MS));
};

/**
 * Whether this repeats the last thing that this person did with a message, within ten seconds or while the turn for it
 * is unfinished. If not, it is recorded. A later press counts again, as a "Refresh" button needs.
 */
export const isDoubleClick = Effect.fnUntraced(function* (
  context: InteractionContext,
  { key: eventKey, message }: MessageEvent,
  intentId: string,
  what: unknown,
): Effect.fn.Return<boolean, StoreError> {
  const { account, values, inbox, inSameCommit } = context;
  const table = LastUse.partition(account.id);
  const key = `${intentId} ${message.sender.id}`;
  const act = createHash("sha256").update(JSON.stringify(what)).digest("base64url");
  const last = yield* table.get(values, key);
  const now = account.now();
  if (last?.act === act) {
    if (account.clockWatch.elapsedSince(last.at) < DOUBLE_CLICK_MS) return true;
    const record = yield* inbox.findByKey(account.id, account.identity.binding(), last.eventKey);
    if (record && isWork(record)) return true;
  }
  claimStep(context, `${key} ${last?.eventKey ?? ""} ${last?.at ?? 0}`);
  inSameCommit.push(table.put(key, { act, eventKey, at: now }, now + KEPT_MS));
  return false;
});
