import type { Token } from "markdown-it";
import {
  type Block,
  hasText,
  type Inlines,
  type ListItem,
  literalDocument,
  type MarkdownDocument,
  paragraphOf,
  type TableRow,
} from "./Document.js";
import { readInlines } from "./parseInline.js";
import { tokenize } from "./tokenizer.js";

/** Text with no match is one paragraph, exactly as written, and needs no parsing. */
const MAY_BE_MARKUP = /[\\`*_~[<>&#|\r\0]|:\/\/|(?:^|\n)(?:[\s+=-]|\d+[.)])|\s(?:\n|$)/;
const LANGUAGE = /^[\w+#.-]{1,32}(?=\s|$)/;

/** What follows the language on a fence's first line is kept, as a paragraph above the code. */
const codeOf = ({ info, content }: Token): MarkdownDocument => {
  const text = content.replace(/\n$/, "");
  if (!/\S/.test(text)) return literalDocument(info.trim());
  const language = LANGUAGE.exec(info.trim())?.[0];
  const rest = info.trim().slice(language?.length);
  return [...literalDocument(rest.trim()), { type: "code", text, language }];
};

/** Items that all carry one number count up from it. Any other numbers are the author's own. */
const numbered = (items: ReadonlyArray<ListItem>): ReadonlyArray<ListItem> => {
  const first = items[0]?.number;
  if (first === undefined || items.some((item) => item.number !== first)) return items;
  return items.map((item, index) => ({ ...item, number: first + index }));
};

const readDocument = (tokens: ReadonlyArray<Token>): MarkdownDocument => {
  let next = 0;

  /** Reads up to and including the token that closes the current one. */
  const children = <A>(read: (token: Token) => ReadonlyArray<A>): ReadonlyArray<A> => {
    const all: Array<A> = [];
    for (let token = tokens[next++]; token && token.nesting !== -1; token = tokens[next++]) {
      for (const child of read(token)) all.push(child);
    }
    return all;
  };
  const inlines = (): Inlines => children((token) => readInlines(token.children ?? []));
  const rows = (): ReadonlyArray<TableRow> => children(() => [children(() => [inlines()])]);

  const list = ({ markup }: Token): MarkdownDocument => {
    const items = children(({ info }) => [{ number: info ? Number(info) : undefined, blocks: children(block) }]);
    if (items.some((item) => item.blocks.length > 0)) return [{ type: "list", items: numbered(items) }];
    return literalDocument(items.map((item) => `${item.number ?? ""}${markup}`).join("\n"));
  };

  // A marker with nothing after it was meant as text: "42." is an answer, not a list.
  const block = (token: Token): ReadonlyArray<Block> => {
    switch (token.type) {
      case "paragraph_open": {
        const content = inlines();
        return hasText(content) ? [paragraphOf(content)] : [];
      }
      case "heading_open": {
        const content = inlines();
        if (!hasText(content)) return literalDocument(token.markup);
        return [{ type: "heading", level: Number(token.tag.slice(1)), children: content }];
      }
      case "blockquote_open": {
        const blocks = children(block);
        return blocks.length === 0 ? literalDocument(token.markup) : [{ type: "quote", blocks }];
      }
      case "bullet_list_open":
      case "ordered_list_open":
        return list(token);
      case "table_open": {
        const [header = [], ...body] = children(rows);
        return [{ type: "table", header, rows: body }];
      }
      case "hr":
        return [{ type: "rule" }];
      default:
        return codeOf(token);
    }
  };
  return children(block);
};

export const isPlainText = (text: string): boolean => !MAY_BE_MARKUP.test(text);

/** Reads chat Markdown: CommonMark with tables and strikethrough, where a newline is a line break and HTML is text. */
export const parseMarkdown = (text: string): MarkdownDocument => {
  if (isPlainText(text)) return literalDocument(text);
  const document = readDocument(tokenize(text));
  return document.length > 0 ? document : literalDocument(text);
};
