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

/** Stored with the turn, so that a crash leaves no draft that nobody knows of. */
export const LiveMessageState = Schema.Struct({
  mode: Schema.Literal("partial", "block", "progress", "native"),
  phase: LivePhase,
  drafts: Schema.Array(Draft),
  /** A creation that has begun and has no receipt. */
  creating: Schema.optional(Schema.Struct({ index: Schema.Number, at: Schema.Number, stream: Schema.Boolean })),
  /** Creations so far, so that each has its own key. */
  created: Schema.Number,
  visibleSince: Schema.optional(Schema.Number),
  canFinalizeInPlace: Schema.Boolean,
});
export type LiveMessageState = typeof LiveMessageState.Type;
