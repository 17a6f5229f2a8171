import { escapeRegExp } from "../domain/Text.js";

/**
 * For platforms that find `@name` in raw text and have no escape for it: a zero-width space after the sign keeps it
 * from notifying anyone. E-mail addresses and URL paths are left whole.
 */
export const breakAtNames = (text: string): string => text.replace(/(?<![A-Za-z0-9/])@(?=[^\s\u200b])/g, "@\u200b");

/** Whether the text has `@name` as a word, and the text without it. */
export const findAtName = (text: string, name: string): { readonly mentioned: boolean; readonly rest: string } => {
  const rest = text.replace(
    new RegExp(`(?<![\\p{L}\\p{N}_/])@${escapeRegExp(name)}(?![\\p{L}\\p{N}_-])[,:]? ?`, "giu"),
    "",
  );
  return { mentioned: rest !== text, rest: rest.trim() };
};
