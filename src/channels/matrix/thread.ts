import * as Effect from "effect/Effect";
import type { DeliveryError, InboundMessage, MessageQuote } from "../../sdk/index.js";
import { isRoomEvent } from "./events.js";
import { asQuote, decrypted, fetchEvent } from "./inbound.js";
import type { Session } from "./session.js";

/** The thread's first event and the replies before `message`. Those whose keys we lack are left out. */
export const fetchThread = Effect.fnUntraced(function* (
  session: Session,
  { id, target: { id: room, threadId = id } }: InboundMessage,
  limit: number,
): Effect.fn.Return<ReadonlyArray<MessageQuote>, DeliveryError> {
  const [root, { chunk }] = yield* Effect.all(
    [fetchEvent(session, room, threadId), session.api.thread(room, threadId, limit + 1)],
    { concurrency: 2 },
  );
  const newestFirst = chunk.filter(isRoomEvent);
  const earlier = newestFirst.slice(newestFirst.findIndex(({ event_id }) => event_id === id) + 1).reverse();
  const replies = yield* Effect.forEach(earlier, (event) => decrypted(session, room, event));
  return yield* Effect.forEach(
    [root, ...replies].filter((event) => event !== undefined),
    (event) => asQuote(session, room, event),
  );
});
