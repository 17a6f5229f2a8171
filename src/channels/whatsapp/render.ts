// WhatsApp's markup has no escape. A literal marker becomes a look-alike character, but only where it would add a
// style.
import { type Dialect, type MarkdownDocument, type MessageRenderAdapter, toMarkup } from "../../sdk/index.js";

const LOOK_ALIKES: Readonly<Record<string, string>> = { "*": "∗", _: "＿", "~": "∼", "`": "ˋ" };
const lookAlike = (marker: string): string => LOOK_ALIKES[marker] ?? marker;

const isWord = (char = " "): boolean => /[\p{L}\p{N}]/u.test(char);
const isSpace = (char = " "): boolean => /\s/.test(char);

// Whether a marker has a partner is known only in the finished line, so literal markers are tagged with a NUL until
// then.
const tagMarkers = (text: string): string =>
  text
    .replaceAll("\0", "")
    .replace(/(?:https?:\/\/|\bwww\.)\S+|[*_~`]/g, (match) => (match.length > 1 ? match : `\0${match}`));

const styled = (marker: string): ((content: string) => string) => {
  const endsItEarly = new RegExp(`(?<!\\s)\\0[${marker}](?![\\p{L}\\p{N}])`, "gu");
  return (content) => marker + content.replace(endsItEarly, lookAlike(marker)) + marker;
};

/** A style runs from a marker that starts a word to one that ends a word on its line. Three backticks need neither. */
const neutralizeMarkers = (tagged: string): string => {
  const pieces = tagged.match(/\0?[^\0]/gu) ?? [];
  const chars = pieces.map((piece) => piece.replace("\0", ""));
  const fenceAt = (at: number): boolean => [0, 1, 2].every((step) => chars[at + step] === "`");
  const lastFence = chars.findLastIndex((_, at) => fenceAt(at));
  const lastCloser = new Map<string, number>();
  for (let at = chars.length - 1; at >= 0; at--) {
    const [before, char = "", after] = [chars[at - 1], chars[at], chars[at + 1]];
    if (char === "\n") lastCloser.clear();
    if (!(char in LOOK_ALIKES)) continue;
    const opens = !isWord(before) && !isSpace(after) && (lastCloser.get(char) ?? 0) > at + 1;
    const opensBlock = at < lastFence && [at - 2, at - 1, at].some(fenceAt);
    if (pieces[at] !== char && (opens || opensBlock)) chars[at] = lookAlike(char);
    else if (!isSpace(before) && !isWord(after) && !lastCloser.has(char)) lastCloser.set(char, at);
  }
  return chars.join("");
};

const dialect: Dialect = {
  escape: tagMarkers,
  bold: styled("*"),
  italic: styled("_"),
  strike: styled("~"),
  code: (code) => `\`${code.replaceAll("\0", "").replace(/`/g, lookAlike)}\``,
  codeBlock: (code) => `\`\`\`\n${code.replaceAll("\0", "").replace(/`(?=``)/g, lookAlike)}\n\`\`\``,
};

/** In a group, a mention is written as `@` and the digits of the person's id. */
export const mentionedDigits = (id: string): string | undefined =>
  /^\+?(\d{5,20})(?:@lid|@s\.whatsapp\.net)?$/.exec(id)?.[1];

const withMentions: Dialect = { ...dialect, mention: (id) => mentionedDigits(id)?.replace(/^/, "@") };

export const toWhatsAppText = (document: MarkdownDocument, inGroup = false): string =>
  neutralizeMarkers(toMarkup(document, inGroup ? withMentions : dialect));

export const render: MessageRenderAdapter = {
  format: (document, { target }) => ({ text: toWhatsAppText(document, target.kind !== "direct") }),
};
