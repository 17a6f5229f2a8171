import { tokenizeBlocks } from "./tokenizer.js";

const LINE_END = /\r\n?|\n/g;
/** A blank line does not end these: more items, or more code, may follow it. */
const SPANS_BLANK_LINES = new Set(["bullet_list_open", "ordered_list_open", "code_block", "fence"]);

/** In text that is still growing, the offset where the complete blocks end. Nothing appended later can change them. */
export const completeBlocksEnd = (text: string): number => {
  const starts = [0, ...Array.from(text.matchAll(LINE_END), (end) => end.index + end[0].length)];
  // The unfinished last line is left out, since what it will be is not known yet.
  const lines = text.split(LINE_END).slice(0, -1);
  const followsBlank = (line: number): boolean => /^[ \t]*$/.test(lines[line - 1] ?? "start");
  const blocks = tokenizeBlocks(`${lines.join("\n")}\n`).filter((token) => token.level === 0 && token.map);

  const last = blocks.at(-1);
  if (last === undefined) return 0;
  const [, lastEnd = 0] = last.map ?? [];
  const closed = SPANS_BLANK_LINES.has(last.type)
    ? last.type === "fence" && lastEnd < lines.length
    : followsBlank(lines.length);
  if (closed) return starts[lines.length] ?? 0;

  // Without a blank line between them, a block's first line may yet turn out to belong to its neighbour.
  const open = blocks.findLast((token, index) => index > 0 && followsBlank(token.map?.[0] ?? 0));
  return starts[open?.map?.[0] ?? 0] ?? 0;
};
