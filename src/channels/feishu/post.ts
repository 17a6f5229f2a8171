// Posting one message to a chat or a topic.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  notSent,
  type OutboundPart,
  type PartReceipt,
  path,
  shortKey,
} from "../../sdk/index.js";
import type { Content } from "./media.js";
import { isChatId } from "./target.js";

const Sent = Schema.Struct({ data: Schema.Struct({ message_id: Schema.String }) });
const Found = Schema.Struct({
  data: Schema.Struct({ items: Schema.Array(Schema.Struct({ chat_id: Schema.String })) }),
});

/**
 * A reply goes to the chat that holds the quoted message, so a caller's message id is first checked against the target.
 */
const checkAnchor = (
  call: ApiClient,
  { target, message }: OutboundPart,
  id: string,
): Effect.Effect<void, DeliveryError> => {
  const inbound = message.relation?.kind === "reply" ? message.relation.inboundMessageId : undefined;
  if (inbound !== undefined && (id === inbound || id === target.threadId)) return Effect.void;
  return call({ method: "GET", path: path`/im/v1/messages/${id}` }, Found).pipe(
    Effect.mapError(beforeSend),
    Effect.filterOrFail(
      ({ data }) => data.items[0]?.chat_id === target.id,
      () => notSent("not_found", "The message to answer is not in this chat", { missing: "message" }),
    ),
  );
};

export const post = (
  call: ApiClient,
  part: OutboundPart,
  content: Content,
): Effect.Effect<PartReceipt, DeliveryError> => {
  const { id, threadId } = part.target;
  // A person's open id does not say which chat is theirs, so no quote can be checked against it.
  const replyToId = isChatId(id) ? part.replyToId : undefined;
  const anchor = replyToId ?? threadId;
  const common = { ...content, uuid: shortKey(part.key, 48) };

  const create = call(
    {
      method: "POST",
      path: "/im/v1/messages",
      query: { receive_id_type: isChatId(id) ? "chat_id" : "open_id" },
      body: { json: { ...common, receive_id: id } },
    },
    Sent,
  );
  const reply = (to: string): Effect.Effect<typeof Sent.Type, DeliveryError> => {
    const json = { ...common, reply_in_thread: threadId !== undefined };
    return checkAnchor(call, part, to).pipe(
      Effect.zipRight(call({ method: "POST", path: path`/im/v1/messages/${to}/reply`, body: { json } }, Sent)),
      Effect.mapError((error) =>
        error.missing === "message"
          ? notSent("not_found", error.message, { missing: replyToId === undefined ? "thread" : "quote" })
          : error,
      ),
    );
  };
  return Effect.map(anchor === undefined ? create : reply(anchor), ({ data }) => ({
    platformMessageId: data.message_id,
    threadId,
    replyToId,
    editToken: content.msg_type,
  }));
};
