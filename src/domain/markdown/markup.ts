// The tree walker that every renderer uses.
import {
  type Block,
  bareLabel,
  type Inline,
  type Inlines,
  type ListItem,
  type MarkdownDocument,
  markerOf,
  type TableBlock,
  type TableRow,
  withoutBold,
} from "./Document.js";

/** The text on both sides of a mark, or a function that wraps one line. */
export type Wrap = string | ((content: string) => string);

/**
 * A channel's markup. Whatever is left out is written as plain text. `code`, `codeBlock` and all URLs arrive raw and
 * must be escaped by the function that takes them; every other argument is already rendered.
 */
export interface Dialect {
  /** Escapes text. `next` is the node that follows it. */
  readonly escape?: (text: string, next?: Inline) => string;
  /** A mention that notifies. `text` is `@name`, raw like `id`. Left out or giving nothing, it is the escaped `text`. */
  readonly mention?: (id: string, text: string) => string | undefined;
  readonly bold?: Wrap;
  readonly italic?: Wrap;
  readonly strike?: Wrap;
  /** As a string, it goes on both sides of the escaped code. */
  readonly code?: Wrap;
  readonly codeBlock?: (code: string, language: string | undefined) => string;
  /** Left out, it is `label (url)`. */
  readonly link?: (label: string, url: string) => string;
  /** A link that shows only its address. Left out, it is the escaped `text`. */
  readonly bareLink?: (text: string, url: string, next: Inline | undefined) => string;
  readonly paragraph?: (content: string) => string;
  /** Left out, it is bold. */
  readonly heading?: (content: string, level: number) => string;
  /** Left out, each line starts with `> `. */
  readonly quote?: (content: string) => string;
  readonly bullet?: string;
  /** Left out, it is markers and indentation. */
  readonly list?: (items: ReadonlyArray<{ readonly number?: number; readonly content: string }>) => string;
  /** Left out, it is aligned columns in a code block. */
  readonly table?: (header: ReadonlyArray<string>, rows: ReadonlyArray<ReadonlyArray<string>>) => string;
  readonly rule?: string;
  /** What stands between blocks: a blank line unless said otherwise. */
  readonly separator?: string;
  /** The markup reads indentation as nesting, so code, quotes and tables inside a list item are indented too. */
  readonly nestsByIndent?: boolean;
}

/** One long cell must not pad every row of its column. */
const MAX_COLUMN_WIDTH = 40;

const escaped = (text: string, dialect: Dialect, next?: Inline): string => dialect.escape?.(text, next) ?? text;

/** Most markups end a mark at a line break, and ignore one that touches a space on its inner side. */
export const marked = (content: string, wrap: Wrap | undefined): string => {
  if (wrap === undefined) return content;
  return content.replace(/\S(?:[^\n]*\S)?/g, (line) => (typeof wrap === "string" ? wrap + line + wrap : wrap(line)));
};

const renderInline = (inline: Inline, next: Inline | undefined, dialect: Dialect): string => {
  switch (inline.type) {
    case "text":
      return (inline.mention && dialect.mention?.(inline.mention, inline.text)) || escaped(inline.text, dialect, next);
    case "code":
      if (typeof dialect.code === "function") return dialect.code(inline.text);
      return marked(escaped(inline.text, dialect), dialect.code);
    case "link": {
      const bare = bareLabel(inline);
      if (bare !== undefined) return dialect.bareLink?.(bare, inline.url, next) ?? escaped(bare, dialect);
      const label = renderInlines(inline.children, dialect);
      return dialect.link?.(label, inline.url) ?? `${label} (${escaped(inline.url, dialect)})`;
    }
    default:
      return marked(renderInlines(inline.children, dialect), dialect[inline.type]);
  }
};

const renderInlines = (inlines: Inlines, dialect: Dialect): string =>
  inlines.reduce((text, inline, index) => text + renderInline(inline, inlines[index + 1], dialect), "");

const renderRow = (row: TableRow, dialect: Dialect): ReadonlyArray<string> =>
  row.map((cell) => renderInlines(cell, dialect));

const alignedColumns = (table: TableBlock): string => {
  const header = renderRow(table.header, {});
  const rows = table.rows.map((row) => renderRow(row, {}));
  const widths = header.map((title, column) =>
    Math.min(
      MAX_COLUMN_WIDTH,
      rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), title.length),
    ),
  );
  return [header, widths.map((width) => "-".repeat(width)), ...rows]
    .map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(" | "))
    .map((line) => line.trimEnd())
    .join("\n");
};

const codeBlock = (code: string, language: string | undefined, dialect: Dialect): string =>
  dialect.codeBlock?.(code, language) ?? escaped(code, dialect);

/** In CommonMark, only a list that starts with a bullet or a 1 may directly follow a paragraph. */
const followsWithoutBlankLine = (block: Block): boolean => block.type === "list" && (block.items[0]?.number ?? 1) === 1;

const renderItem = (item: ListItem, dialect: Dialect, outer: string): string => {
  const marker = markerOf(item, dialect.bullet);
  if (item.blocks.length === 0) return marker.trimEnd();
  const indent = outer + " ".repeat(marker.length);
  return item.blocks.reduce((text, block, index) => {
    const indented = dialect.nestsByIndent || block.type === "paragraph" || block.type === "list";
    const margin = indented ? indent : "";
    const gap = followsWithoutBlankLine(block) || !indented ? "\n" : "\n\n";
    const before = index > 0 ? gap + margin : indented ? "" : gap;
    if (block.type === "list") return text + before + renderList(block.items, dialect, margin);
    return text + before + renderBlock(block, dialect).replaceAll("\n", `\n${margin}`);
  }, marker);
};

const renderList = (items: ReadonlyArray<ListItem>, dialect: Dialect, indent: string): string =>
  dialect.list?.(items.map(({ number, blocks }) => ({ number, content: toMarkup(blocks, dialect) }))) ??
  items.map((item) => renderItem(item, dialect, indent)).join(`\n${indent}`);

const renderBlock = (block: Block, dialect: Dialect): string => {
  switch (block.type) {
    case "paragraph": {
      const content = renderInlines(block.children, dialect);
      return dialect.paragraph?.(content) ?? content;
    }
    case "heading":
      if (dialect.heading) return dialect.heading(renderInlines(block.children, dialect), block.level);
      return marked(renderInlines(withoutBold(block.children), dialect), dialect.bold);
    case "code":
      return codeBlock(block.text, block.language, dialect);
    case "quote": {
      const content = toMarkup(block.blocks, dialect);
      return dialect.quote?.(content) ?? `> ${content.replaceAll("\n", "\n> ")}`;
    }
    case "list":
      return renderList(block.items, dialect, "");
    case "table":
      if (dialect.table === undefined) return codeBlock(alignedColumns(block), undefined, dialect);
      return dialect.table(
        renderRow(block.header, dialect),
        block.rows.map((row) => renderRow(row, dialect)),
      );
    case "rule":
      return dialect.rule ?? "---";
  }
};

export const toMarkup = (document: MarkdownDocument, dialect: Dialect): string =>
  document.map((block) => renderBlock(block, dialect)).join(dialect.separator ?? "\n\n");
