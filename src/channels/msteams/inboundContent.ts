// What a message activity says, carries and quotes.
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { Parser } from "htmlparser2";
import {
  attachmentKind,
  type InboundMessage,
  lenient,
  Md,
  type MessageActor,
  type MessageAttachment,
  type MessageQuote,
  makeHtmlToMarkdown,
  maybe,
  nonEmpty,
  sealLink,
} from "../../sdk/index.js";

const Text = maybe(Schema.String);

const Attachment = Schema.Struct({
  contentType: Schema.String,
  contentUrl: Text,
  name: Text,
  content: maybe(Schema.Unknown),
});
type Attachment = typeof Attachment.Type;

const Entity = Schema.Struct({
  text: Text,
  mentioned: maybe(Schema.Struct({ id: Schema.String, name: Text })),
  quotedReply: lenient(Schema.Struct({ messageId: Schema.String, senderId: Text, senderName: Text, preview: Text })),
});

export const InboundContent = Schema.Struct({
  text: Text,
  value: maybe(Schema.Unknown),
  entities: maybe(Schema.Array(Entity)),
  attachments: maybe(Schema.Array(Attachment)),
});

const htmlToMarkdown = makeHtmlToMarkdown(Parser);

const isFile = Schema.is(Schema.Struct({ downloadUrl: Schema.String }));

const ENTITIES = new Map(Object.entries({ "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&nbsp;": " " }));
const CARD_TEXTS = ["title", "subtitle", "text", "value", "url", "altText"];

const readable = (text: string): string =>
  text
    .replace(/<quoted messageId="[^"<>]*" ?\/>/g, "")
    .replace(/<at>([^<]*)<\/at>/g, "@$1")
    .replace(/&\w{2,4};/g, (entity) => ENTITIES.get(entity) ?? entity)
    .trim();

/** Teams gives a pasted picture the type `image/*`, and an attached file none. */
const fileOf = (
  { contentType, contentUrl, name, content }: Attachment,
  secret: Redacted.Redacted<string>,
): MessageAttachment | undefined => {
  if (isFile(content)) return { kind: "file", name, ref: sealLink(content.downloadUrl, secret) };
  const kind = attachmentKind(contentType);
  if (contentUrl === undefined || kind === "file") return undefined;
  return {
    kind,
    name,
    mimeType: contentType.endsWith("*") ? undefined : contentType,
    ref: sealLink(contentUrl, secret),
  };
};

/** A card, or a file that the bot is given only a link to. */
const describe = ({ contentType, contentUrl, name, content }: Attachment): string =>
  contentUrl === undefined
    ? Md.lines(Md.describe("Card", name), Md.textsIn(content, CARD_TEXTS) || `(${contentType}, which cannot be read)`)
    : Md.describe("File that the bot cannot open", name, contentUrl);

export const readContent = (
  { text = "", value, entities = [], attachments = [] }: typeof InboundContent.Type,
  sender: MessageActor,
  botId: string,
  secret: Redacted.Redacted<string>,
): Omit<InboundMessage, "id" | "target" | "sender"> => {
  const authorOf = (given: string | undefined, name: string | undefined): MessageActor => {
    const id = given?.replace(/^8:orgid:/, "") ?? "";
    return id === sender.id || sender.aliases?.includes(id) ? sender : { id, name, isSelf: id === botId };
  };
  const quotes: Array<MessageQuote> = entities.flatMap(({ quotedReply: it }) =>
    it
      ? {
          messageId: it.messageId,
          text: it.preview ?? "",
          isExcerpt: true,
          sender: authorOf(it.senderId, it.senderName),
        }
      : [],
  );
  const forwards: Array<MessageQuote> = [];
  const own = entities.find(({ mentioned }) => mentioned?.id === botId);
  const ownTag = own && (own.text ?? `<at>${own.mentioned?.name}</at>`);

  // `text` has lost its links, lists and tables. They are in the HTML copy that comes as an attachment.
  const html = attachments.find(({ contentType }) => contentType === "text/html");
  let quotedAuthor: MessageActor | undefined;
  const rich =
    typeof html?.content === "string" &&
    htmlToMarkdown(html.content, ({ name, attributes: { itemtype, itemprop, itemid, alt, src } }, content) => {
      const type = itemtype?.replace("http://schema.skype.com/", "");
      if (type === "Mention" || name === "at") return ownTag && readable(ownTag) === `@${content}` ? "" : `@${content}`;
      if (name === "emoji" || (name === "img" && type === "Emoji")) return alt;
      if (name === "img") return type === "AMSImage" ? "" : Md.describe("Image", alt, src);
      if (itemprop === "mri") quotedAuthor = authorOf(itemid, content);
      else if (type === "Forward") forwards.push({ text: content.trim() });
      else if (type !== "Reply") return undefined;
      else if (!quotes.some(({ messageId }) => messageId === itemid))
        quotes.push({ messageId: itemid, text: content.trim(), sender: quotedAuthor, isExcerpt: true });
      return "";
    });

  const others = attachments
    .filter((attachment) => attachment !== html)
    .map((it) => fileOf(it, secret) ?? describe(it));
  const files = nonEmpty(others.filter((it) => typeof it !== "string"));
  const unaddressed = readable(ownTag ? text.replaceAll(ownTag, "") : text);
  const markdown = Md.paragraphs(
    rich || (forwards.length > 0 ? "" : unaddressed),
    ...others.filter((it) => typeof it === "string"),
    value !== undefined && Md.describe("Card answer", JSON.stringify(value)),
  );
  const typed = forwards.length > 0 ? markdown : readable(text) || markdown;
  const [quote, ...moreQuotes] = quotes;
  return {
    text: typed,
    textForAgent: markdown === typed ? undefined : markdown || undefined,
    mentioned: own !== undefined || value !== undefined || quotes.some((it) => it.sender?.isSelf),
    mentionsOthers: entities.some(({ mentioned }) => mentioned && mentioned.id !== botId) || undefined,
    attachments: files,
    unreadable: typed || files || forwards.length > 0 ? undefined : "a kind of Teams message that bots are not shown",
    quote,
    forwards: nonEmpty([...moreQuotes, ...forwards]),
  };
};
