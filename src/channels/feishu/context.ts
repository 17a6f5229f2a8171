// Looks up what an event gives only by id: a quoted message, a topic, merged forwards, and people's names.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type DeliveryError,
  isFinal,
  Md,
  type MessageQuote,
  type MessageReceiveAdapter,
  maybe,
  ONLY_FORWARDED,
  path,
} from "../../sdk/index.js";
import { MERGED_FORWARD } from "./inbound.js";
import { readContent, withNames } from "./inboundContent.js";
import { isChatId } from "./target.js";

const Text = maybe(Schema.String);
const FORWARD_TIMEOUT_MS = 2000;

const Item = Schema.Struct({
  message_id: Schema.String,
  chat_id: Text,
  thread_id: Text,
  upper_message_id: Text,
  msg_type: Text,
  sender: maybe(Schema.Struct({ id: Text, sender_type: Text })),
  body: maybe(Schema.Struct({ content: Schema.String })),
  mentions: maybe(Schema.Array(Schema.Struct({ key: Schema.String, name: Schema.String, id: Text }))),
});
type Item = typeof Item.Type;
const Items = Schema.Struct({ data: Schema.Struct({ items: Schema.Array(Item) }) });
const User = Schema.Struct({ data: Schema.Struct({ user: Schema.Struct({ name: Text }) }) });

export const makeContext = (
  call: ApiClient,
  appId: string,
): Pick<MessageReceiveAdapter, "fetchMessage" | "fetchThread" | "fetchName" | "preflight"> => {
  const asQuote = ({ message_id: messageId, msg_type: type = "", sender, body, mentions = [] }: Item): MessageQuote => {
    const { text, attachments } = readContent(messageId, type, body?.content ?? "");
    const named = withNames(
      text,
      mentions.map(({ id, ...mention }) => ({ ...mention, openId: id })),
    );
    return {
      messageId,
      text: named || (attachments ? "" : Md.describe("A message that cannot be read", type)),
      // History names a bot by its app's id.
      sender: sender?.id
        ? { id: sender.id, isBot: sender.sender_type === "app", isSelf: sender.id === appId }
        : undefined,
      attachments,
    };
  };

  /** A merged forward is followed by the messages in it. */
  const read = (id: string): Effect.Effect<ReadonlyArray<Item>, DeliveryError> =>
    Effect.map(call({ method: "GET", path: path`/im/v1/messages/${id}` }, Items), ({ data }) => data.items);

  return {
    fetchMessage: (_, id) => Effect.map(read(id), ([item]) => item && asQuote(item)),

    fetchThread: Effect.fnUntraced(function* ({ id, target: { id: chat, threadId = id } }, page_size) {
      const [first] = isChatId(chat) ? yield* read(threadId) : [];
      if (first === undefined) return [];
      const query = {
        container_id_type: "thread",
        container_id: first.thread_id,
        sort_type: "ByCreateTimeDesc",
        page_size,
      };
      // The replies need a scope that the first message does not.
      const newest = yield* call({ method: "GET", path: "/im/v1/messages", query }, Items).pipe(
        Effect.map(({ data }) => data.items),
        Effect.catchIf(isFinal, () => Effect.succeed([])),
      );
      const earlier = newest.slice(newest.findIndex((item) => item.message_id === id) + 1).reverse();
      return [first, ...earlier.filter((item) => item.message_id !== threadId)].map(asQuote);
    }),

    fetchName: ({ id }) =>
      id.startsWith("ou_")
        ? Effect.map(
            call({ method: "GET", path: path`/contact/v3/users/${id}`, query: { user_id_type: "open_id" } }, User),
            ({ data }) => data.user.name,
          )
        : Effect.succeed(undefined),

    // If the forwards cannot be fetched, the message goes on as one that cannot be read.
    preflight: ({ message }) =>
      message.unreadable === MERGED_FORWARD
        ? read(message.id).pipe(
            Effect.timeout(FORWARD_TIMEOUT_MS),
            Effect.map((items) => items.filter((item) => item.upper_message_id).map(asQuote)),
            Effect.filterOrFail((forwards) => forwards.length > 0),
            Effect.map((forwards) => ({
              message: { ...message, text: ONLY_FORWARDED, unreadable: undefined, forwards },
            })),
            Effect.orElseSucceed(() => undefined),
          )
        : Effect.succeed(undefined),
  };
};
