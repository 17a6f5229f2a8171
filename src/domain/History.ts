import * as Schema from "effect/Schema";

/** A record's own story, stored with it so that telling it costs no commit. */
export const HistoryEntry = Schema.Struct({
  at: Schema.Number,
  event: Schema.String,
  part: Schema.optional(Schema.Number),
  detail: Schema.optional(Schema.String),
  /** When the wait that this entry began is over. */
  until: Schema.optional(Schema.Number),
});
export type HistoryEntry = typeof HistoryEntry.Type;

export const History = Schema.Array(HistoryEntry);
export type History = typeof History.Type;

const KEPT_FIRST = 10;
const KEPT_LAST = 40;

/** Adds an entry. A long trail loses its middle, and says so. */
export const extendHistory = (trail: History, entry: HistoryEntry): History => {
  if (trail.length <= KEPT_FIRST + KEPT_LAST) return [...trail, entry];
  const gap = { at: trail[KEPT_FIRST]?.at ?? entry.at, event: "omitted" };
  return [...trail.slice(0, KEPT_FIRST), gap, ...trail.slice(1 - KEPT_LAST), entry];
};

/** The span that a record's later work continues, across restarts. */
export const TraceParent = Schema.Struct({ traceId: Schema.String, spanId: Schema.String });
export type TraceParent = typeof TraceParent.Type;
