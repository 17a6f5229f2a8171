// Parses a long text a slice at a time, so that other work can run in between.
import type { Steps } from "../Steps.js";
import { completeBlocksEnd } from "./blocks.js";
import { type Block, type Inlines, type MarkdownDocument, paragraphOf, textOf } from "./Document.js";
import { isPlainText, parseMarkdown } from "./parse.js";
import { toPlainText } from "./plain.js";
import { tokenizeBlocks } from "./tokenizer.js";

export const SLICE_LENGTH = 16_000;
/** Goes before the rest of a paragraph, so that it cannot start another kind of block. It is removed again. */
const LEAD = "x ";

interface Cut {
  /** How much of the text the slice takes. */
  readonly length: number;
  /** For a cut inside a block: what must stand before the rest for it to be read as the same kind of block. */
  readonly prefix?: string;
  /** The space at which a paragraph is cut. */
  readonly gap?: string;
}

/** How far past a cut the end of markup is looked for. */
const LONGEST_SPAN = 4000;
const MAX_CUTS_TRIED = 8;
const MARKS = /[*_`~[\]<>]/g;

/** How many marks are left as text. Cutting through markup leaves more. */
const marksLeft = (text: string): number => toPlainText(parseMarkdown(text)).match(MARKS)?.length ?? 0;

/** A space that is outside any emphasis, code or link, if one is found in a few tries. */
const spaceOutsideMarkup = (slice: string): number | undefined => {
  if (slice.search(MARKS) === -1) return undefined;
  const whole = marksLeft(slice);
  let at = SLICE_LENGTH - LONGEST_SPAN;
  for (let tries = 0; tries < MAX_CUTS_TRIED; tries++) {
    at = Math.max(slice.lastIndexOf(" ", at), slice.lastIndexOf("\n", at));
    if (at <= SLICE_LENGTH / 2) return undefined;
    if (marksLeft(slice.slice(0, at)) + marksLeft(LEAD + slice.slice(at + 1)) === whole) return at;
    // Every stretch of markup ends at a mark, so the next try is before the nearest one.
    at = slice.slice(0, at).search(/[*_`~[<][^*_`~[<]*$/) - 1;
  }
  return undefined;
};

const inParagraph = (slice: string): Cut => {
  const clear = spaceOutsideMarkup(slice);
  if (clear !== undefined) return { length: clear + 1, prefix: LEAD, gap: slice.charAt(clear) };
  // The last line is unfinished, and may yet turn out to start another block.
  const at = [slice.lastIndexOf("\n", slice.lastIndexOf("\n") - 1), slice.lastIndexOf(" ")].find(
    (index) => index > slice.length / 2,
  );
  if (at !== undefined) return { length: at + 1, prefix: LEAD, gap: slice.charAt(at) };
  return { length: slice.length - Number(/[\uD800-\uDBFF]$/.test(slice)), prefix: LEAD, gap: "" };
};

/** Where to cut a text whose first block is longer than a slice. Nothing is given if it must be parsed whole. */
const cutInBlock = (text: string): Cut | undefined => {
  const slice = text.slice(0, SLICE_LENGTH);
  const lines = slice.split("\n");
  const tokens = tokenizeBlocks(slice);
  const offsetOf = (line: number): number => lines.slice(0, line).reduce((sum, { length }) => sum + length + 1, 0);
  const last = tokens.findLast(({ level, map }) => level === 0 && map);
  const [first = 0] = last?.map ?? [];
  const wholeLines = offsetOf(lines.length - 1);
  const hasLines = (count: number): boolean => lines.length - 1 > first + count;
  if (first > 0 && offsetOf(first) > SLICE_LENGTH / 2) return { length: offsetOf(first) };
  if (last?.type === "paragraph_open") return inParagraph(slice);
  if (last?.type === "table_open") {
    return hasLines(2) ? { length: wholeLines, prefix: slice.slice(offsetOf(first), offsetOf(first + 2)) } : undefined;
  }
  if (
    last?.type === "fence" &&
    hasLines(1) &&
    (last.map?.[1] ?? 0) >= lines.length - 1 &&
    !lines.at(-2)?.includes(last.markup)
  ) {
    return { length: wholeLines, prefix: `${/^ */.exec(lines[first] ?? "")}${last.markup}\n` };
  }
  // A list is cut before an item, and a quote before a line of its own text.
  const inner = tokens.findLast(({ level, map }) => level === 1 && map);
  const [line = 0] = inner?.map ?? [];
  if (line > first) return { length: offsetOf(line), prefix: "" };
  if (
    tokens.findLast(({ nesting }) => nesting === 0)?.type !== "inline" ||
    tokens.some(({ type }) => type === "table_open")
  )
    return undefined;
  // The rest of a heading or an item that is this long goes on as a paragraph.
  return last?.type === "blockquote_open" && hasLines(0) ? { length: wholeLines, prefix: "" } : inParagraph(slice);
};

const withoutLead = ([first, ...rest]: Inlines, gap: string): Inlines =>
  first?.type === "text" ? [textOf(gap + first.text.slice(LEAD.length)), ...rest] : rest;

/** Joins the two halves of a block that was cut. */
const rejoined = (a: Block, b: Block, gap: string | undefined): MarkdownDocument => {
  if (gap !== undefined && "children" in b) {
    return a.type === "paragraph"
      ? [paragraphOf(a.children.concat(withoutLead(b.children, gap)))]
      : [a, paragraphOf(withoutLead(b.children, ""))];
  }
  if (a.type === "code" && b.type === "code") return [{ ...a, text: `${a.text}\n${b.text}` }];
  if (a.type === "table" && b.type === "table") return [{ ...a, rows: a.rows.concat(b.rows) }];
  if (a.type === "quote" && b.type === "quote") return [{ ...a, blocks: a.blocks.concat(b.blocks) }];
  if (a.type !== "list" || b.type !== "list") return [a, b];
  // Items that all carry one number go on counting.
  const start = a.items[0]?.number;
  const counts = start !== undefined && start === b.items[0]?.number;
  const items = counts ? b.items.map((item, index) => ({ ...item, number: start + a.items.length + index })) : b.items;
  return [{ ...a, items: a.items.concat(items) }];
};

/**
 * Like `parseMarkdown`, but yields after each slice. A paragraph that is longer than a slice is cut at a line or a
 * space outside its markup. Markup that is longer than `LONGEST_SPAN` may be cut, and then stays text.
 */
export function* parseInSteps(whole: string): Steps<MarkdownDocument> {
  if (whole.length <= SLICE_LENGTH || isPlainText(whole)) return parseMarkdown(whole);
  const blocks: Array<Block> = [];
  let text = whole.replace(/\r\n?/g, "\n");
  for (let before: Cut | undefined; text !== ""; yield) {
    let cut: Cut | undefined = text.length <= SLICE_LENGTH ? { length: text.length } : undefined;
    // A block that cannot be cut is parsed whole, once its end is found.
    for (let length = SLICE_LENGTH; cut === undefined; length *= 2) {
      const complete = length >= text.length ? text.length : completeBlocksEnd(text.slice(0, length));
      cut = complete > 0 ? { length: complete } : length === SLICE_LENGTH ? cutInBlock(text) : undefined;
    }
    const parsed = parseMarkdown(text.slice(0, cut.length));
    const [head] = parsed;
    const tail = before?.prefix !== undefined && head ? blocks.pop() : undefined;
    for (const block of tail && head ? [...rejoined(tail, head, before?.gap), ...parsed.slice(1)] : parsed)
      blocks.push(block);
    text = cut.length === text.length ? "" : (cut.prefix ?? "") + text.slice(cut.length);
    before = cut;
  }
  return blocks;
}
