// A tool call in words, for the person who approves it.
import * as Predicate from "effect/Predicate";
import { notice, type Wording } from "../../../domain/settings/Notices.js";

/** Characters that do not show, or that reorder the text around them, could hide what is being approved. */
const visible = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Zl}\p{Zp}\u200B\u200E\u200F\u202A-\u202E\u2060-\u2069\uFEFF\u{E0000}-\u{E007F}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );

/** One line for each argument. Values are JSON, so none can pass for another line. */
const describeArguments = (input: unknown): ReadonlyArray<string> => {
  if (input === undefined || input === null) return [];
  const lines = Predicate.isRecord(input)
    ? Object.entries(input).map(([key, value]) => `${key}: ${JSON.stringify(value)}`)
    : [JSON.stringify(input)];
  return lines.map(visible);
};

export const describeCall = (wording: Wording, tool: string, input: unknown): string =>
  [notice(wording, "toolApproval", { tool: visible(tool) }), ...describeArguments(input)].join("\n");
