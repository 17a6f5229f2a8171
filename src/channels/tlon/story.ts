// Tlon keeps a message as a "story": a tree in which a string is never markup.
import * as Predicate from "effect/Predicate";
import { type Block, type Inline, type MarkdownDocument, Md, toPlainText } from "../../sdk/index.js";
import { isShip } from "./target.js";

type StoryInline = string | Readonly<Record<string, unknown>>;
export type Verse = { readonly inline: ReadonlyArray<StoryInline> } | { readonly block: object };

const BREAK = { break: null };
const MARKS = { bold: "bold", italic: "italics", strike: "strike" };
/** The ship reads a language as an Urbit term, and refuses the whole message if it is none. */
const TERM = /^[a-z][a-z0-9-]*$/;

const joined = (lines: ReadonlyArray<ReadonlyArray<StoryInline>>): Array<StoryInline> =>
  lines.flatMap((line, index) => (index === 0 ? line : [BREAK, ...line]));

const fromText = (text: string): Array<StoryInline> =>
  joined(text.split("\n").map((line) => (line === "" ? [] : [line])));

const fromInlines = (inlines: ReadonlyArray<Inline>): Array<StoryInline> =>
  inlines.flatMap((inline): Array<StoryInline> => {
    // In a group DM, a sender's id is the chat's, a slash and their ship.
    const ship = "text" in inline ? inline.mention?.split("/").at(-1) : undefined;
    if (ship && isShip(ship)) return [{ ship }];
    if ("text" in inline) return inline.type === "code" ? [{ "inline-code": inline.text }] : fromText(inline.text);
    if (inline.type !== "link") return [{ [MARKS[inline.type]]: fromInlines(inline.children) }];
    return [{ link: { href: inline.url, content: toPlainText([{ type: "paragraph", children: inline.children }]) } }];
  });

const asInlines = (block: Block): Array<StoryInline> => {
  if (block.type === "paragraph" || block.type === "heading") return fromInlines(block.children);
  if (block.type === "quote") return [{ blockquote: joined(block.blocks.map(asInlines)) }];
  if (block.type === "code") return [{ code: block.text }];
  if (block.type !== "list") return fromText(toPlainText([block]));
  return joined(
    block.items.map(({ number, blocks }) => [
      number === undefined ? "• " : `${number}. `,
      ...joined(blocks.map(asInlines)),
    ]),
  );
};

const toVerse = (block: Block): Verse => {
  switch (block.type) {
    case "heading":
      return { block: { header: { tag: `h${block.level}`, content: fromInlines(block.children) } } };
    case "code": {
      const language = block.language?.toLowerCase() ?? "";
      return { block: { code: { code: block.text, lang: TERM.test(language) ? language : "text" } } };
    }
    case "table":
      return { block: { code: { code: toPlainText([block]), lang: "text" } } };
    case "rule":
      return { block: { rule: null } };
    default:
      return { inline: asInlines(block) };
  }
};

export const toStory = (document: MarkdownDocument): ReadonlyArray<Verse> => document.map(toVerse);

const MAX_DEPTH = 40;
const STYLES = Object.entries({
  bold: Md.bold,
  italics: Md.italic,
  strike: Md.strike,
  "inline-code": Md.code,
  blockquote: (text: string) => `${Md.quote(text)}\n`,
  item: (text: string) => `${Md.listItem(text.trimEnd())}\n`,
});
/** The other fields that hold words, in the order in which they are read. */
const WORDS = [
  ...["inline", "block", "code", "ship", "tag", "header", "task", "listing", "list", "contents", "items", "content"],
  ...["link", "image", "url"],
];

/** A story as Markdown, which another ship wrote and may have any shape. Mentioned ships are added to `ships`. */
const wordsIn = (node: unknown, ships: Set<string>, depth: number): string => {
  if (typeof node === "string") return node;
  if (depth > MAX_DEPTH || !Predicate.isObject(node)) return "";
  const read = (child: unknown): string => wordsIn(child, ships, depth + 1);
  if (Array.isArray(node)) return node.map(read).join("");
  const fields = node as Readonly<Record<string, unknown>>;
  if ("break" in fields) return "\n";
  if (typeof fields.ship === "string") ships.add(fields.ship);
  if (typeof fields.href === "string") return Md.link(read(fields.content), fields.href);
  if (typeof fields.src === "string") return Md.describe("Image", read(fields.alt), fields.src);
  if (typeof fields.code === "string")
    return `${Md.codeBlock(fields.code, fields.lang === "text" ? "" : read(fields.lang))}\n`;
  if ("cite" in fields)
    return Md.describe("Reference", ...Md.textsIn(fields.cite, ["nest", "where", "group", "flag"]).split("\n", 4));
  if ("sect" in fields) return `@${read(fields.sect) || "all"}`;
  if ("rule" in fields) return "---";
  if ("checked" in fields) return `[${fields.checked ? "x" : " "}] ${read(fields.content)}`;
  for (const [name, write] of STYLES) if (name in fields) return write(read(fields[name]));
  // A heading's `tag` is its level.
  if ("tag" in fields && "content" in fields) return Md.heading(read(fields.content), Number(read(fields.tag)[1]) || 1);
  const words = WORDS.map((name) => read(fields[name])).join("");
  const ownLine = "inline" in fields || "block" in fields;
  return ownLine && !words.endsWith("\n") ? `${words}\n` : words;
};

export const readStory = (story: unknown): { readonly text: string; readonly ships: ReadonlySet<string> } => {
  const ships = new Set<string>();
  return { text: wordsIn(story, ships, 0).trim(), ships };
};
