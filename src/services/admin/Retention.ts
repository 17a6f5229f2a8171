import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { type PruneServices, pruneFinished, pruneReceipts } from "../../layers/storage/queries/Prune.js";

/** One pass. What a failed one leaves is taken by the next. */
export const applyRetention = (retentionMs: number): Effect.Effect<void, never, PruneServices> =>
  Effect.gen(function* () {
    const { more: _, ...removed } = yield* pruneFinished(retentionMs);
    if (removed.intents > 0) yield* pruneReceipts((yield* Clock.currentTimeMillis) - retentionMs + 1);
    if (Object.values(removed).some(Boolean)) yield* Effect.annotateLogs(Effect.logDebug("Retention ran"), removed);
  }).pipe(Effect.catchAll(({ message }) => Effect.logWarning(`Retention could not run: ${message}`)));
