// Takes reasoning out of a model's text, for servers that leave it there.
import { escapeRegExp } from "../../domain/Text.js";

/** How models open and close their reasoning. A server that separates it uses other fields, which are never shown. */
const SPANS: ReadonlyArray<readonly [open: string, close: string]> = [
  ["<think>", "</think>"],
  ["<thinking>", "</thinking>"],
  ["<thought>", "</thought>"],
  ["<reasoning>", "</reasoning>"],
  ["<seed:think>", "</seed:think>"],
  ["[THINK]", "[/THINK]"],
  ["◁think▷", "◁/think▷"],
  ["<|channel|>analysis", "<|channel|>final<|message|>"],
  ["<|channel>thought", "<channel|>"],
  ["<|START_THINKING|>", "<|END_THINKING|>"],
  ["<|begin_of_thought|>", "<|end_of_thought|>"],
];
/** IBM's Granite marks its reasoning in words, so that counts only at the very start. */
const LEADING_SPANS = [...SPANS, ["Here is my thought process:", "Here is my response:"] as const];

const MAY_OPEN = /[<[◁]/;
const CLOSERS = new RegExp(SPANS.map(([, close]) => escapeRegExp(close)).join("|"), "g");
const LONGEST_CLOSER = 32;
const SENTENCE_END = /(?:^|[\n.!?:。！？])[ \t]*$/;

export const mentionsClosingTag = (text: string): boolean => text.search(CLOSERS) !== -1;

const countFences = (text: string): number => text.split("```").length - 1;

/**
 * Some prompt templates open the span, so only its end is in the text. This gives what follows that end. A tag in code,
 * in quotes or between the words of a sentence is being talked about, and ends nothing.
 */
export const afterUnopenedSpan = (text: string): string | undefined => {
  let [fences, counted] = [0, 0];
  for (const { 0: close, index } of text.matchAll(CLOSERS)) {
    const before = text.slice(Math.max(0, index - 8), index);
    const after = text.slice(index + close.length);
    fences += countFences(text.slice(counted, index));
    counted = index;
    const isQuoted = /[`"']$/.test(before) && /^[`"']/.test(after);
    const isInSentence = /\s$/.test(before) && !SENTENCE_END.test(before) && /^[ ,.;:)]/.test(after);
    if (fences % 2 === 0 && !isQuoted && !isInSentence) return after.trimStart();
  }
  return undefined;
};

export interface ReasoningFilter {
  /** The part of this piece that is known to be answer. */
  readonly push: (piece: string) => string;
  /** What was held back as a possible tag and was none. */
  readonly flush: () => string;
  /** Whether a span has been closed, which shows that what follows is no reasoning. */
  readonly hasClosed: () => boolean;
}

/** Drops reasoning spans, wherever the pieces happen to break. With `startsInside`, the prompt has opened the first. */
export const makeReasoningFilter = (startsInside = false): ReasoningFilter => {
  /** What ends the present span. */
  let closer: string | RegExp | undefined = startsInside ? CLOSERS : undefined;
  let held = "";
  let atStart = true;
  let closed = false;
  // The answer since the last look at it, and what that look found.
  let unseen = "";
  let [recent, fences] = ["", 0];

  const mayOpenHere = (): boolean => {
    // Backticks at the end of the last look may be the start of a fence.
    const carried = /`*$/.exec(recent)?.[0].length ?? 0;
    fences += countFences("`".repeat(carried % 3) + unseen);
    recent = (recent + unseen).slice(-12);
    unseen = "";
    return fences % 2 === 0 && SENTENCE_END.test(recent);
  };

  /** Returns what follows the span's end, or nothing if it goes on. */
  const skipSpan = (text: string, end: string | RegExp): string | undefined => {
    const found = typeof end === "string" ? { index: text.indexOf(end), 0: end } : text.matchAll(end).next().value;
    if (found === undefined || found.index === -1) {
      held = text.slice(-LONGEST_CLOSER);
      return undefined;
    }
    [closer, closed] = [undefined, true];
    return text.slice(found.index + found[0].length);
  };

  const push = (piece: string): string => {
    let [text, answer]: [string | undefined, string] = [held + piece, ""];
    held = "";
    const keep = (part: string): void => {
      answer += part;
      unseen += part;
    };
    while (text) {
      if (closer !== undefined) {
        text = skipSpan(text, closer);
        continue;
      }
      if (atStart) text = text.trimStart();
      const at: number = atStart ? 0 : text.search(MAY_OPEN);
      keep(at === -1 ? text : text.slice(0, at));
      if (at === -1) break;
      const rest: string = text.slice(at);
      const spans = atStart ? LEADING_SPANS : SPANS;
      const span = spans.find(([open]) => rest.startsWith(open) || open.startsWith(rest));
      if (span && (atStart || mayOpenHere())) {
        if (rest.length < span[0].length) [held, text] = [rest, ""];
        else [closer, text] = [span[1], rest.slice(span[0].length)];
      } else {
        atStart = false;
        keep(rest.slice(0, 1));
        text = rest.slice(1);
      }
    }
    return answer;
  };

  return { push, flush: () => (closer === undefined ? held : ""), hasClosed: () => closed };
};
