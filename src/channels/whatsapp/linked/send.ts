import { Readable } from "node:stream";
import type { AnyMessageContent, WAMessage, WAMessageKey } from "baileys";
import * as Effect from "effect/Effect";
import {
  type ChannelMessage,
  type CurrentConnection,
  type DeliveryError,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  type MessageTarget,
  maybeSent,
  notSent,
  type OutboundPart,
  shortKey,
} from "../../../sdk/index.js";
import { formOf, isVoiceNote } from "../media.js";
import { mentionedDigits } from "../render.js";
import type { SentMessages } from "./sent.js";
import { type Session, statusCodeOf } from "./session.js";
import { isGroup, jidOf, parseMessageId } from "./target.js";

/** Only an upper bound: the core applies its own send timeout, which grows with the upload. */
const LONGEST_SEND_MS = 20 * 60_000;

/** The same on every attempt, so that a recipient's app can recognise a resend. */
const wireId = (key: string): string => `3EB0${shortKey(key, 18).toUpperCase()}`;

const keyOf = (target: MessageTarget, messageId: string): WAMessageKey => {
  const { id, author } = parseMessageId(messageId);
  return { remoteJid: jidOf(target.id), id, fromMe: !author, participant: isGroup(target.id) ? author : undefined };
};

/** Baileys fetches a group's members before it sends. These errors come from that request, so nothing was sent. */
const thrown = (error: unknown): DeliveryError => {
  const reason = error instanceof Error ? error.message : "";
  if (reason === "forbidden") return notSent("permission", "The account is not in this group");
  if (reason === "item-not-found") return notSent("not_found", "There is no such group", { missing: "conversation" });
  if (reason === "rate-overlimit")
    return notSent("rate_limit", "WhatsApp limits the rate", { retryAfterMs: 30_000, scope: "account" });
  if (reason.startsWith("Media upload failed")) return notSent("transient", "The file could not be uploaded");
  return maybeSent(`Baileys failed while sending (${statusCodeOf(error) ?? "no code"})`);
};

const refused = (code: string): DeliveryError => {
  const message = `WhatsApp refused the message (${code})`;
  if (code === "463") return notSent("permission", `${message}: the account may not start new chats for now`);
  if (code === "401" || code === "403") return notSent("permission", message);
  if (code === "429") return notSent("rate_limit", message, { retryAfterMs: 30_000, scope: "account" });
  return code.startsWith("5")
    ? maybeSent(`WhatsApp failed while taking the message (${code})`)
    : notSent("unknown", message);
};

const contentOf = ({
  text,
  attachment,
  content,
  mentions: ids,
}: OutboundPart): Effect.Effect<AnyMessageContent, DeliveryError> => {
  const mentions = ids?.filter(mentionedDigits).map((id) => jidOf(id.replace("+", "")));
  // Without the null, Baileys would fetch the first link in the text to make a preview.
  if (!attachment || !content) return Effect.succeed({ text, linkPreview: null, ...(mentions && { mentions }) });
  const form = formOf(attachment);
  // The core then sends the text and the file separately.
  if (form === "audio" && text !== "") return notSent("invalid_payload", "Audio cannot have a caption");
  const details = { mimetype: attachment.mimeType ?? "application/octet-stream", caption: text || undefined };
  return Effect.sync(() => {
    const bytes = { stream: Readable.from(content.stream()) };
    if (form === "image") return { image: bytes, ...details };
    if (form === "video") return { video: bytes, ...details };
    if (form === "document") return { document: bytes, fileName: attachment.name, ...details };
    return isVoiceNote(attachment) ? { audio: bytes, ptt: true } : { audio: bytes, mimetype: details.mimetype };
  });
};

export const makeSend = (
  current: CurrentConnection<Session>,
  sent: SentMessages,
): { readonly send: MessageSendAdapter; readonly live: MessageLiveAdapter } => {
  /** Baileys returns once the frame is written. Only the server's acknowledgement says that it was taken. */
  const post = (
    target: MessageTarget,
    messageId: string,
    content: AnyMessageContent,
    copyOf?: ChannelMessage,
    quoted?: WAMessage,
  ): Effect.Effect<void, DeliveryError> =>
    Effect.flatMap(current.get, ({ socket, acks }) => {
      const write = Effect.flatMap(
        Effect.tryPromise({
          try: () => socket.sendMessage(jidOf(target.id), content, { messageId, quoted }),
          catch: thrown,
        }),
        (written) => (written?.message ? sent.keep(messageId, written.message, copyOf) : Effect.void),
      );
      return Effect.flatMap(acks.ask(messageId, write, LONGEST_SEND_MS), (code) =>
        code ? refused(code) : Effect.void,
      );
    });

  /** A quote carries its own copy of the words. */
  const quotedBy = ({
    target,
    replyToId,
    message: { relation },
  }: OutboundPart): Effect.Effect<WAMessage | undefined> => {
    if (replyToId === undefined) return Effect.succeed(undefined);
    const { id, author } = parseMessageId(replyToId);
    const words = relation?.kind === "reply" && relation.inboundMessageId === replyToId ? relation.context : undefined;
    return Effect.map(sent.find(id), (own) => ({
      key: keyOf(target, replyToId),
      participant: author,
      message: own ?? { conversation: typeof words === "string" ? words : "" },
    }));
  };

  const showTyping =
    (presence: "composing" | "paused"): MessageLiveAdapter["typing"] =>
    ({ target }) =>
      Effect.flatMap(current.get, ({ socket }) =>
        Effect.tryPromise({ try: () => socket.sendPresenceUpdate(presence, jidOf(target.id)), catch: thrown }),
      );

  return {
    send: {
      needsSource: true,
      timeoutMs: 60_000,
      send: Effect.fnUntraced(function* (part) {
        const id = wireId(part.key);
        yield* post(part.target, id, yield* contentOf(part), part.message, yield* quotedBy(part));
        return { platformMessageId: id, replyToId: part.replyToId };
      }),
      delete: (target, { platformMessageId = "" }) =>
        post(target, wireId(`delete:${platformMessageId}`), { delete: keyOf(target, platformMessageId) }),
      react: ({ target, key, message }, { messageId, emoji }) =>
        post(target, wireId(key), { react: { text: emoji, key: keyOf(target, messageId) } }, message),
    },
    live: { typing: showTyping("composing"), stopTyping: showTyping("paused") },
  };
};
