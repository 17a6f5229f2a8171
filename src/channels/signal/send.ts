import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type JsonRpc,
  type MessageLiveAdapter,
  type MessageRenderAdapter,
  type MessageSendAdapter,
  type MessageTarget,
  maybe,
  notSent,
  type OutboundPart,
  type PartReceipt,
  type StyledSpan,
  toStyledText,
} from "../../sdk/index.js";
import { failureOfAll, RecipientResult } from "./errors.js";
import { address, isPerson, parseMessageId } from "./target.js";

/** A file goes inside the request as Base64, and signal-cli's JSON parser takes 20 million characters at most. */
export const MAX_UPLOAD_BYTES = 14_000_000;
const SEND_TIMEOUT_MS = 60_000;
/** Only an upper bound: the core applies its own send timeout, which grows with the upload. */
const LONGEST_CALL_MS = 10 * 60_000;

const Sent = Schema.Struct({ timestamp: maybe(Schema.Int), results: maybe(Schema.Array(RecipientResult)) });

const STYLES: Partial<Record<StyledSpan["style"], string>> = {
  bold: "BOLD",
  italic: "ITALIC",
  strike: "STRIKETHROUGH",
  code: "MONOSPACE",
  pre: "MONOSPACE",
};

export const render: MessageRenderAdapter = {
  format: (document, { target }) => {
    const { text, spans, mentions } = toStyledText(document, ["link", "quote"]);
    const textStyle = spans.map(({ style, offset, length }) => `${offset}:${length}:${STYLES[style]}`);
    const mention = mentions
      ?.filter(({ userId }) => isPerson(userId))
      .map(({ offset, length, userId }) => `${offset}:${length}:${userId}`);
    return { text, data: mention?.length && target.kind !== "direct" ? { textStyle, mention } : textStyle };
  },
};

/** `data` is the list of styles, or that and the mentions. */
const words = ({ text, data, plain }: OutboundPart): object => ({
  message: text,
  ...(plain ? undefined : Array.isArray(data) ? { textStyle: data } : (data as object | undefined)),
});

/** signal-cli treats anything but a valid data URI as a file path, so the type and name are sanitized. */
const attached = ({ attachment, content }: OutboundPart): Effect.Effect<object> => {
  if (attachment === undefined || content === undefined) return Effect.succeed({});
  const type = /^[\w.+-]+\/[\w.+-]+/.exec(attachment.mimeType ?? "")?.[0] ?? "application/octet-stream";
  const name = encodeURIComponent(Buffer.from(attachment.name || attachment.kind).toString());
  return Effect.map(
    Effect.promise(() => content.arrayBuffer()),
    (bytes) => ({
      attachments: [`data:${type};filename=${name};base64,${Buffer.from(bytes).toString("base64")}`],
      voiceNote: attachment.kind === "voice" || undefined,
    }),
  );
};

const quoting = ({ replyToId, message: { relation } }: OutboundPart, self: string): object => {
  const quoted = parseMessageId(replyToId, self);
  const text = relation?.kind === "reply" && relation.inboundMessageId === replyToId ? relation.context : undefined;
  return { quoteTimestamp: quoted?.timestamp, quoteAuthor: quoted?.author, quoteMessage: quoted && text };
};

const noSuch = (missing: "message" | "quote"): DeliveryError =>
  notSent("not_found", "That is not the id of a Signal message", { missing });

export const makeSend = (
  call: JsonRpc["call"],
  self: string,
): { readonly send: MessageSendAdapter; readonly live: MessageLiveAdapter } => {
  const post = (method: string, target: MessageTarget, params: object): Effect.Effect<PartReceipt, DeliveryError> =>
    Effect.flatMap(call(method, { ...address(target), ...params }, Sent, LONGEST_CALL_MS), (sent) => {
      const { timestamp, results = [] } = sent;
      const undelivered = results
        .filter(({ type }) => type !== "SUCCESS")
        .map(({ type, recipientAddress: to }) => ({ recipient: to?.uuid ?? to?.number, type }));
      const raw = undelivered.length > 0 ? { undelivered } : undefined;
      return failureOfAll(results) ?? Effect.succeed({ platformMessageId: timestamp?.toString(), raw });
    });

  return {
    send: {
      needsSource: true,
      timeoutMs: SEND_TIMEOUT_MS,
      send: (part) => {
        if (part.replyToId !== undefined && !parseMessageId(part.replyToId, self)) return noSuch("quote");
        return attached(part).pipe(
          Effect.flatMap((file) => post("send", part.target, { ...words(part), ...quoting(part, self), ...file })),
          Effect.map((receipt) => ({ ...receipt, replyToId: part.replyToId })),
        );
      },
      // Each edit has its own timestamp, which the next edit must cite. The first timestamp stays the message's id.
      edit: (part, of) => {
        const latest = parseMessageId(of.editToken ?? of.platformMessageId, self);
        if (latest?.author !== self) return noSuch("message");
        return Effect.map(
          post("send", part.target, { ...words(part), ...quoting(part, self), editTimestamp: latest.timestamp }),
          (edit) => ({ ...of, editToken: edit.platformMessageId ?? of.editToken }),
        );
      },
      delete: (target, of) => {
        const own = parseMessageId(of.platformMessageId, self);
        if (own?.author !== self) return noSuch("message");
        return post("remoteDelete", target, { targetTimestamp: own.timestamp });
      },
      react: ({ target }, { messageId, emoji }) => {
        const to = parseMessageId(messageId, self);
        if (to === undefined) return noSuch("message");
        return post("sendReaction", target, { emoji, targetAuthor: to.author, targetTimestamp: to.timestamp });
      },
    },
    live: {
      typing: ({ target }) => post("sendTyping", target, {}),
      stopTyping: ({ target }) => post("sendTyping", target, { stop: true }),
    },
  };
};
