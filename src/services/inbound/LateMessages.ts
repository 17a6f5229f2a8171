// Tells a person that their message was older than `maxEventAge` when it arrived, and gets no answer.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import { replyTo } from "../../domain/inbox/Reply.js";
import { conversationKey } from "../../domain/message/Message.js";
import { notice } from "../../domain/settings/Notices.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Change } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { withPendingChanges } from "./interactions/Context.js";

/** A backlog gets one notice in each conversation. */
const ONE_NOTICE_WITHIN_MS = 60 * 60_000;
/** Anything older may be the replay of a message that was answered, and whose dedupe key retention has deleted. */
const NOTICED_UP_TO_MS = 7 * 24 * 60 * 60_000;

const Told = valueTable("told of a late message", Schema.Number);

/** The caller has checked that the sender is admitted, and addressed the bot. The notice commits with the event. */
export const noticeLateMessage = Effect.fnUntraced(function* (
  { account, compose }: SendQueue,
  values: ValuesService,
  message: InboundMessage,
  inSameCommit: Array<Change>,
): Effect.fn.Return<void, StoreError> {
  const [table, key, now] = [Told.partition(account.id), conversationKey(message.target), account.now()];
  if (now - (message.timestamp ?? now) > NOTICED_UP_TO_MS) return;
  const toldAt = yield* table.get(withPendingChanges(values, inSameCommit), key);
  if (toldAt !== undefined && account.clockWatch.elapsedSince(toldAt) < ONE_NOTICE_WITHIN_MS) return;
  const request = { ...replyTo(account, message), text: notice(account.settings, "tooOld"), format: "plain" } as const;
  yield* compose(request, { degrade: true }).pipe(
    Effect.map((intent) =>
      inSameCommit.push(table.put(key, now, now + ONE_NOTICE_WITHIN_MS), { _tag: "InsertIntent", intent }),
    ),
    Effect.catchTag("InvalidMessage", (error) =>
      Effect.logWarning(`The sender of a late message cannot be told: ${error.message}`),
    ),
  );
});
