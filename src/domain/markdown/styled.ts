import type { MarkdownDocument } from "./Document.js";
import { type Dialect, toMarkup } from "./markup.js";

/** Offsets and lengths are in UTF-16 units. */
export interface StyledSpan {
  readonly style: "bold" | "italic" | "strike" | "code" | "pre" | "link" | "quote";
  readonly offset: number;
  readonly length: number;
  readonly url?: string;
  readonly language?: string;
}

export interface MentionSpan extends Pick<StyledSpan, "offset" | "length"> {
  /** The sender id to notify. */
  readonly userId: string;
}

export interface StyledText {
  readonly text: string;
  /** In order of offset, outer before inner. */
  readonly spans: ReadonlyArray<StyledSpan>;
  /** In order of offset. Left out if there are none. */
  readonly mentions?: ReadonlyArray<MentionSpan>;
}

type Style = Omit<StyledSpan, "offset" | "length"> | { readonly style: "mention"; readonly userId: string };

// Offsets are known only after the text is laid out, so spans pass through the walker as tags: NUL and an index opens
// one, NUL and a slash closes it, and a literal NUL is doubled.
const TAG = /\0(\0|\/|\d+;)/;

const escapeTags = (text: string): string => text.replaceAll("\0", "\0\0");

const taggingDialect = (styles: Array<Style>): Dialect => {
  const span = (style: Style, content: string): string => `\0${styles.push(style) - 1};${content}\0/`;
  return {
    escape: escapeTags,
    bold: (content) => span({ style: "bold" }, content),
    italic: (content) => span({ style: "italic" }, content),
    strike: (content) => span({ style: "strike" }, content),
    code: (code) => span({ style: "code" }, escapeTags(code)),
    codeBlock: (code, language) => span({ style: "pre", ...(language && { language }) }, escapeTags(code)),
    link: (label, url) => span({ style: "link", url }, label),
    mention: (userId, text) => span({ style: "mention", userId }, escapeTags(text)),
    quote: (content) => span({ style: "quote" }, content),
  };
};

/**
 * Text with separate style spans. A bare URL gets no span, and a nested quote merges with the outer one. Styles in
 * `spelledOut`, which the platform lacks, are written as in plain text.
 */
export const toStyledText = (
  document: MarkdownDocument,
  spelledOut: ReadonlyArray<"link" | "quote"> = [],
): StyledText => {
  const styles: Array<Style> = [];
  const lacking = Object.fromEntries(spelledOut.map((style) => [style, undefined]));
  const dialect = Object.assign(taggingDialect(styles), lacking);
  const pieces = toMarkup(document, dialect).split(TAG);
  const spans: Array<Style & { offset: number; length: number }> = [];
  const open: typeof spans = [];
  let text = "";
  for (const [index, piece] of pieces.entries()) {
    if (index % 2 === 0 || piece === "\0") text += piece;
    else if (piece === "/") {
      const span = open.pop();
      if (span) span.length = text.length - span.offset;
    } else {
      const span = Object.assign({}, styles[Number.parseInt(piece, 10)] as Style, { offset: text.length, length: 0 });
      if (!open.some((outer) => outer.style === span.style)) spans.push(span);
      open.push(span);
    }
  }
  const styled = { text, spans: spans.filter((span) => span.style !== "mention").filter(({ length }) => length > 0) };
  const mentions = spans
    .filter((span) => span.style === "mention")
    .map(({ userId, offset, length }) => ({ userId, offset, length }));
  return mentions.length === 0 ? styled : { ...styled, mentions };
};
