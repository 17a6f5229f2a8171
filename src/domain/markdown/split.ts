import { bestCut, endBefore, hardCut, nearestCut, startAfter } from "./cuts.js";
import { literalDocument, type MarkdownDocument } from "./Document.js";
import { layOut } from "./layout.js";
import { asLines } from "./lines.js";
import { weightOf, windowsOf } from "./windows.js";

export interface SplitOptions {
  readonly maxLength: number;
  /** The size of a candidate part, as the channel would render it. */
  readonly measure: (document: MarkdownDocument) => number;
  /** No part may hold a line break, so each line becomes a part. */
  readonly singleLine?: boolean;
}

/** A part may be only this full, if that allows a better cut. */
const MIN_FILL = 0.6;
/** Near enough to the limit to stop measuring. */
const FULL = 0.99;
const ESTIMATES = 3;
const SHORTEST_WINDOW = 40_000;
/** The last part of each window may be short. */
const PARTS_PER_WINDOW = 10;

/** About the longest length up to `available` whose size is within the limit. It estimates first, then bisects. */
const longestFit = (sizeAt: (length: number) => number, limit: number, guess: number, available: number): number => {
  let fits = 0;
  let tooLong = available + 1;
  let length = guess;
  for (let round = 0; tooLong - fits > Math.max(1, fits * (1 - FULL)); round++) {
    length = Math.max(fits + 1, Math.min(length, tooLong - 1));
    const size = sizeAt(length);
    if (size > limit) tooLong = length;
    else if (size >= limit * FULL) return length;
    else fits = length;
    if (round < ESTIMATES) length = Math.floor(length * Math.min(4, limit / size));
    else length = tooLong > available ? fits * 2 : (fits + tooLong) >>> 1;
  }
  return fits;
};

function* splitOversized(document: MarkdownDocument, options: SplitOptions): Generator<MarkdownDocument> {
  const { maxLength, measure } = options;
  const layout = layOut(document, (frame) => measure(frame) <= maxLength / 2);
  const { text } = layout;

  const partOf = (from: number, to: number): MarkdownDocument => layout.slice(from, endBefore(layout, from, to));
  const sizeOf = (from: number, to: number): number => {
    const part = partOf(from, to);
    return part.length === 0 ? 0 : measure(part);
  };

  const cutWithin = (from: number, to: number): number => {
    if (to === text.length || to === from) return to;
    const earliest = from + Math.ceil((to - from) * MIN_FILL);
    const best = bestCut(layout, earliest, to);
    if (best !== undefined) return best;
    // `to` is only near the limit, so the long word or line of code that it falls in may yet fit here.
    const after = nearestCut(layout, to, to + maxLength + 2);
    if (after === undefined) return hardCut(layout, from, to);
    if (sizeOf(from, after) <= maxLength) return after;
    // Or else it moves whole to the next part, if it fits there.
    const before = nearestCut(layout, earliest, from);
    const movable = before !== undefined && sizeOf(startAfter(layout, before), after) <= maxLength;
    return movable ? before : hardCut(layout, from, to);
  };

  let guess = maxLength;
  for (let from = startAfter(layout, 0); from < text.length; ) {
    const start = from;
    const available = Math.min(text.length - start, maxLength * 4);
    const length = longestFit((size) => sizeOf(start, start + size), maxLength, guess, available);
    guess = Math.max(length, 1);
    let cut = cutWithin(start, start + length);
    // Shorter text can render longer, as when a cut leaves a character that must now be escaped.
    while (cut > start && cut < start + length && sizeOf(start, cut) > maxLength) cut = cutWithin(start, cut - 1);

    const atom = layout.atomAt(start);
    if (cut > start) {
      if (/\S/.test(text.slice(start, cut))) yield partOf(start, cut);
    } else if (atom) {
      yield* partsOf(atom.degraded(), options);
      cut = atom.end;
    } else {
      const character = String.fromCodePoint(text.codePointAt(start) ?? 0);
      if (/\S/.test(character)) yield literalDocument(character);
      cut = start + character.length;
    }
    from = startAfter(layout, cut);
  }
}

function* partsOf(document: MarkdownDocument, options: SplitOptions): Generator<MarkdownDocument> {
  if (options.singleLine) {
    const eachLine = { ...options, singleLine: false };
    for (const line of asLines(document)) yield* partsOf([line], eachLine);
  } else if (document.length > 0) {
    if (options.measure(document) <= options.maxLength) yield document;
    else yield* splitOversized(document, options);
  }
}

/**
 * Yields parts that each fit once rendered and are valid alone. It cuts at the largest structure that keeps them well
 * filled. A very long document is laid out a window at a time, so that its first part does not wait for all of it.
 */
export function* eachPart(document: MarkdownDocument, options: SplitOptions): Generator<MarkdownDocument> {
  const limit = Math.max(SHORTEST_WINDOW, PARTS_PER_WINDOW * options.maxLength);
  if (weightOf(document) <= 2 * limit) return yield* partsOf(document, options);
  for (const window of windowsOf(document, limit)) yield* partsOf(window, options);
}

export const splitDocument = (document: MarkdownDocument, options: SplitOptions): ReadonlyArray<MarkdownDocument> => [
  ...eachPart(document, options),
];
