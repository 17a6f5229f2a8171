// Where a part may end, and where the next one begins. A cut at an offset falls just before that character.
import { type Layout, Rank } from "./layout.js";

const MAX_KEPT_INDENT = 32;
const SPACE = /[^\S\u00a0\u202f\ufeff]/;
const JOINS_PREVIOUS = /^[\p{Grapheme_Extend}\p{Mc}\p{Emoji_Modifier}\u200d]/u;

let graphemes: Intl.Segmenter | undefined;

const rankAt = ({ text, seams, inCode }: Layout, offset: number): number => {
  const here = text.charAt(offset);
  const before = text.charAt(offset - 1);
  if (here === "\n") {
    const seam = seams.get(offset);
    if (seam !== undefined) return seam;
    const blankFollows = text[offset + 1] === "\n";
    if (!inCode(offset)) return blankFollows ? Rank.block : Rank.line;
    // Blank lines of code stay with the line before, so that no part holds only those.
    return blankFollows || !inCode(offset + 1) ? Rank.none : Rank.line;
  }
  const spaced = SPACE.test(here);
  if (!spaced && !"。！？".includes(before)) return Rank.none;
  const following = spaced ? offset + 1 : offset;
  if (inCode(offset) || JOINS_PREVIOUS.test(text.slice(following, following + 2))) return Rank.none;
  return ".!?…。！？".includes(before) ? Rank.sentence : Rank.word;
};

/** The last of the best-ranked cut positions from `earliest` to `latest`. */
export const bestCut = (layout: Layout, earliest: number, latest: number): number | undefined => {
  let best: number | undefined;
  let bestRank: number = Rank.none;
  for (let offset = latest; offset >= earliest && bestRank < Rank.block; offset--) {
    const rank = rankAt(layout, offset);
    if (rank > bestRank) [best, bestRank] = [offset, rank];
  }
  return best;
};

/** The nearest place for a cut, walking from one offset towards another. */
export const nearestCut = (layout: Layout, from: number, towards: number): number | undefined => {
  for (let offset = from; offset !== towards; offset += Math.sign(towards - from)) {
    if (offset === layout.text.length || rankAt(layout, offset) > Rank.none) return offset;
  }
  return undefined;
};

/** The last offset up to `to` that is between graphemes, or else between code points. It may be `from`. */
export const hardCut = ({ text, atomAt }: Layout, from: number, to: number): number => {
  const atom = atomAt(to);
  if (atom) return atom.start;
  graphemes ??= new Intl.Segmenter(undefined, { granularity: "grapheme" });
  const index = graphemes.segment(text.slice(from, to + 2)).containing(to - from)?.index;
  if (index) return from + index;
  return to > from && (text.codePointAt(to - 1) ?? 0) > 0xffff ? to - 1 : to;
};

/** Space in prose is dropped at a cut. In code it is kept. */
export const endBefore = ({ text, inCode }: Layout, from: number, cut: number): number => {
  let end = cut;
  while (end > from && /\s/.test(text.charAt(end - 1)) && !inCode(end - 1)) end--;
  return end;
};

/** Code loses only the newline that it was cut at. Prose loses all space but the next line's indentation. */
export const startAfter = ({ text, inCode }: Layout, cut: number): number => {
  if (inCode(cut)) return text[cut] === "\n" && inCode(cut - 1) ? cut + 1 : cut;
  let start = cut;
  let lineStart = Number.NEGATIVE_INFINITY;
  for (; /\s/.test(text.charAt(start)) && !inCode(start); start++) {
    if (text[start] === "\n") lineStart = start + 1;
  }
  return start < text.length && start - lineStart <= MAX_KEPT_INDENT ? lineStart : start;
};
