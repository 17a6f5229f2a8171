// markdown-it, set up so that it drops nothing that the author wrote.

import markdownIt, { type MarkdownIt, type StateBlock, type StateInline, type Token } from "markdown-it";
import { Reading, readingsOf } from "./readings.js";

/** A quote takes one level and a list two. The parser discards whatever lies past its own, higher cap. */
const MAX_LEVEL = 20;

const lineAt = (state: StateBlock, line: number): string =>
  state.src.slice(state.bMarks[line], state.eMarks[line]).trim();

const tooDeep = (state: StateBlock, line: number): boolean => {
  if (state.level < MAX_LEVEL) return false;
  state.push("paragraph_open", "p", 1);
  Object.assign(state.push("inline", "", 0), { content: lineAt(state, line), children: [] });
  state.push("paragraph_close", "p", -1);
  state.line = line + 1;
  return true;
};

/** GFM discards the cells that a row has beyond its header's. They join the last cell instead. */
const keepSurplusCells = (state: StateBlock, firstToken: number): void => {
  let line = 0;
  let cells: Array<Token> = [];
  for (const token of state.tokens.slice(firstToken)) {
    if (token.type === "tr_open") [line, cells] = [token.map?.[0] ?? 0, []];
    if (token.type === "inline") cells.push(token);
    const last = cells.at(-1);
    if (token.type !== "tr_close" || last === undefined) continue;
    const written = lineAt(state, line)
      .replace(/^\||(?<!\\)\|$/g, "")
      .split(/(?<!\\)\|/);
    if (written.length <= cells.length) continue;
    const rest = written.slice(cells.length - 1).join("|");
    last.content = rest.replaceAll("\\|", "|").trim();
  }
};

/** Has the inline rules follow `readingsOf`, which is asked only for text that has such a character. */
const followReadings = (parser: MarkdownIt): void => {
  const readingAt = (state: StateInline & { readings?: Uint8Array }, position: number): number | undefined => {
    state.readings ??= readingsOf(state.src);
    return state.readings[position];
  };
  parser.inline.ruler.before("escape", "literal", (state, silent) => {
    const character = state.src.charAt(state.pos);
    if (!"\\*_[".includes(character) || readingAt(state, state.pos) !== Reading.literal) return false;
    if (!silent) state.pending += character;
    state.pos++;
    return true;
  });
  parser.inline.State = class extends parser.inline.State {
    override scanDelims(start: number, canSplitWord: boolean): ReturnType<StateInline["scanDelims"]> {
      const scanned = super.scanDelims(start, canSplitWord);
      const reading = readingAt(this, start);
      if (reading === Reading.commonMark) return scanned;
      return { ...scanned, can_open: reading === Reading.opens, can_close: reading === Reading.closes };
    }
  };
};

const make = (): MarkdownIt => {
  // Reference definitions stay text: unused ones would vanish, and used ones would change blocks already sent.
  const parser = markdownIt({ linkify: true }).disable("reference");
  // The inline rule remains, and keeps the underscores of a bare URL from being read as emphasis.
  parser.core.ruler.disable("linkify");
  parser.linkify.add("ftp:", null);
  parser.validateLink = () => true;
  parser.normalizeLink = (url) => url;
  parser.normalizeLinkText = (text) => text;

  followReadings(parser);

  const [table] = parser.block.ruler.getRules("");
  parser.block.ruler.before("table", "too_deep", tooDeep);
  parser.block.ruler.before("table", "whole_table", (state, start, end) => {
    const firstToken = state.tokens.length;
    if (!table?.(state, start, end, false)) return false;
    keepSurplusCells(state, firstToken);
    return true;
  });
  return parser;
};

let shared: MarkdownIt | undefined;

const parser = (): MarkdownIt => {
  shared ??= make();
  return shared;
};

export const tokenize = (text: string): ReadonlyArray<Token> => parser().parse(text, {});

/** The block structure alone, which is much cheaper. Lines must end in `\n`. */
export const tokenizeBlocks = (text: string): ReadonlyArray<Token> => {
  const tokens: Array<Token> = [];
  parser().block.parse(text, parser(), {}, tokens);
  return tokens;
};
