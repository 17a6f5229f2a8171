import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { imageMeta } from "image-meta";
import {
  type DeliveryError,
  type FormattedText,
  type MarkdownDocument,
  type MessageTarget,
  notSent,
  type OutboundPart,
  type PartReceipt,
  toStyledText,
} from "../../sdk/index.js";
import { GROUP_PREFIX } from "./inbound.js";
import { type Api, call, ThreadType } from "./library.js";
import type { Quotes } from "./quotes.js";

const STYLES: Readonly<Record<string, string>> = { bold: "b", italic: "i", strike: "s" };

const Result = Schema.Struct({ msgId: Schema.Union(Schema.String, Schema.Int) });
const isSent = Schema.is(Schema.Struct({ message: Schema.NullOr(Result), attachment: Schema.Array(Result) }));
const hasMentions = Schema.is(Schema.Struct({ styles: Schema.Unknown, mentions: Schema.Array(Schema.Object) }));
const isQuote = Schema.is(Schema.Struct({ msgId: Schema.Union(Schema.String, Schema.Int) }));

export const threadOf = ({ id }: MessageTarget): readonly [string, number] =>
  id.startsWith(GROUP_PREFIX) ? [id.slice(GROUP_PREFIX.length), ThreadType.group] : [id, ThreadType.user];

/** Styles and mentions are sent beside the text, so the text is never parsed as markup. */
export const format = (document: MarkdownDocument): FormattedText => {
  const { text, spans, mentions: people = [] } = toStyledText(document, ["link", "quote"]);
  const styles = spans.flatMap(({ style, offset, length }) =>
    STYLES[style] ? [{ start: offset, len: length, st: STYLES[style] }] : [],
  );
  // The id -1 would mention everyone.
  const mentions = people
    .filter(({ userId }) => /^\d+$/.test(userId))
    .map(({ userId, offset, length }) => ({ uid: userId, pos: offset, len: length }));
  return { text, data: mentions.length > 0 ? { styles, mentions } : styles };
};

/** Always bytes: the library would take a string for a path to read. It tells a file's type by its name. */
const fileOf = (content: Blob, name: string | undefined): Effect.Effect<object, DeliveryError> =>
  Effect.map(
    Effect.tryPromise({
      try: () => content.arrayBuffer(),
      catch: () => notSent("transient", "The attachment could not be read"),
    }),
    (bytes) => {
      const data = Buffer.from(bytes);
      const picture = content.type.startsWith("image/")
        ? Either.getOrUndefined(Either.try(() => imageMeta(data)))
        : undefined;
      const filename = name?.includes(".") ? name : `${name ?? "file"}.${picture?.type ?? "bin"}`;
      return { data, filename, metadata: { totalSize: data.length, width: picture?.width, height: picture?.height } };
    },
  );

export const send = Effect.fnUntraced(function* (
  api: Api,
  part: OutboundPart,
  quotes: Quotes,
): Effect.fn.Return<PartReceipt, DeliveryError> {
  const { text, data, content, attachment, replyToId, message } = part;
  const answered = message.relation?.kind === "reply" ? message.relation.context : undefined;
  const original =
    isQuote(answered) && String(answered.msgId) === replyToId
      ? answered
      : replyToId === undefined
        ? undefined
        : yield* quotes.find(part.target.id, replyToId);
  const quote = content ? undefined : original;
  const { styles: all, mentions } = hasMentions(data) ? data : { styles: data, mentions: undefined };
  const styles = Array.isArray(all) && all.length > 0 ? all : undefined;
  const attachments = content && [yield* fileOf(content, attachment?.name)];
  const sent = yield* call(() =>
    api.sendMessage({ msg: text, styles, mentions, quote, attachments }, ...threadOf(part.target)),
  );
  const result = isSent(sent) ? (sent.message ?? sent.attachment[0]) : undefined;
  if (result && !content) yield* quotes.keepSent(String(result.msgId), part);
  return { platformMessageId: result && String(result.msgId), replyToId: quote ? replyToId : undefined };
});
