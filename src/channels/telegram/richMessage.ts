// A rich message, which has blocks in place of text, as Markdown and files.
import * as Schema from "effect/Schema";
import { lenient, Md, type MessageAttachment } from "../../sdk/index.js";
import { attachmentOf, Location, mediaFields } from "./files.js";

const Text = lenient(Schema.String);
const Flag = lenient(Schema.Boolean);

/** Blocks, list items, table cells, captions and styled text all have some of these fields. */
const leaves = {
  ...mediaFields,
  type: Text,
  url: Text,
  language: Text,
  expression: Text,
  alternative_text: Text,
  username: Text,
  size: lenient(Schema.Int),
  value: lenient(Schema.Int),
  has_checkbox: Flag,
  is_checked: Flag,
  location: lenient(Location),
  user: lenient(Schema.Struct({ id: Schema.Number })),
};

export interface Element extends Schema.Struct.Type<typeof leaves> {
  readonly text?: RichNode;
  readonly summary?: RichNode;
  readonly caption?: RichNode;
  readonly credit?: RichNode;
  readonly blocks?: ReadonlyArray<Element>;
  readonly items?: ReadonlyArray<Element>;
  readonly cells?: ReadonlyArray<ReadonlyArray<Element>>;
}
type RichNode = string | Element | ReadonlyArray<RichNode>;

const Child = Schema.suspend((): Schema.Schema<Element> => RichMessage);
const RichNode: Schema.Schema<RichNode> = Schema.suspend(() =>
  Schema.Union(Schema.String, Schema.Array(RichNode), Child),
);
export const RichMessage: Schema.Schema<Element> = Schema.Struct({
  ...leaves,
  text: lenient(RichNode),
  summary: lenient(RichNode),
  caption: lenient(RichNode),
  credit: lenient(RichNode),
  blocks: lenient(Schema.Array(Child)),
  items: lenient(Schema.Array(Child)),
  cells: lenient(Schema.Array(Schema.Array(Child))),
});

export interface RichContent {
  readonly text: string;
  readonly attachments: ReadonlyArray<MessageAttachment>;
}

/** `mention` writes a mention of the person with this `@name` or id. */
export const readRichMessage = (
  message: Element,
  mention: (shown: string, userId: string | undefined) => string,
): RichContent => {
  const attachments: Array<MessageAttachment> = [];

  const read = (node: RichNode | undefined): string => {
    if (node === undefined || typeof node === "string") return node ?? "";
    if (Array.isArray(node)) return node.map(read).join("");
    const element = node as Element;
    const file = attachmentOf(element);
    if (file) attachments.push(file);
    const text = read(element.text) + Md.paragraphs(...(element.blocks ?? []).map(read));
    return Md.lines(write(element, text), read(element.caption), read(element.credit));
  };

  const item = (entry: Element): string =>
    entry.has_checkbox
      ? Md.task(read(entry), entry.is_checked === true)
      : Md.listItem(Md.lines(...(entry.blocks ?? []).map(read)), entry.value);

  const write = (element: Element, text: string): string => {
    switch (element.type) {
      case "bold":
        return Md.bold(text);
      case "italic":
        return Md.italic(text);
      case "strikethrough":
        return Md.strike(text);
      case "code":
        return Md.code(text);
      case "subscript":
        return `_(${text})`;
      case "superscript":
        return `^(${text})`;
      case "url":
        return Md.link(text, element.url);
      case "mention":
      case "text_mention":
        return mention(text, element.user?.id.toString());
      case "custom_emoji":
        return element.alternative_text ?? "";
      case "mathematical_expression":
        return `$${element.expression}$`;
      case "heading":
        return Md.heading(text, element.size);
      case "pre":
        return Md.codeBlock(text, element.language);
      case "divider":
        return "---";
      case "list":
        return Md.lines(...(element.items ?? []).map(item));
      case "blockquote":
      case "pullquote":
        return Md.quote(text);
      case "table":
        return Md.table((element.cells ?? []).map((row) => row.map(read)));
      case "details":
        return Md.paragraphs(Md.bold(read(element.summary)), text);
      case "map":
        return Md.location(element.location ?? {});
      default:
        return text;
    }
  };

  return { text: read(message).trim(), attachments };
};
