// What a Feishu message of each type says and carries.
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import {
  type AttachmentKind,
  decodeQuietly,
  lenient,
  Md,
  type MessageAttachment,
  nonEmpty,
  parseJson,
  path,
} from "../../sdk/index.js";

const Text = lenient(Schema.String);
const keys = { image_key: Text, file_key: Text, file_name: Text };

const Element = Schema.Struct({
  ...keys,
  tag: Text,
  text: Text,
  href: Text,
  user_id: Text,
  language: Text,
  emoji_type: Text,
  style: lenient(Schema.Array(Schema.String)),
});
type Element = typeof Element.Type;
const Post = Schema.Struct({ title: Text, content: lenient(Schema.Array(Schema.Array(Element))) });

const Content = Schema.Struct({
  ...keys,
  ...Post.fields,
  text: Text,
  name: Text,
  latitude: Text,
  longitude: Text,
  topic: Text,
  options: lenient(Schema.Array(Schema.String)),
  summary: lenient(Schema.Union(Schema.String, Post)),
  start_time: Text,
  due_time: Text,
  chat_id: Text,
  user_id: Text,
});
type Content = typeof Content.Type;

const FILES = new Map<string, AttachmentKind>([
  ["file", "file"],
  ["audio", "voice"],
  ["media", "video"],
]);

const STYLES = new Map([
  ["bold", Md.bold],
  ["italic", Md.italic],
  ["lineThrough", Md.strike],
]);

const elementOf = ({ tag, text = "", href, user_id = "", language, emoji_type, style = [] }: Element): string => {
  if (tag === "at") return user_id;
  if (tag === "code_block") return Md.codeBlock(text, language?.toLowerCase());
  if (tag === "emotion") return `:${emoji_type}:`;
  if (tag === "hr") return "---";
  return style.reduce((inner, name) => STYLES.get(name)?.(inner) ?? inner, Md.link(text, href));
};

const postOf = ({ title, content = [] }: typeof Post.Type): string =>
  [title ?? "", ...content.map((row) => row.map(elementOf).join(""))].join("\n").trim();

const timeOf = (millis: string | undefined): string | undefined =>
  Number(millis) ? new Date(Number(millis)).toJSON() : undefined;

const textOf = (type: string, content: Content, json: unknown): string => {
  const summary = typeof content.summary === "object" ? postOf(content.summary) : content.summary;
  switch (type) {
    case "interactive":
      return Md.textsIn(json, ["title", "text", "content", "href", "user_id"]);
    case "sticker":
      return Md.describe("Sticker");
    case "location":
      return Md.location(content);
    case "vote":
      return Md.poll(content.topic, content.options ?? []);
    case "todo":
      return Md.describe("Task", summary, timeOf(content.due_time));
    case "calendar":
    case "general_calendar":
    case "share_calendar_event":
      return Md.describe("Event", summary, timeOf(content.start_time));
    case "video_chat":
      return Md.describe("Video call", content.topic);
    case "share_chat":
      return Md.describe("Shared group", content.chat_id);
    case "share_user":
      return Md.describe("Contact", content.user_id);
    case "folder":
      return Md.describe("Folder that the bot cannot open", content.file_name);
    default:
      return content.text ?? postOf(content);
  }
};

export interface Mention {
  readonly key: string;
  readonly name: string;
  readonly openId: string | undefined;
}

/** Mentions are placeholders in the text. That of `hidden` is left out. */
export const withNames = (text: string, mentions: ReadonlyArray<Mention>, hidden?: string): string =>
  text.replace(/@_user_\d+|@_all/g, (key) => {
    const mention = mentions.find((one) => one.key === key);
    return mention === undefined
      ? key.replace("_all", "all")
      : hidden && mention.openId === hidden
        ? ""
        : `@${mention.name}`;
  });

/** `messageId` is the message through which its files are fetched. */
export const readContent = (
  messageId: string,
  type: string,
  encoded: string,
): { readonly text: string; readonly attachments: ReadonlyArray<MessageAttachment> | undefined } => {
  const json = parseJson(encoded);
  const content = Either.getOrElse(decodeQuietly(Content, json), (): Content => ({}));
  const fileIn = (
    tag: string | undefined,
    { file_key, file_name: name, image_key }: Element,
  ): Array<MessageAttachment> => {
    const kind = FILES.get(tag ?? "");
    if (kind && file_key) return [{ kind, name, ref: path`${messageId}/resources/${file_key}?type=file` }];
    return image_key ? [{ kind: "image", ref: path`${messageId}/resources/${image_key}?type=image` }] : [];
  };
  const inPost = (content.content ?? []).flat().flatMap((element) => fileIn(element.tag, element));
  return { text: textOf(type, content, json), attachments: nonEmpty([...fileIn(type, content), ...inPost]) };
};
