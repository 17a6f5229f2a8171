import * as Schema from "effect/Schema";
import { PartReceipt } from "../message/Receipt.js";

const LivePhase = Schema.Literal("idle", "previewing", "finalizing", "finalized", "cancelled");
export type LivePhase = typeof LivePhase.Type;

/** A message on the platform that shows an unfinished answer. */
export const Draft = Schema.Struct({
  receipt: PartReceipt,
  /** It is the platform's own stream, not a message that is edited. */
  stream: Schema.optional(Schema.Boolean),
  /** It is no longer updated, and waits to be removed. */
  retired: Schema.optional(Schema.Boolean),
});
export type Draft = typeof Draft.Type;

/** Stored with the turn, so that its drafts can be found and removed after a crash. */
export const LiveMessageState = Schema.Struct({
  mode: Schema.Literal("partial", "block", "progress", "native"),
  phase: LivePhase,
  drafts: Schema.Array(Draft),
  /** A request to create a draft has left, and has no receipt yet. */
  creating: Schema.optional(Schema.Struct({ index: Schema.Number, at: Schema.Number, stream: Schema.Boolean })),
  /** How many drafts were created, so that each gets its own idempotency key. */
  created: Schema.Number,
  /** When each draft was made that may be in the chat and cannot be removed, because its id is not known. */
  strays: Schema.optional(Schema.Array(Schema.Number)),
  visibleSince: Schema.optional(Schema.Number),
  canFinalizeInPlace: Schema.Boolean,
});
export type LiveMessageState = typeof LiveMessageState.Type;
