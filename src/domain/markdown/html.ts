import type { MarkdownDocument } from "./Document.js";
import { type Dialect, toMarkup } from "./markup.js";

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

export const escapeHtml = (text: string): string => text.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? "");

const tag = (name: string, content: string, attributes = ""): string => `<${name}${attributes}>${content}</${name}>`;

const withBreaks = (content: string): string => content.replaceAll("\n", "<br>");

const link = (label: string, url: string): string => tag("a", label, ` href="${escapeHtml(url)}"`);

const row = (name: string, cells: ReadonlyArray<string>): string =>
  tag("tr", cells.map((cell) => tag(name, cell)).join(""));

/** An item's first paragraph needs no tag, and clients would set it apart from its bullet. */
const tight = (content: string): string => content.replace(/^<p>(.*?)<\/p>/s, "$1");

const HTML: Dialect = {
  escape: escapeHtml,
  bold: (content) => tag("strong", content),
  italic: (content) => tag("em", content),
  strike: (content) => tag("del", content),
  code: (code) => tag("code", escapeHtml(code)),
  codeBlock: (code, language) =>
    tag("pre", tag("code", escapeHtml(code), language ? ` class="language-${escapeHtml(language)}"` : "")),
  link,
  bareLink: (text, url) => link(escapeHtml(text), url),
  paragraph: (content) => tag("p", withBreaks(content)),
  heading: (content, level) => tag(`h${level}`, withBreaks(content)),
  quote: (content) => tag("blockquote", content),
  list: (items) => {
    const start = items[0]?.number;
    const entries = items.map(({ number, content }, index) =>
      tag("li", tight(content), start === undefined || number === start + index ? "" : ` value="${number}"`),
    );
    if (start === undefined) return tag("ul", entries.join(""));
    return tag("ol", entries.join(""), start === 1 ? "" : ` start="${start}"`);
  },
  table: (header, rows) =>
    tag("table", tag("thead", row("th", header)) + tag("tbody", rows.map((cells) => row("td", cells)).join(""))),
  rule: "<hr>",
  separator: "",
};

/** `urlOfPerson` gives the address that a mention links to. Without it, a mention is text. */
export const toHtml = (document: MarkdownDocument, urlOfPerson?: (id: string) => string | undefined): string => {
  const mention: Dialect["mention"] = (id, text) => {
    const url = urlOfPerson?.(id);
    return url && link(escapeHtml(text), url);
  };
  return toMarkup(document, urlOfPerson ? { ...HTML, mention } : HTML);
};
