import { escapeRegExp } from "../domain/Text.js";

/** An `@` before a name, unless it is in an e-mail address or starts a segment of a URL's path. */
const AT_NAME = /@(?=[^\s\u200b])(?<![a-z\d]@)(?<!(?::\/|\.[a-z]{2,24}(?::\d{1,5})?)\/(?:\S{0,200}\/)?@)/gi;

/** For platforms that find `@name` in raw text and have no escape for it: a zero-width space keeps it from notifying. */
export const breakAtNames = (text: string): string => text.replace(AT_NAME, "@\u200b");

/** Whether the text has `@name` as a word, and the text without it. */
export const findAtName = (text: string, name: string): { readonly mentioned: boolean; readonly rest: string } => {
  const rest = text.replace(
    new RegExp(`(?<![\\p{L}\\p{N}_/])@${escapeRegExp(name)}(?![\\p{L}\\p{N}_-])[,:]? ?`, "giu"),
    "",
  );
  return { mentioned: rest !== text, rest: rest.trim() };
};
