// What ties an intent to its caller's records and to other intents.

import * as Schema from "effect/Schema";
import { MAX_FALLBACKS } from "../Limits.js";

const { optional } = Schema;

const MAX_METADATA_BYTES = 4096;

const metadataProblem = (metadata: object): string | undefined => {
  try {
    const tooLarge = Buffer.byteLength(JSON.stringify(metadata)) > MAX_METADATA_BYTES;
    return tooLarge ? `is larger than ${MAX_METADATA_BYTES} bytes as JSON` : undefined;
  } catch {
    return "expected JSON values";
  }
};

export const Metadata = Schema.Record({ key: Schema.String, value: Schema.Unknown });
export type Metadata = typeof Metadata.Type;

/** Metadata as a request may have it. It is copied into every event about its send, so it is kept small. */
export const GivenMetadata = Metadata.pipe(
  Schema.filter(metadataProblem, {
    jsonSchema: {},
    description: "Your own data, up to 4 KiB. It comes back in callbacks, events and lists, and is never sent",
  }),
);

/** The `fallback` of a request or a config, given the schema of one destination. */
export const fallbackOf = <A, I>(destination: Schema.Schema<A, I>): Schema.Schema<ReadonlyArray<A>, ReadonlyArray<I>> =>
  Schema.Array(destination).pipe(
    Schema.maxItems(MAX_FALLBACKS, {
      message: () => `has more than ${MAX_FALLBACKS} destinations`,
      description: "Where to send it, in order, if the destination before does not get it",
    }),
  );

/** Earlier intents whose messages this one needs. They may be unsent yet, so they are looked up when it is next in line. */
export const Follows = Schema.Struct({
  /** The intent whose message it quotes. */
  quotes: optional(Schema.String),
  /** The intent whose message it changes. */
  revises: optional(Schema.String),
  /** Left out, it is an update: an edit where that is possible, and otherwise a new message. */
  only: optional(Schema.Literal("edit", "delete")),
  /** They have been looked up, and the units say what to do. */
  bound: optional(Schema.Boolean),
});
export type Follows = typeof Follows.Type;

export const ChainStep = Schema.Struct({
  /** The id of the intent that sends to this destination. */
  id: Schema.String,
  account: Schema.String,
  to: Schema.String,
  threadId: optional(Schema.String),
  /** It starts if the step before is still unsent after this long. */
  afterMs: optional(Schema.Number),
});
export type ChainStep = typeof ChainStep.Type;

/**
 * A send with fallbacks is a head and its steps. The head has the caller's id and the outcome, and sends nothing itself.
 * Each step is an ordinary intent for one destination.
 */
export const Chain = Schema.Struct({
  steps: Schema.Array(ChainStep),
  /** How many steps have been started. */
  started: Schema.Number,
  /** When the next step starts, unless one is sent first. */
  dueAt: optional(Schema.Number),
  /** The first step's schedule, until that time has come. */
  sendAt: optional(Schema.Number),
  /** Why no further step may start. */
  closed: optional(Schema.String),
  /** The id of the step that was sent. */
  deliveredBy: optional(Schema.String),
});
export type Chain = typeof Chain.Type;

export const StepOfChain = Schema.Struct({
  /** The head's id. */
  of: Schema.String,
  /** It goes to the destination that the head shows. */
  primary: optional(Schema.Boolean),
  /** It has not been started, and is in no queue. */
  standby: optional(Schema.Boolean),
  /** How long it may take once it is started. */
  lifeMs: Schema.Number,
  /** Its own expiry. Until its first part is sent, it expires when the next step is due, if that is sooner. */
  expiresAt: optional(Schema.Number),
});
export type StepOfChain = typeof StepOfChain.Type;
