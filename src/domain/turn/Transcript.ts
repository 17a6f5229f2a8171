import * as Schema from "effect/Schema";
import type { MessageActor, MessageTarget } from "../message/Message.js";

export const TranscriptEntry = Schema.Struct({
  role: Schema.Literal("user", "assistant"),
  text: Schema.String,
  /** Who spoke, in a conversation of several people. */
  name: Schema.optional(Schema.String),
  at: Schema.Number,
});
export type TranscriptEntry = typeof TranscriptEntry.Type;

/** Together with the number of turns kept, this bounds the size of a session. */
const MAX_ENTRY_LENGTH = 32_000;

const clipped = (text: string): string =>
  text.length <= MAX_ENTRY_LENGTH ? text : `${text.slice(0, MAX_ENTRY_LENGTH).replace(/[\uD800-\uDBFF]$/, "")}…`;

interface UserMessage {
  readonly text: string;
  readonly sender: MessageActor;
  readonly conversation: MessageTarget;
  readonly media?: ReadonlyArray<{ readonly kind: string; readonly name?: string }>;
}

/** Files appear by name only, because their bytes are not kept. */
export const userEntry = ({ text, sender, conversation, media = [] }: UserMessage, at: number): TranscriptEntry => {
  const files = media.map((file) => `[${file.kind}${file.name ? `: ${file.name}` : ""}]`);
  return {
    role: "user",
    text: clipped([text, ...files].filter(Boolean).join("\n")),
    name: conversation.kind === "direct" ? undefined : (sender.name ?? sender.username ?? sender.id),
    at,
  };
};

/** One entry for all that the assistant sent in a turn, or none if it was silent. */
export const assistantEntries = (texts: ReadonlyArray<string>, at: number): ReadonlyArray<TranscriptEntry> => {
  const text = texts.filter(Boolean).join("\n\n");
  return text === "" ? [] : [{ role: "assistant", text: clipped(text), at }];
};
