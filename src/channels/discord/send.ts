import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiRequest,
  type DeliveryError,
  type HttpBody,
  type KeyValues,
  type MessageLiveAdapter,
  type MessagePoll,
  type MessageSendAdapter,
  type MessageTarget,
  notSent,
  type OutboundPart,
  type PartReceipt,
  path,
  type Reconciliation,
  shortKey,
} from "../../sdk/index.js";
import { type Rest, WithId } from "./api.js";
import { componentsOf } from "./buttons.js";
import { Message } from "./payloads.js";
import { idBefore } from "./snowflake.js";

const NONCE_LENGTH = 25;
const SUPPRESS_NOTIFICATIONS = 1 << 12;
/** An edit needs it too, or Discord looks for mentions afresh. */
const NO_MENTIONS = { parse: [], replied_user: false };

const isMessage = Schema.is(Message);

const isQuiet = ({ message, kind }: OutboundPart): boolean => message.silent === true || kind === "preview";

const pollOf = ({ question, options, multiple }: MessagePoll): object => ({
  question: { text: question },
  answers: options.map((text) => ({ poll_media: { text } })),
  allow_multiselect: multiple,
});

const bodyOf = (part: OutboundPart, components: ReadonlyArray<object>): HttpBody => {
  const { replyToId, content } = part;
  const json = {
    content: part.text || undefined,
    allowed_mentions: NO_MENTIONS,
    nonce: shortKey(part.key, NONCE_LENGTH),
    enforce_nonce: true,
    flags: isQuiet(part) ? SUPPRESS_NOTIFICATIONS : undefined,
    message_reference: replyToId === undefined ? undefined : { message_id: replyToId, fail_if_not_exists: false },
    components: components.length > 0 ? components : undefined,
    poll: part.poll && pollOf(part.poll),
  };
  if (content === undefined) return { json };
  const filename = part.attachment?.name ?? "file";
  const multipart = new FormData();
  multipart.set("payload_json", JSON.stringify({ ...json, attachments: [{ id: "0", filename }] }));
  multipart.set("files[0]", content, filename);
  return { multipart };
};

const receiptOf = ({ target, replyToId }: OutboundPart, id: string): PartReceipt => ({
  platformMessageId: id,
  threadId: target.threadId,
  replyToId,
});

/** History does not keep nonces, so after the nonce expires a part can only be found by its content. */
const findByContent = Effect.fnUntraced(function* (
  rest: Rest,
  part: OutboundPart,
): Effect.fn.Return<Reconciliation, DeliveryError> {
  const bot = yield* rest.bot;
  const since = yield* rest.messagesAfter(yield* rest.channelOf(part.target), idBefore(part.firstAttemptAt + 1));
  const found = since.find(
    (message) =>
      isMessage(message) &&
      message.author.id === bot.id &&
      message.content === part.text.trim() &&
      message.message_reference?.message_id === part.replyToId &&
      message.attachments?.[0]?.size === part.attachment?.size &&
      message.poll?.question.text === part.poll?.question &&
      // A draft can show the same words, and is about to be removed.
      (((message.flags ?? 0) & SUPPRESS_NOTIFICATIONS) !== 0) === isQuiet(part) &&
      !part.previous.some(({ platformMessageId }) => platformMessageId === message.id),
  );
  return found ? { status: "sent", receipt: receiptOf(part, found.id) } : { status: "unresolved" };
});

/** Calls a route under the target's channel. */
const callIn = <A, I>(
  rest: Rest,
  target: MessageTarget,
  request: ApiRequest,
  answer: Schema.Schema<A, I>,
): Effect.Effect<A, DeliveryError> =>
  rest.channelOf(target).pipe(
    Effect.flatMap((channel) => rest.call({ ...request, path: path`/channels/${channel}` + request.path }, answer)),
    Effect.mapError((error) =>
      error.missing === "conversation" && target.threadId !== undefined
        ? notSent("not_found", error.message, { missing: "thread" })
        : error,
    ),
  );

const routeOf = ({ platformMessageId = "" }: PartReceipt): string => path`/messages/${platformMessageId}`;

export const makeSend = (rest: Rest, state: KeyValues): MessageSendAdapter => ({
  // Short, so that several retries fit before the nonce expires.
  timeoutMs: 15_000,
  send: (part) =>
    componentsOf(part.buttons, state).pipe(
      Effect.flatMap((components) =>
        callIn(rest, part.target, { method: "POST", path: "/messages", body: bodyOf(part, components) }, WithId),
      ),
      Effect.map(({ id }) => receiptOf(part, id)),
      // Discord recognised the nonce, but that message has since been deleted.
      Effect.catchIf(
        (error) => part.inDoubt && error.missing === "message",
        () => Effect.succeed({ threadId: part.target.threadId }),
      ),
    ),
  edit: (part, of) =>
    Effect.flatMap(componentsOf(part.buttons, state), (components) => {
      const json = { content: part.text, components, allowed_mentions: NO_MENTIONS };
      return Effect.as(
        callIn(rest, part.target, { method: "PATCH", path: routeOf(of), body: { json } }, Schema.Unknown),
        of,
      );
    }),
  delete: (target, of) => callIn(rest, target, { method: "DELETE", path: routeOf(of) }, Schema.Unknown),
  react: ({ target }, { messageId, emoji }) =>
    callIn(rest, target, { method: "PUT", path: path`/messages/${messageId}/reactions/${emoji}/@me` }, Schema.Unknown),
  reconcileUnknownSend: (part) => findByContent(rest, part),
});

export const makeLive = (rest: Rest): MessageLiveAdapter => ({
  typing: ({ target }) => callIn(rest, target, { method: "POST", path: "/typing" }, Schema.Unknown),
});
