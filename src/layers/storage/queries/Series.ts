// Throughput and delay over time, from the records themselves, so that a restart loses none of it.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { Database } from "../Database.js";
import { idAt, type Table } from "./Paging.js";

/** A record counts in the step in which it was accepted or received, whenever it ended. */
export const Point = Schema.Struct({
  at: Schema.Number,
  received: Schema.Number,
  accepted: Schema.Number,
  /** Of those accepted. */
  failed: Schema.Number,
  /** From acceptance to the last receipt. Scheduled sends are left out. */
  delayMs: Schema.optional(Schema.Struct({ p50: Schema.Number, p95: Schema.Number })),
});
export type Point = typeof Point.Type;

/** A step with more sends than this has its delays sampled. */
const SAMPLE = 200;
const IN_STEP = "id >= ? AND id < ?";

export const readPoint = Effect.fnUntraced(function* (
  at: number,
  stepMs: number,
): Effect.fn.Return<Point, StoreError, Database> {
  const { execute, gather } = yield* Database;
  const bounds = (table: Table): Array<string> => [idAt(table, at), idAt(table, at + stepMs)];
  const count = (table: Table, condition = "true"): Effect.Effect<number, StoreError> =>
    Effect.map(
      execute(`SELECT COUNT(*) AS n FROM ${table} WHERE ${condition} AND ${IN_STEP}`, bounds(table)),
      ([row]) => Number(row?.n),
    );
  const accepted = yield* count("intents");
  const sample = yield* execute(
    `SELECT updated_at - created_at AS delay FROM intents
       WHERE seq IN (SELECT seq FROM intents WHERE ${IN_STEP} AND seq % ? = 0)
         AND status = 'sent' AND state NOT LIKE '%"released"%' ORDER BY 1`,
    [...bounds("intents"), Math.ceil(accepted / SAMPLE) || 1],
  );
  const percentile = (share: number): number => Number(sample[Math.ceil(share * sample.length) - 1]?.delay);
  yield* gather;
  return {
    at,
    accepted,
    received: yield* count("inbox"),
    failed: yield* count("intents", "status = 'failed'"),
    delayMs: sample.length === 0 ? undefined : { p50: percentile(0.5), p95: percentile(0.95) },
  };
});
