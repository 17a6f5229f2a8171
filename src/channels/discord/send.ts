import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Redacted from "effect/Redacted";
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
  unsealLink,
} from "../../sdk/index.js";
import { type Rest, WithId } from "./api.js";
import { componentsOf, embedOf } from "./cards.js";
import { EPHEMERAL, followUpFor } from "./interactions.js";
import { allowedMentions } from "./markdown.js";
import { Message } from "./payloads.js";
import { idBefore } from "./snowflake.js";
import { createThread } from "./threads.js";

const NONCE_LENGTH = 25;
const SUPPRESS_NOTIFICATIONS = 1 << 12;
/** An interaction's token lasts 15 minutes. */
const FOLLOW_UP_WITHIN_MS = 14 * 60_000;
const ACKNOWLEDGED_WITHIN_MS = 3000;

// Discord says only that a nonce lasts "a few minutes".
export const RECOVERY = { keyWindowMs: 120_000, lookup: "presence" } as const;

const isMessage = Schema.is(Message);

const isQuiet = ({ message, kind }: OutboundPart): boolean => message.silent === true || kind === "preview";

const pollOf = ({ question, options, multiple }: MessagePoll): object => ({
  question: { text: question },
  answers: options.map((text) => ({ poll_media: { text } })),
  allow_multiselect: multiple,
});

const contentOf = ({ text, card, mentions }: OutboundPart, components: ReadonlyArray<object>): object => ({
  content: text || undefined,
  embeds: card && [embedOf(card)],
  components: components.length > 0 ? components : undefined,
  allowed_mentions: allowedMentions(mentions),
});

/** A thread's first message is in the parent channel, and cannot be quoted from inside the thread. */
const quotedIn = ({ replyToId, target }: OutboundPart): string | undefined =>
  replyToId === target.threadId ? undefined : replyToId;

const bodyOf = (part: OutboundPart, components: ReadonlyArray<object>): HttpBody => {
  const { content } = part;
  const replyToId = quotedIn(part);
  const json = {
    ...contentOf(part, components),
    nonce: shortKey(part.key, NONCE_LENGTH),
    enforce_nonce: true,
    flags: isQuiet(part) ? SUPPRESS_NOTIFICATIONS : undefined,
    message_reference: replyToId === undefined ? undefined : { message_id: replyToId, fail_if_not_exists: false },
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
      message.message_reference?.message_id === quotedIn(part) &&
      // A card is not compared, so one is never taken for found.
      part.card === undefined &&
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

const post = (
  rest: Rest,
  part: OutboundPart,
  components: ReadonlyArray<object>,
): Effect.Effect<WithId, DeliveryError> => {
  const request = callIn(
    rest,
    part.target,
    { method: "POST", path: "/messages", body: bodyOf(part, components) },
    WithId,
  );
  return Effect.catchIf(
    request,
    (error) => error.missing === "thread",
    () => Effect.zipRight(createThread(rest, part), request),
  );
};

/** Once the interaction has expired, the reply goes to the person's direct chat. */
const postPrivately = Effect.fnUntraced(function* (
  rest: Rest,
  secret: Redacted.Redacted<string>,
  part: OutboundPart,
  components: ReadonlyArray<object>,
): Effect.fn.Return<WithId, DeliveryError> {
  const target = { kind: "direct", id: `user:${part.message.privateTo}` } as const;
  const direct = post(rest, { ...part, target, replyToId: undefined }, components);
  const followUp = followUpFor(part.message);
  const age = (yield* Clock.currentTimeMillis) - (followUp?.at ?? 0);
  if (followUp === undefined || age > FOLLOW_UP_WITHIN_MS) return yield* direct;
  const json = { ...contentOf(part, components), flags: EPHEMERAL };
  return yield* unsealLink(followUp.webhook, secret).pipe(
    Effect.flatMap((route) => rest.call({ method: "POST", path: route, body: { json } }, WithId)),
    Effect.catchIf(
      ({ kind }) => kind === "not_found" || kind === "auth" || kind === "permission",
      // A quick answer can overtake the acknowledgement, which must come first.
      ({ message }) => (age < ACKNOWLEDGED_WITHIN_MS ? notSent("transient", message) : direct),
    ),
  );
});

export const makeSend = (rest: Rest, state: KeyValues, secret: Redacted.Redacted<string>): MessageSendAdapter => ({
  canSendPrivately: (message) => followUpFor(message) !== undefined,
  // A follow-up takes no nonce, and does not show in history.
  recovery: ({ message }) => (message.privateTo === undefined ? RECOVERY : {}),
  // Short, so that several retries fit before the nonce expires.
  timeoutMs: 15_000,
  send: (part) =>
    componentsOf(part, state).pipe(
      Effect.flatMap((components) =>
        part.message.privateTo === undefined
          ? post(rest, part, components)
          : postPrivately(rest, secret, part, components),
      ),
      Effect.map(({ id }) => receiptOf(part, id)),
      // Discord recognised the nonce, but that message has since been deleted.
      Effect.catchIf(
        (error) => part.inDoubt && error.missing === "message",
        () => Effect.succeed({ threadId: part.target.threadId }),
      ),
    ),
  edit: (part, of) =>
    Effect.flatMap(componentsOf(part, state), (components) => {
      const json = {
        ...contentOf(part, components),
        content: part.text,
        components,
        embeds: part.card ? [embedOf(part.card)] : [],
      };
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
