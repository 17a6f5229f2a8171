// Builds the Markdown that agents read from a platform's rich text. People's words are never escaped, so that a path
// or a sum reaches the agent as it was typed.

import { fenceFor } from "../domain/markdown/commonMark.js";
import { marked } from "../domain/markdown/markup.js";

type Maybe = string | null | undefined | false;

/** Joins the pieces that are present. */
export const join = (separator: string, pieces: ReadonlyArray<Maybe>): string => pieces.filter(Boolean).join(separator);

export const lines = (...pieces: ReadonlyArray<Maybe>): string => join("\n", pieces);

export const paragraphs = (...pieces: ReadonlyArray<Maybe>): string => join("\n\n", pieces);

export const bold = (text: string): string => marked(text, "**");
export const italic = (text: string): string => marked(text, "*");
export const strike = (text: string): string => marked(text, "~~");

export const code = (text: string): string => {
  const fence = fenceFor(text, 1);
  const space = fence.length > 1 ? " " : "";
  return text && fence + space + text + space + fence;
};

export const codeBlock = (text: string, language?: string): string => {
  const fence = fenceFor(text, 3);
  return text && `${fence}${language ?? ""}\n${text.replace(/\n$/, "")}\n${fence}`;
};

/** A label that only repeats the address, as when a client links a bare domain, is left as it was typed. */
export const link = (label: Maybe, url: Maybe): string => {
  if (!label || !url) return label || url || "";
  const repeats = [url, url.replace(/^(https?:\/\/|mailto:|tel:)/, "")].some(
    (it) => it === label || it === `${label}/`,
  );
  return repeats ? label : `[${label}](${url})`;
};

export const heading = (text: string, level = 1): string =>
  text && `${"#".repeat(Math.min(Math.max(level, 1), 6))} ${text}`;

export const quote = (text: string): string => text && `> ${text.trimEnd().replaceAll("\n", "\n> ")}`;

/** Without a number, it is a bullet. */
export const listItem = (text: string, number?: number): string => {
  const marker = number === undefined ? "- " : `${number}. `;
  return marker + text.replace(/\n(?=[^\n])/g, `\n${" ".repeat(marker.length)}`);
};

export const task = (text: string, done: boolean): string => listItem(`[${done ? "x" : " "}] ${text}`);

/** The first row is the header. */
export const table = (rows: ReadonlyArray<ReadonlyArray<string>>): string => {
  const [first, ...rest] = rows;
  if (first === undefined) return "";
  const width = rows.reduce((widest, row) => Math.max(widest, row.length), 0);
  const header = Array.from({ length: width }, (_, column) => first[column] ?? "");
  const cell = (text: string): string => text.trim().replaceAll("\n", " ").replaceAll("|", "\\|");
  return [header, header.map(() => "---"), ...rest].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");
};

/** One line for something that is not text: `[Sticker: 👍]`. */
export const describe = (kind: string, ...details: ReadonlyArray<Maybe>): string =>
  `[${join(": ", [kind, join(", ", details)])}]`;

export const location = (place: {
  readonly name?: Maybe;
  readonly address?: Maybe;
  readonly latitude?: number | string | null;
  readonly longitude?: number | string | null;
  readonly url?: Maybe;
}): string =>
  describe("Location", place.name, place.address, place.latitude?.toString(), place.longitude?.toString(), place.url);

export const poll = (question: Maybe, options: ReadonlyArray<Maybe>): string =>
  describe("Poll", join(" / ", [question, ...options]));

/** A range of a text, in UTF-16 units. `write` gets it with the ranges inside it applied, and as it was typed. */
export interface Span {
  readonly start: number;
  readonly length: number;
  readonly write: (inner: string, typed: string) => string;
}

/** For a span that must have lines to itself, such as a code block. */
export const onOwnLines = (text: string, { start, length, write }: Span): Span => ({
  start,
  length,
  write: (inner, typed) => {
    const before = start > 0 && text[start - 1] !== "\n" ? "\n" : "";
    const after = (text[start + length] ?? "\n") !== "\n" || typed.endsWith("\n") ? "\n" : "";
    return before + write(inner, typed) + after;
  },
});

const MAX_NESTING = 16;

/** For platforms that send styles and links as ranges. A span that overlaps the end of another is cut there. */
export const withSpans = (text: string, spans: ReadonlyArray<Span>): string => {
  const sorted = spans.toSorted((a, b) => a.start - b.start || b.length - a.length);
  let next = 0;
  const read = (from: number, to: number, depth: number): string => {
    let written = "";
    let at = from;
    for (let span = sorted[next]; span && span.start < to; span = sorted[next]) {
      next++;
      if (span.start < at || span.length <= 0 || depth === MAX_NESTING) continue;
      const end = Math.min(span.start + span.length, to);
      written += text.slice(at, span.start) + span.write(read(span.start, end, depth + 1), text.slice(span.start, end));
      at = end;
    }
    return written + text.slice(at, to);
  };
  return read(0, text.length, 0);
};

const MAX_CARD_DEPTH = 32;

/** The texts under these field names anywhere in a card's JSON, in order, for cards whose layout carries no meaning. */
export const textsIn = (card: unknown, fields: ReadonlyArray<string>, depth = 0): string => {
  if (typeof card !== "object" || card === null || depth > MAX_CARD_DEPTH) return "";
  const texts = Object.entries(card).map(([field, value]) =>
    typeof value === "string" ? fields.includes(field) && value.trim() : textsIn(value, fields, depth + 1),
  );
  return join("\n", texts);
};
