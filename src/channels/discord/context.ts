// Looks up what a message gives only by id: the thread that it is in, and the message that it replies to.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { type DeliveryError, isFinal, type MessageQuote, type MessageReceiveAdapter, path } from "../../sdk/index.js";
import { PAGE_SIZE, type Rest, WithId } from "./api.js";
import { asQuote, isSpeech } from "./inbound.js";
import { Message } from "./payloads.js";
import { oldestFirst } from "./snowflake.js";

const decodeMessage = Schema.decodeUnknownOption(Message);

export const makeContext = (rest: Rest): Pick<MessageReceiveAdapter, "fetchThread" | "fetchMessage"> => {
  const find = (channel: string, id: string): Effect.Effect<MessageQuote | undefined, DeliveryError> =>
    rest.call({ method: "GET", path: path`/channels/${channel}/messages/${id}` }, Message).pipe(
      Effect.zipWith(rest.bot, (message, bot) => (isSpeech(message) ? asQuote(message, bot.id) : undefined)),
      Effect.catchIf(isFinal, () => Effect.succeed(undefined)),
    );

  return {
    fetchMessage: ({ id, threadId = id }, messageId) => find(threadId, messageId),
    fetchThread: Effect.fnUntraced(function* ({ id: before, target: { id: parent, threadId = parent } }, limit) {
      const query = { before, limit: Math.min(Math.max(limit, 1), PAGE_SIZE) };
      // A thread has the id of its first message, which is in the parent channel or, in a forum, in the thread.
      const [first, page] = yield* Effect.all(
        [
          Effect.flatMap(find(parent, threadId), (found) => (found ? Effect.succeed(found) : find(threadId, threadId))),
          rest.call({ method: "GET", path: path`/channels/${threadId}/messages`, query }, Schema.Array(WithId)),
        ],
        { concurrency: 2 },
      );
      const self = (yield* rest.bot).id;
      const recent = page
        .toSorted(oldestFirst)
        .flatMap((raw) => Option.toArray(decodeMessage(raw)))
        .filter((message) => isSpeech(message) && message.id !== threadId)
        .map((message) => asQuote(message, self));
      return first ? [first, ...recent] : recent;
    }),
  };
};
