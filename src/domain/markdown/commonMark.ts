import type { Inline, MarkdownDocument } from "./Document.js";
import { type Dialect, toMarkup } from "./markup.js";

export interface CommonMarkOptions {
  /** `false` puts tables in a code block. */
  readonly tables?: boolean;
  /** `false` makes headings bold lines. */
  readonly headings?: boolean;
  /**
   * Changes text before it is escaped, for example to break mentions. Code does not pass through it, and an
   * address that it would change becomes the label of a link to itself.
   */
  readonly text?: (text: string) => string;
  /** What a line break inside a paragraph becomes, where a bare newline would be folded into a space. */
  readonly lineBreak?: string;
  /** Writes a link from its escaped label and its encoded address, where `[label](url)` will not do. */
  readonly link?: (label: string, url: string) => string;
  readonly mention?: Dialect["mention"];
}

/** One underscore inside a word is never emphasis, and an ampersand matters only where it starts an entity. */
const SPECIAL = /[\\`*~[\]<|]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=#?\w{1,32};)/gu;
const BARE_URL = /(https?:\/\/[^\s\p{Cc}<>]*[^\s\p{Cc}<>.,;:!?'")\]*_~`|\\])/iu;
/** After a bare URL, anything else might be taken for more of it. */
const ENDS_URL = /^[.,;:!?'")]{0,8}(?:\s|$)/;
const NO_BREAK_SPACE = "\u00a0";

/** With a backslash after it, this would look like the start of a Windows path, in which nothing is an escape. */
const LIKE_PATH = /(?<=(?<![\p{L}\p{N}])[A-Za-z]):(?=\\[^\\])|(?:%|(?<![\p{L}\p{N}])\.)(?=\\_)/gu;

const escapeSpecial = (text: string): string => {
  const escaped = text.replace(SPECIAL, "\\$&");
  return escaped === text ? text : escaped.replace(LIKE_PATH, "\\$&");
};

/** Indentation would be dropped or would start a code block, and these first characters would start other blocks. */
const guardLineStarts = (content: string): string =>
  content
    .replace(/^[ \t]+(?=\S)/gm, (indent) => NO_BREAK_SPACE.repeat(indent.replaceAll("\t", "    ").length))
    .replace(/^(?:[#>+=-]|:(?=-))/gm, "\\$&")
    .replace(/^(\d{1,9})([.)])(?=\s|$)/gm, "$1\\$2");

/** A run of backticks that is longer than any in the code. */
export const fenceFor = (code: string, shortest: number): string =>
  "`".repeat((code.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length + 1), shortest));

const codeSpan = (code: string): string => {
  const fence = fenceFor(code, 1);
  const padded = /^`|`$/.test(code) || (code.startsWith(" ") && code.endsWith(" ") && /\S/.test(code));
  return padded ? `${fence} ${code} ${fence}` : fence + code + fence;
};

const codeBlock = (code: string, language = ""): string => {
  const fence = fenceFor(code, 3);
  return `${fence}${language}\n${code}\n${fence}`;
};

const oneLine = (content: string): string => content.replace(/[\r\n]/g, " ");

const tableRow = (cells: ReadonlyArray<string>): string =>
  `| ${cells.map((cell) => oneLine(cell).replace(/(?<!\\)\|/g, "\\|")).join(" | ")} |`;

const table: Dialect["table"] = (header, rows) => [header, header.map(() => "---"), ...rows].map(tableRow).join("\n");

const heading: Dialect["heading"] = (content, level) => `${"#".repeat(level)} ${oneLine(content).replace(/#$/, "\\#")}`;

const encodeAddress = (url: string): string =>
  url.replaceAll("(", "%28").replaceAll(")", "%29").replaceAll("\\", "%5C");

const dialectOf = ({
  tables,
  headings,
  text: hook,
  lineBreak,
  mention,
  link: writeLink,
}: CommonMarkOptions): Dialect => {
  const link = (label: string, url: string): string =>
    writeLink?.(label, encodeAddress(url)) ?? `[${label}](${encodeAddress(url)})`;

  const escapeWords = (text: string): string => escapeSpecial(hook?.(text) ?? text);

  const isChanged = (url: string | undefined): boolean => url !== undefined && (hook?.(url) ?? url) !== url;

  // A backslash would break a URL, so one that needs escaping goes in angle brackets instead.
  const address = (url: string, after: string, target = url): string => {
    if (isChanged(url)) return link(escapeWords(url), target);
    const endsEntity = after.startsWith(";") && url.includes("&");
    return escapeWords(url) === url && ENDS_URL.test(after) && !endsEntity ? url : `<${url}>`;
  };

  const escapeText = (text: string, next?: Inline): string => {
    const pieces = text.split(BARE_URL);
    return pieces
      .map((piece, index) => {
        const after = pieces[index + 1];
        if (index % 2 === 1) return address(piece, after ?? "");
        // Before a link, an exclamation mark would make it an image.
        const beforeLink = after === undefined ? next?.type === "link" : isChanged(after);
        return beforeLink ? escapeWords(piece).replace(/!$/, "\\!") : escapeWords(piece);
      })
      .join("");
  };

  return {
    escape: escapeText,
    mention,
    bold: "**",
    italic: "*",
    strike: "~~",
    code: codeSpan,
    codeBlock,
    link,
    bareLink: (text, url, next) => address(text, next === undefined ? "" : next.type === "text" ? next.text : "*", url),
    paragraph: (content) => guardLineStarts(content).replace(/\r\n?|\n/g, lineBreak ?? "\n"),
    heading: headings === false ? undefined : heading,
    table: tables === false ? undefined : table,
    bullet: "-",
    rule: "___",
    nestsByIndent: true,
  };
};

/** Markdown written afresh from the tree, so that whatever was text stays text. */
export const toCommonMark = (document: MarkdownDocument, options: CommonMarkOptions = {}): string =>
  toMarkup(document, dialectOf(options));
