import type { Steps } from "../Steps.js";
import { completeBlocksEnd } from "./blocks.js";
import type { MarkdownDocument } from "./Document.js";
import { parseInSteps, SLICE_LENGTH } from "./slices.js";

/** Finding the complete blocks of a shorter text costs more than parsing them again. */
const SHORTEST_WORTH_KEEPING = 200;

/** Like `parseInSteps`, for a text that is parsed again each time it has grown. Its complete blocks are parsed once. */
export const makeGrowingParser = (): typeof parseInSteps => {
  let kept: { readonly text: string; readonly blocks: MarkdownDocument } = { text: "", blocks: [] };
  return function* (text): Steps<MarkdownDocument> {
    if (!text.startsWith(kept.text)) kept = { text: "", blocks: [] };
    const added = text.slice(kept.text.length, kept.text.length + SLICE_LENGTH);
    const complete = added.length < SHORTEST_WORTH_KEEPING ? "" : added.slice(0, completeBlocksEnd(added));
    if (complete !== "")
      kept = { text: kept.text + complete, blocks: [...kept.blocks, ...(yield* parseInSteps(complete))] };
    return [...kept.blocks, ...(yield* parseInSteps(text.slice(kept.text.length)))];
  };
};
