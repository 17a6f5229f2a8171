// Flattens a document into one string, so that any range of it can be rebuilt as a document.
import {
  type Block,
  bareLabel,
  type Inline,
  type Inlines,
  type Link,
  type ListItem,
  literalDocument,
  type MarkdownDocument,
  markerOf,
  paragraphOf,
  rowAsLine,
  type TableBlock,
  type TableRow,
  textOf,
} from "./Document.js";

/** How good a place is for a cut. */
export const Rank = { none: 0, word: 1, sentence: 2, line: 3, item: 4, block: 5 } as const;

interface Range {
  readonly start: number;
  readonly end: number;
}

interface Span<A> extends Range {
  readonly slice: (from: number, to: number) => ReadonlyArray<A>;
}

/** A range that cannot be split. */
export interface Atom extends Range {
  /** What to send instead, when it cannot fit even alone. */
  readonly degraded: () => MarkdownDocument;
}

export interface Layout {
  /** All the text, with a newline between blocks and filler in place of atoms. */
  readonly text: string;
  /** The rank of each newline that stands between blocks, items or rows. */
  readonly seams: ReadonlyMap<number, number>;
  readonly slice: (from: number, to: number) => MarkdownDocument;
  readonly atomAt: (offset: number) => Atom | undefined;
  readonly inCode: (offset: number) => boolean;
}

const firstEndingAfter = (ranges: ReadonlyArray<Range>, offset: number): number => {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((ranges[middle]?.end ?? 0) > offset) high = middle;
    else low = middle + 1;
  }
  return low;
};

const rangeAt = <R extends Range>(ranges: ReadonlyArray<R>, offset: number): R | undefined => {
  const range = ranges[firstEndingAfter(ranges, offset)];
  return range && range.start <= offset ? range : undefined;
};

const sliceAll = <A>(spans: ReadonlyArray<Span<A>>, from: number, to: number): ReadonlyArray<A> => {
  const taken: Array<A> = [];
  for (let index = firstEndingAfter(spans, from); ; index++) {
    const span = spans[index];
    if (span === undefined || span.start >= to) return taken;
    for (const piece of span.slice(from, to)) taken.push(piece);
  }
};

const sizeOf = (inlines: Inlines): number =>
  inlines.reduce((size, inline) => size + ("text" in inline ? inline.text.length : sizeOf(inline.children)), 0);

const linkAsText = (link: Link): MarkdownDocument => [
  paragraphOf(bareLabel(link) === undefined ? [...link.children, textOf(` (${link.url})`)] : link.children),
];

const rowAsFields = (header: TableRow, row: TableRow): MarkdownDocument =>
  row.flatMap((cell, column) => {
    const title = header[column] ?? [];
    const field = title.length > 0 ? [...title, textOf(": "), ...cell] : cell;
    return field.length > 0 ? [paragraphOf(field)] : [];
  });

const itemAsBlocks = (item: ListItem): MarkdownDocument => {
  const [first, ...rest] = item.blocks;
  if (first?.type !== "paragraph") return [...literalDocument(markerOf(item).trimEnd()), ...item.blocks];
  return [paragraphOf([textOf(markerOf(item)), ...first.children]), ...rest];
};

/** The smallest document with this nesting: `q` is a quote, `b` a bulleted list and `n` a numbered one. */
const skeleton = (nesting: string): MarkdownDocument =>
  [...nesting].reduceRight<MarkdownDocument>(
    (blocks, kind) => [
      kind === "q"
        ? { type: "quote", blocks }
        : { type: "list", items: [{ number: kind === "n" ? 1 : undefined, blocks }] },
    ],
    literalDocument("x"),
  );

/** Nesting and table headers recur in every part, so those that `leavesRoom` refuses are flattened. */
export const layOut = (document: MarkdownDocument, leavesRoom: (frame: MarkdownDocument) => boolean): Layout => {
  let text = "";
  const seams = new Map<number, number>();
  const atoms: Array<Atom> = [];
  const code: Array<Range> = [];
  const nestings = new Map<string, boolean>();

  const canNest = (nesting: string): boolean => {
    const roomy = nestings.get(nesting) ?? leavesRoom(skeleton(nesting));
    nestings.set(nesting, roomy);
    return roomy;
  };

  const leaf = <A>(content: string, make: (text: string) => A): Span<A> => {
    const start = text.length;
    text += content;
    const slice: Span<A>["slice"] = (from, to) => [make(content.slice(Math.max(0, from - start), to - start))];
    return { start, end: text.length, slice };
  };

  const atom = <A>(value: A, size: number, degraded: Atom["degraded"]): Span<A> => {
    const start = text.length;
    text += "x".repeat(Math.max(1, size));
    const end = text.length;
    atoms.push({ start, end, degraded });
    return { start, end, slice: (_, to) => (to >= end ? [value] : []) };
  };

  /** `whole` saves rebuilding a node that lies entirely in the range. */
  const branch = <A, B>(
    spans: ReadonlyArray<Span<A>>,
    build: (children: ReadonlyArray<A>, from: number) => ReadonlyArray<B>,
    whole?: B,
  ): Span<B> => {
    const start = spans[0]?.start ?? text.length;
    const end = text.length;
    const slice: Span<B>["slice"] = (from, to) => {
      if (whole && from <= start && to >= end) return [whole];
      const children = sliceAll(spans, from, to);
      return children.length === 0 ? [] : build(children, from);
    };
    return { start, end, slice };
  };

  const joined = <A, B>(all: ReadonlyArray<A>, rank: (previous: A) => number, lay: (one: A) => Span<B>): Span<B>[] =>
    all.map((one, index) => {
      const previous = all[index - 1];
      if (previous !== undefined) {
        seams.set(text.length, rank(previous));
        text += "\n";
      }
      return lay(one);
    });

  const inline = (node: Inline): Span<Inline> => {
    if ("text" in node && node.mention) return atom(node, node.text.length, () => literalDocument(node.text));
    if ("text" in node) return leaf(node.text, (piece) => ({ type: node.type, text: piece }));
    if (node.type === "link") return atom(node, sizeOf(node.children), () => linkAsText(node));
    return branch(node.children.map(inline), (children) => [{ ...node, children }], node);
  };

  const table = (node: TableBlock, nesting: string): Span<Block> => {
    const { header, rows } = node;
    if (rows.length === 0) return atom(node, sizeOf(header.flat()) + 1, () => [paragraphOf(rowAsLine(header))]);
    if (!leavesRoom([{ ...node, rows: [] }])) {
      return blocks([header, ...rows].map(rowAsLine).map(paragraphOf), nesting);
    }
    const lay = (row: TableRow): Span<TableRow> =>
      atom(row, sizeOf(row.flat()) + row.length, () => rowAsFields(header, row));
    return branch(
      joined(rows, () => Rank.item, lay),
      (taken) => [{ ...node, rows: taken }],
    );
  };

  const list = (items: ReadonlyArray<ListItem>, outer: string): Span<Block> => {
    const nesting = outer + (items[0]?.number === undefined ? "b" : "n");
    if (!canNest(nesting)) return blocks(items.flatMap(itemAsBlocks), outer);
    const lay = (item: ListItem): Span<ListItem> =>
      item.blocks.length === 0
        ? atom(item, 1, () => itemAsBlocks(item))
        : branch([blocks(item.blocks, nesting)], (taken) => [{ ...item, blocks: taken }]);
    const spans = joined(items, () => Rank.item, lay);
    return branch(spans, (taken, from): MarkdownDocument => {
      const [first, ...rest] = taken;
      const begunEarlier = (rangeAt(spans, from)?.start ?? from) < from;
      if (first === undefined || !begunEarlier) return [{ type: "list", items: taken }];
      // The rest of an item does not get its marker a second time.
      return rest.length === 0 ? first.blocks : [...first.blocks, { type: "list", items: rest }];
    });
  };

  const block = (node: Block, nesting: string): Span<Block> => {
    switch (node.type) {
      case "paragraph":
      case "heading":
        return branch(node.children.map(inline), (children) => [{ ...node, children }], node);
      case "code": {
        const span = leaf(node.text, (piece) => ({ ...node, text: piece }));
        code.push(span);
        return span;
      }
      case "quote":
        if (!canNest(`${nesting}q`)) return blocks(node.blocks, nesting);
        return branch([blocks(node.blocks, `${nesting}q`)], (taken) => [{ type: "quote", blocks: taken }]);
      case "list":
        return list(node.items, nesting);
      case "table":
        return table(node, nesting);
      case "rule":
        return atom(node, 1, () => literalDocument("---"));
    }
  };

  const blocks = (nodes: MarkdownDocument, nesting: string): Span<Block> => {
    // A heading belongs with what follows it.
    const rank = ({ type }: Block): number => (type === "heading" ? Rank.word : nesting ? Rank.line : Rank.block);
    return branch(
      joined(nodes, rank, (node) => block(node, nesting)),
      (taken) => taken,
    );
  };

  const { slice } = blocks(document, "");
  return {
    text,
    seams,
    slice,
    atomAt: (offset) => rangeAt(atoms, offset),
    inCode: (offset) => rangeAt(code, offset) !== undefined,
  };
};
