export type Mark = "bold" | "italic" | "strike";

/** A line break is a `\n` inside `text`. */
export type Inline =
  /** `mention` is the sender id of the person that this text names and notifies. */
  | { readonly type: "text" | "code"; readonly text: string; readonly mention?: string }
  | { readonly type: Mark; readonly children: Inlines }
  | { readonly type: "link"; readonly url: string; readonly children: Inlines };

export type Inlines = ReadonlyArray<Inline>;
export type Link = Extract<Inline, { readonly type: "link" }>;
export type TableRow = ReadonlyArray<Inlines>;

export interface ListItem {
  /** Left out, the item has a bullet. */
  readonly number?: number;
  readonly blocks: MarkdownDocument;
}

export interface TableBlock {
  readonly type: "table";
  readonly header: TableRow;
  readonly rows: ReadonlyArray<TableRow>;
}

export type Block =
  | { readonly type: "paragraph"; readonly children: Inlines }
  | { readonly type: "heading"; readonly level: number; readonly children: Inlines }
  | { readonly type: "code"; readonly text: string; readonly language?: string }
  | { readonly type: "quote"; readonly blocks: MarkdownDocument }
  | { readonly type: "list"; readonly items: ReadonlyArray<ListItem> }
  | { readonly type: "rule" }
  | TableBlock;

/** An empty array means no text. */
export type MarkdownDocument = ReadonlyArray<Block>;

export const textOf = (text: string): Inline => ({ type: "text", text });

export const paragraphOf = (children: Inlines): Block => ({ type: "paragraph", children });

/** Text with no markup at all. `toPlainText` gives it back exactly. */
export const literalDocument = (text: string): MarkdownDocument =>
  /\S/.test(text) ? [paragraphOf([textOf(text)])] : [];

export const markerOf = ({ number }: ListItem, bullet = "•"): string =>
  number === undefined ? `${bullet} ` : `${number}. `;

/** A link's `url` has these encoded, where its author could write them as they are. */
const ENCODED_IN_URL = /["`|\\]/g;

/** The label of a link whose text is its own URL. */
export const bareLabel = ({ url, children }: Link): string | undefined => {
  const [only] = children;
  if (children.length !== 1 || only?.type !== "text") return undefined;
  const address = only.text.replace(ENCODED_IN_URL, encodeURIComponent);
  return address === url || `mailto:${address}` === url ? only.text : undefined;
};

export const rowAsLine = (row: TableRow): Inlines =>
  row.flatMap((cell, index) => (index === 0 ? cell : [textOf(" | "), ...cell]));

export const withoutBold = (inlines: Inlines): Inlines =>
  inlines.flatMap((inline): Inlines => {
    if (!("children" in inline)) return [inline];
    const children = withoutBold(inline.children);
    return inline.type === "bold" ? children : [{ ...inline, children }];
  });

export const hasText = (line: Inlines): boolean =>
  line.some((inline) => ("text" in inline ? /\S/.test(inline.text) : hasText(inline.children)));
