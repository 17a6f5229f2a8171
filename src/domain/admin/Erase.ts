import * as Schema from "effect/Schema";
import { Flag, Id, Text } from "../settings/Setting.js";

const { optional, Number: Count } = Schema;

/** It takes `sender` or `all`, so that a sender left out by mistake erases nothing. */
export const Erase = Schema.Struct({
  account: Text,
  sender: optional(Id).annotations({ description: "The person's id on the platform" }),
  all: optional(Flag).annotations({ description: "Erase everything of the account" }),
});
export type Erase = typeof Erase.Type;

/** How many of each were removed. */
export const ErasedCounts = Schema.Struct({
  events: Count,
  intents: Count,
  attachments: Count,
  /** Turns, each with its question and its answer. */
  transcripts: Count,
  /** Of the sender's words, in other people's messages. */
  quotes: Count,
  /** Pairings, hand-offs, questions, forms, web chat entries, callbacks and what channels remember. */
  values: Count,
  logEntries: Count,
});
export type ErasedCounts = typeof ErasedCounts.Type;

export const Erased = Schema.Struct({
  removed: ErasedCounts,
  /** What is still stored, and why. */
  kept: Schema.Array(Schema.String),
}).annotations({ identifier: "Erased" });
export type Erased = typeof Erased.Type;
