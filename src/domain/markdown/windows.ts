// Divides a very long document into pieces that are each quick to lay out. No part of a message spans two of them.
import { type Block, type Inline, type Inlines, type MarkdownDocument, textOf } from "./Document.js";

/** About how many characters of plain text cost as much as one node. */
const NODE_WEIGHT = 4;

const sum = <A>(items: ReadonlyArray<A>, weigh: (item: A) => number): number =>
  items.reduce((total, item) => total + NODE_WEIGHT + weigh(item), 0);

const inlineWeight = (inline: Inline): number =>
  "text" in inline ? inline.text.length : sum(inline.children, inlineWeight);
const rowWeight = (row: ReadonlyArray<Inlines>): number => sum(row, (cell) => sum(cell, inlineWeight));

const blockWeight = (block: Block): number => {
  if ("children" in block) return sum(block.children, inlineWeight);
  if (block.type === "list") return sum(block.items, ({ blocks }) => weightOf(blocks));
  if (block.type === "table") return sum(block.rows, rowWeight);
  return block.type === "quote" ? weightOf(block.blocks) : block.type === "code" ? block.text.length : 0;
};

export const weightOf = (document: MarkdownDocument): number => sum(document, blockWeight);

/** A group ends once it has reached the limit, before the next item that may start one. */
function* groupsOf<A>(
  items: Iterable<A>,
  weigh: (item: A) => number,
  limit: number,
  canStart?: (item: A) => boolean,
): Generator<Array<A>> {
  let [group, weight] = [[] as Array<A>, 0];
  for (const item of items) {
    if (weight >= limit && (canStart?.(item) ?? true)) {
      yield group;
      [group, weight] = [[], 0];
    }
    group.push(item);
    weight += NODE_WEIGHT + weigh(item);
  }
  if (group.length > 0) yield group;
}

const startsWithSpace = (inline: Inline): boolean => inline.type === "text" && /^[ \n]/.test(inline.text);

/** Gives each text's first space a node to start, so that a group can end there. */
function* atSpaces(inlines: Inlines): Generator<Inline> {
  for (const inline of inlines) {
    const at = inline.type === "text" && !inline.mention ? inline.text.search(/[ \n]/) : -1;
    if (inline.type === "text" && at > 0) yield* [textOf(inline.text.slice(0, at)), textOf(inline.text.slice(at))];
    else yield inline;
  }
}

function* piecesOf(document: MarkdownDocument, limit: number): Generator<Block> {
  for (const block of document) {
    if (blockWeight(block) <= limit || block.type === "code" || block.type === "rule") yield block;
    else if (block.type === "table")
      for (const rows of groupsOf(block.rows, rowWeight, limit)) yield { ...block, rows };
    else if (block.type === "quote") for (const blocks of windowsOf(block.blocks, limit)) yield { ...block, blocks };
    else if (block.type === "list") {
      for (const items of groupsOf(block.items, ({ blocks }) => weightOf(blocks), limit)) yield { ...block, items };
    } else
      for (const children of groupsOf(atSpaces(block.children), inlineWeight, limit, startsWithSpace))
        yield { ...block, children };
  }
}

export const windowsOf = (document: MarkdownDocument, limit: number): Generator<MarkdownDocument> =>
  groupsOf(piecesOf(document, limit), blockWeight, limit);
