// What a Matrix message says and carries.
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { Parser } from "htmlparser2";
import {
  type AttachmentKind,
  attachmentKind,
  Md,
  type MessageAttachment,
  makeHtmlToMarkdown,
} from "../../sdk/index.js";
import { MessageContent, type RoomEvent } from "./events.js";

const MEDIA = new Map<string, AttachmentKind>([
  ["m.image", "image"],
  ["m.audio", "audio"],
  ["m.video", "video"],
  ["m.file", "file"],
]);

export const VOICE_FIELD = "org.matrix.msc3245.voice";

/** Older clients start a reply with the quoted lines. They are removed, so they are not taken for the sender's text. */
const REPLY_FALLBACK = /^> (\* )?<@[^\n]*\n(>[^\n]*\n)*\n?/;

export const textOf = (content: MessageContent): string => {
  const { msgtype, filename, geo_uri } = content;
  const body = content["m.relates_to"]?.["m.in_reply_to"] ? content.body.replace(REPLY_FALLBACK, "") : content.body;
  if (MEDIA.has(msgtype)) return filename && filename !== body ? body : "";
  if (msgtype === "m.location") return `[Location: ${[body, geo_uri].filter(Boolean).join(", ")}]`;
  if (msgtype === "m.sticker") return `[Sticker: ${body}]`;
  return msgtype === "m.emote" ? `* ${body}` : body;
};

const htmlToMarkdown = makeHtmlToMarkdown(Parser);
const USER_LINK = /^(https:\/\/matrix\.to\/#\/(@|%40)|matrix:u\/)/;

/** The text with the links, lists and tables that only its HTML has. A mention stays the name that it shows. */
export const markdownOf = (content: MessageContent): string => {
  const { msgtype, format, formatted_body: html } = content;
  const text = textOf(content);
  if (format !== "org.matrix.custom.html" || !html || text === "" || msgtype === "m.location") return text;
  const markdown = htmlToMarkdown(html, ({ name, attributes }, inner) => {
    const formula = attributes["data-mx-maths"];
    if (name === "mx-reply") return "";
    if (name === "a" && USER_LINK.test(attributes.href ?? "")) return inner;
    return formula && `$${formula}$`;
  });
  return markdown === "" ? text : msgtype === "m.emote" ? `* ${markdown}` : markdown;
};

export const POLL_TYPES: ReadonlyArray<string> = ["m.poll.start", "org.matrix.msc3381.poll.start"];

export const pollIn = (content: RoomEvent["content"]): string => {
  const poll = content["m.poll"] ?? content["org.matrix.msc3381.poll.start"];
  const { question, answers }: Record<string, unknown> = Predicate.isRecord(poll) ? poll : {};
  const wordsOf = (part: unknown): string => Md.textsIn(part, ["body", "org.matrix.msc1767.text"]).split("\n")[0] ?? "";
  return Md.poll(wordsOf(question), Array.isArray(answers) ? answers.map(wordsOf) : []);
};

/** An encrypted file's key is in its event, and a `ref` must hold no secret, so the `ref` names the event. */
const attachmentOf = (
  room: string,
  event: RoomEvent,
  content: MessageContent,
  item?: number,
): MessageAttachment | undefined => {
  const declared = MEDIA.get(content.msgtype);
  const ref = content.file
    ? JSON.stringify([room, event.event_id, ...(item === undefined ? [] : [item])])
    : content.url;
  if (declared === undefined || !ref || !(content.file || ref.startsWith("mxc://"))) return undefined;
  const mimeType = content.info?.mimetype ?? undefined;
  const kind = declared === "file" ? attachmentKind(mimeType) : declared;
  return {
    kind: kind === "audio" && VOICE_FIELD in event.content ? "voice" : kind,
    name: content.filename ?? content.body,
    mimeType,
    size: content.info?.size ?? undefined,
    ref,
  };
};

const decodeItem = Schema.decodeUnknownOption(MessageContent);

/** A gallery (MSC4274) lists its files in `itemtypes`, each like the content of a message. Its `body` is the caption. */
export const galleryItemsOf = ({ content }: RoomEvent): ReadonlyArray<unknown> =>
  Array.isArray(content.itemtypes) ? content.itemtypes : [];

/** A gallery's items that cannot be read are left out. */
export const attachmentsOf = (
  room: string,
  event: RoomEvent,
  content: MessageContent,
): ReadonlyArray<MessageAttachment> => {
  const items = galleryItemsOf(event).map((item, index) => {
    const fields = Predicate.isRecord(item)
      ? { body: item.filename ?? "", ...item, msgtype: item.itemtype }
      : undefined;
    const decoded = Option.getOrUndefined(decodeItem(fields));
    return decoded && attachmentOf(room, event, decoded, index);
  });
  return [attachmentOf(room, event, content), ...items].filter((attachment) => attachment !== undefined);
};

const ID_CHARACTER = /^([\w-]|[.:]\w)/;

export const namesUser = (content: MessageContent, userId: string): boolean => {
  if (content["m.mentions"]?.user_ids?.includes(userId)) return true;
  const spelled = textOf(content).split(userId).slice(1);
  if (spelled.some((after) => !ID_CHARACTER.test(after))) return true;
  // Before `m.mentions`, a mention was only a link.
  const html = content["m.mentions"] ? "" : (content.formatted_body?.split("</mx-reply>").at(-1) ?? "");
  return [userId, encodeURIComponent(userId)].some((id) => html.includes(`matrix.to/#/${id}"`));
};

/** Clients write a mention at the start of a message as `Name: `. */
export const withoutName = (text: string, names: ReadonlyArray<string | undefined>): string => {
  const name = names.find((name) => name && text.startsWith(name) && /^[:,]?\s+\S/.test(text.slice(name.length)));
  return name ? text.slice(name.length + 1).trimStart() : text;
};
