// Shortening and escaping text.

/** The first `length` UTF-16 units, or one fewer if that would cut a character in two. */
export const truncate = (text: string, length: number): string => text.slice(0, length).replace(/[\uD800-\uDBFF]$/, "");

/** At most `maxLength` UTF-16 units, which end in an ellipsis if anything was cut off. */
export const clip = (text: string, maxLength: number): string =>
  text.length <= maxLength ? text : `${truncate(text, maxLength - 1)}…`;

/** A pattern that matches exactly this text, with or without the `u` flag. */
export const escapeRegExp = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

/** Finds any of these texts as a whole word, in any script. `flags` must include `u`. */
export const wholeWordPattern = (words: ReadonlyArray<string>, flags: string): RegExp =>
  new RegExp(`(?<![\\p{L}\\p{N}])(?:${words.map(escapeRegExp).join("|")})(?![\\p{L}\\p{N}])`, flags);

/** Markdown that Waybill's own parser reads as this text. For a platform's parser, use the SDK's `escapeMarkdown`. */
export const escapePunctuation = (text: string): string => text.replace(/[!-/:-@[-`{-~]/g, "\\$&");
