import * as Effect from "effect/Effect";
import {
  type ApiClient,
  bareEmoji,
  type DeliveryError,
  isFinal,
  type MessageSendAdapter,
  type MessageTarget,
  notSent,
  type OutboundPart,
  path,
} from "../../sdk/index.js";
import { Done } from "./api.js";
import { writeComment } from "./comments.js";
import type { FeishuConfig } from "./config.js";
import { type Content, isSpoken, upload } from "./media.js";
import { post } from "./post.js";
import { contentOf, hasControls, neutralizeTags, typeFor } from "./render.js";
import { documentOf } from "./target.js";

export const UUID_WINDOW_MS = 60 * 60_000;

/** Feishu has its own emoji, by name. A name may also be given as it is. */
const REACTIONS = new Map(
  Object.entries({
    "👍": "THUMBSUP",
    "👎": "ThumbsDown",
    "👌": "OK",
    "👏": "APPLAUSE",
    "🙏": "THANKS",
    "❤": "HEART",
    "😊": "SMILE",
    "🤔": "THINKING",
    "🎉": "PARTY",
    "🔥": "Fire",
    "✅": "DONE",
    "❌": "CrossMark",
  }),
);

const inChat = <A>({ id }: MessageTarget, action: Effect.Effect<A, DeliveryError>): Effect.Effect<A, DeliveryError> =>
  documentOf(id) ? notSent("permission", "A comment can be written, and not changed or reacted to") : action;

/** If a voice note that replaces the message's text is refused, the text is sent instead. */
const sendTextInstead = ({ message }: OutboundPart, error: DeliveryError): Effect.Effect<Content, DeliveryError> =>
  isSpoken(message) && isFinal(error)
    ? Effect.as(Effect.logWarning(`A voice note was refused, and its words go as text: ${error.message}`), {
        msg_type: "text",
        content: JSON.stringify({ text: neutralizeTags(message.body.text) }),
      })
    : error;

export const makeSend = (call: ApiClient, { render }: FeishuConfig): MessageSendAdapter => ({
  recovery: ({ target }) => (documentOf(target.id) ? {} : { keyWindowMs: UUID_WINDOW_MS }),

  send: (part) => {
    const document = documentOf(part.target.id);
    if (document) return writeComment(call, part, document);
    if (part.attachment && part.content) {
      return upload(call, part.attachment, part.content).pipe(
        Effect.catchAll((error) => sendTextInstead(part, error)),
        Effect.flatMap((content) => post(call, part, content)),
      );
    }
    const type = typeFor(part, render);
    return post(call, part, { msg_type: type, content: contentOf(part, type) });
  },

  edit: (part, of) => {
    const { editToken: type, platformMessageId: id = "" } = of;
    if (type !== "interactive" && (part.card || hasControls(part) || (type !== "text" && type !== "post"))) {
      return notSent("invalid_payload", "Feishu cannot turn this kind of message into that one");
    }
    const content = contentOf(part, type);
    const [method, json] =
      type === "interactive" ? (["PATCH", { content }] as const) : (["PUT", { msg_type: type, content }] as const);
    return Effect.as(call({ method, path: path`/im/v1/messages/${id}`, body: { json } }, Done), of);
  },

  delete: (target, { platformMessageId: id = "" }) =>
    inChat(target, call({ method: "DELETE", path: path`/im/v1/messages/${id}` }, Done)),

  react: ({ target }, { messageId, emoji }) => {
    const name = /^\w+$/.test(emoji) ? emoji : REACTIONS.get(bareEmoji(emoji));
    if (name === undefined)
      return notSent("invalid_payload", "Feishu has no such emoji: give one of its names, such as OK");
    const json = { reaction_type: { emoji_type: name } };
    return inChat(
      target,
      call({ method: "POST", path: path`/im/v1/messages/${messageId}/reactions`, body: { json } }, Done),
    );
  },
});
