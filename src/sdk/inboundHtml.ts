// Reads the HTML in which some platforms send rich text.
import type { Parser as HtmlParser } from "htmlparser2";
import * as Md from "./inboundMarkdown.js";

export interface HtmlElement {
  readonly name: string;
  readonly attributes: Readonly<Record<string, string | undefined>>;
}

/** `special` gets each element with its content as Markdown, and returns what to write in its place, if anything. */
export type HtmlToMarkdown = (
  html: string,
  special?: (element: HtmlElement, content: string) => string | undefined,
) => string;

interface OpenElement extends HtmlElement {
  readonly blocks: Array<string>;
  /** The inline text since the last block. */
  line: string;
  /** A list's items, or a row's cells. */
  readonly items: Array<string>;
  readonly rows: Array<ReadonlyArray<string>>;
  language?: string;
}

/** Deeper elements are read as their text, so that nesting cannot multiply the size. */
const MAX_DEPTH = 32;
const BLOCK = /^(p|div|h[1-6]|blockquote|pre|codeblock|ul|ol|table|hr|details|summary|caption)$/;

const INLINE_STYLES = new Map([
  ...["b", "strong"].map((name) => [name, Md.bold] as const),
  ...["i", "em"].map((name) => [name, Md.italic] as const),
  ...["s", "del", "strike"].map((name) => [name, Md.strike] as const),
  ["code", Md.code],
  ["sup", (text: string) => `^(${text})`],
  ["sub", (text: string) => `_(${text})`],
]);

const opened = (name: string, attributes: HtmlElement["attributes"]): OpenElement => ({
  name,
  attributes,
  blocks: [],
  line: "",
  items: [],
  rows: [],
});

const isCodeBlock = ({ name }: HtmlElement): boolean => name === "pre" || name === "codeblock";

const contentOf = ({ blocks, line }: OpenElement): string =>
  blocks.length === 0 ? line : Md.join("\n\n", [...blocks, line.trim()]);

const write = (element: OpenElement, content: string): string => {
  const { name, attributes, items, rows } = element;
  if (isCodeBlock(element)) return Md.codeBlock(content, element.language);
  if (/^h[1-6]$/.test(name)) return Md.heading(content.trim(), Number(name[1]));
  switch (name) {
    case "a":
      return Md.link(content, attributes.href);
    case "br":
      return "\n";
    case "hr":
      return "---";
    case "img":
      return Md.describe("Image", attributes.alt || attributes.title);
    case "blockquote":
      return Md.quote(content.trim());
    case "ul":
    case "ol": {
      const start = Number.parseInt(attributes.start ?? "", 10) || 1;
      const listed = items.map((item, index) => Md.listItem(item, name === "ol" ? start + index : undefined));
      return Md.join("\n", [...listed, content.trim()]);
    }
    case "table":
      return Md.paragraphs(content.trim(), Md.table(rows));
    case "script":
    case "style":
      return "";
    default:
      return INLINE_STYLES.get(name)?.(content) ?? content;
  }
};

/** The channel passes htmlparser2's parser in, so that other channels do not load it. */
export const makeHtmlToMarkdown =
  (Parser: typeof HtmlParser): HtmlToMarkdown =>
  (html, special) => {
    const root = opened("", {});
    const open = [root];
    let tooDeep = 0;
    const current = (): OpenElement => open.at(-1) ?? root;
    const nearest = (...names: Array<string>): OpenElement | undefined =>
      open.findLast(({ name }) => names.includes(name));

    const close = (element: OpenElement): void => {
      const { name } = element;
      const parent = current();
      const content = contentOf(element);
      const code = open.find(isCodeBlock);
      const holder = name === "li" ? nearest("ul", "ol") : name === "td" || name === "th" ? nearest("tr") : undefined;
      const table = name === "tr" ? nearest("table") : undefined;
      if (code) {
        code.language ??= /language-([\w+#-]+)/.exec(element.attributes.class ?? "")?.[1];
        parent.line += name === "br" ? "\n" : content;
      } else if (holder) holder.items.push(content.trim().replace(/\n\n(?=- |\d+\. )/g, "\n"));
      else if (table) table.rows.push(element.items);
      else if (!BLOCK.test(name)) parent.line += special?.(element, content) ?? write(element, content);
      else {
        parent.blocks.push(parent.line.trim(), (special?.(element, content) ?? write(element, content)).trim());
        parent.line = "";
      }
    };

    new Parser(
      {
        onopentag: (name, attributes) => (open.length > MAX_DEPTH ? tooDeep++ : open.push(opened(name, attributes))),
        onclosetag: () => (tooDeep > 0 ? tooDeep-- : close(open.pop() ?? root)),
        ontext: (text) => {
          current().line += (open.some(isCodeBlock) ? text : text.replace(/[ \t\r\n]+/g, " ")).replaceAll(
            "\u00a0",
            " ",
          );
        },
      },
      { recognizeSelfClosing: true },
    ).end(html.replace(/(<br ?\/?>)\n/g, "$1"));
    return contentOf(root).trim();
  };
