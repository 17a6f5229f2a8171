// Slack's text, Block Kit blocks and older attachments as Markdown.
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { emojiNamed, lenient, Md } from "../../sdk/index.js";
import { unescapeSlack } from "./entities.js";

const Text = lenient(Schema.String);
const Flag = lenient(Schema.Boolean);
const Count = lenient(Schema.Int);

/** Blocks, their elements and text objects all have some of these fields. */
const leaves = {
  type: Text,
  url: Text,
  image_url: Text,
  video_url: Text,
  title_url: Text,
  alt_text: Text,
  name: Text,
  range: Text,
  fallback: Text,
  language: Text,
  user_id: Text,
  channel_id: Text,
  usergroup_id: Text,
  indent: Count,
  offset: Count,
  timestamp: Count,
  value: lenient(Schema.Union(Schema.String, Schema.Number)),
  style: lenient(Schema.Union(Schema.String, Schema.Struct({ bold: Flag, italic: Flag, strike: Flag, code: Flag }))),
};

export interface Block extends Schema.Struct.Type<typeof leaves> {
  readonly text?: string | Block;
  readonly title?: string | Block;
  readonly subtitle?: Block;
  readonly body?: Block;
  readonly label?: Block;
  readonly placeholder?: Block;
  readonly accessory?: Block;
  readonly elements?: ReadonlyArray<Block>;
  readonly fields?: ReadonlyArray<Block>;
  readonly rows?: ReadonlyArray<ReadonlyArray<Block | null>>;
}

const Child = Schema.suspend((): Schema.Schema<Block> => Block);
export const Block: Schema.Schema<Block> = Schema.Struct({
  ...leaves,
  text: lenient(Schema.Union(Schema.String, Child)),
  title: lenient(Schema.Union(Schema.String, Child)),
  subtitle: lenient(Child),
  body: lenient(Child),
  label: lenient(Child),
  placeholder: lenient(Child),
  accessory: lenient(Child),
  elements: lenient(Schema.Array(Child)),
  fields: lenient(Schema.Array(Child)),
  rows: lenient(Schema.Array(Schema.Array(Schema.NullOr(Child)))),
});

/** Writes a mention of the person with this id. */
export type Mention = (userId: string, label?: string) => string;
export const showMention: Mention = (userId, label) => `@${label || userId}`;

const reference = (address: string, label: string | undefined, mention: Mention): string => {
  if (address.startsWith("!")) return label ?? `@${address.slice(1)}`;
  if (address.startsWith("@")) return mention(address.slice(1), label);
  if (address.startsWith("#")) return label ? `#${label}` : address;
  return Md.link(label, address);
};

/** The text as it was typed, without Slack's escapes and angle brackets. */
export const readable = (text: string, mention: Mention = showMention): string =>
  unescapeSlack(
    text.replace(/<([^<>|]+)(?:\|([^<>]*))?>/g, (_, address: string, label?: string) =>
      reference(address, label, mention),
    ),
  );

const styled = (text: string, style: Block["style"]): string => {
  if (!Predicate.isRecord(style)) return text;
  const marks = [style.code && Md.code, style.strike && Md.strike, style.italic && Md.italic, style.bold && Md.bold];
  return marks.reduce((inner, mark) => (mark ? mark(inner) : inner), text);
};

/** Slack nests a list by sending its inner items as another list with a larger `indent`. */
const list = ({ style, indent = 0, offset = 0 }: Block, items: ReadonlyArray<string>): string =>
  Md.lines(
    ...items.map(
      (item, index) =>
        "    ".repeat(Math.min(Math.max(indent, 0), 8)) +
        Md.listItem(item, style === "ordered" ? offset + index + 1 : undefined),
    ),
  );

export const readBlocks = (blocks: ReadonlyArray<Block>, mention: Mention): string => {
  const read = (block: string | Block | null | undefined): string =>
    typeof block === "string" ? block : block ? styled(write(block), block.style) : "";

  const write = (block: Block): string => {
    const text = read(block.text);
    const children = (block.elements ?? []).map(read);
    switch (block.type) {
      case "text":
      case "raw_text":
      case "markdown":
        return text;
      case "mrkdwn":
      case "plain_text":
        return readable(text, mention);
      case "raw_number":
      case "color":
        return text || String(block.value ?? "");
      case "link":
      case "message_mention":
        return Md.link(text, block.url);
      case "user":
        return mention(block.user_id ?? "");
      case "channel":
        return `#${block.channel_id}`;
      case "usergroup":
        return `@${block.usergroup_id}`;
      case "broadcast":
        return `@${block.range}`;
      case "emoji":
        return emojiNamed(block.name ?? "");
      case "date":
        return block.fallback ?? new Date((block.timestamp ?? 0) * 1000).toJSON();
      case "rich_text_section":
        return children.join("");
      case "rich_text_quote":
        return Md.quote(children.join(""));
      case "rich_text_preformatted":
        return Md.codeBlock(children.join(""), block.language);
      case "rich_text_list":
        return list(block, children);
      case "rich_text":
        return Md.lines(...children.map((child) => child.replace(/\n$/, "")));
      case "header":
        return Md.heading(text);
      case "divider":
        return "---";
      case "context":
      case "actions":
        return Md.join(" ", children);
      case "button":
        return Md.describe("Button", text, block.url);
      case "image":
        return Md.describe("Image", read(block.title) || block.alt_text, block.image_url);
      case "video":
        return Md.describe("Video", read(block.title), block.title_url ?? block.video_url);
      default: {
        if (block.rows) return Md.table(block.rows.map((row) => row.map(read)));
        const { title, subtitle, label, body, placeholder, fields = [], accessory } = block;
        const parts = [title, subtitle, label, text, body, placeholder, ...fields, ...children, accessory];
        return Md.lines(...parts.map(read)) || block.url || Md.describe("Slack block that cannot be read", block.type);
      }
    }
  };

  return Md.paragraphs(...blocks.map(read));
};
