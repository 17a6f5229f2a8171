import * as Data from "effect/Data";
import * as Effect from "effect/Effect";

/** A read or write failed. Unless it is about one record, the store is down and a retry may succeed. */
export class StoreError extends Data.TaggedError("StoreError")<{ readonly message: string }> {}

/** An outage in which smaller writes, and deletions, may still succeed. */
export class StoreFull extends StoreError {}

/** The write holds a value that is not valid, so none of it was applied. The store is healthy: a retry cannot help. */
export class UnstorableRecord extends StoreError {}

/** The record that was asked for cannot be decoded. The store is healthy: a retry cannot help. */
export class UnreadableRecord extends StoreError {}

/** True if the same read or write may succeed later. */
export const isStoreOutage = (error: unknown): boolean =>
  error instanceof StoreError && !(error instanceof UnstorableRecord || error instanceof UnreadableRecord);

/** For work that one unreadable row must not stop. Reading the row has quarantined it, so it counts as missing. */
export const skipUnreadable = <A, E, R>(read: Effect.Effect<A, E, R>): Effect.Effect<A | undefined, E, R> =>
  Effect.catchIf(
    read,
    (error) => error instanceof UnreadableRecord,
    () => Effect.succeed(undefined),
  );

/** A condition did not hold, so none of the write was applied. `change` names the kind of change that was refused. */
export class Conflict extends Data.TaggedError("Conflict")<{ readonly change: string }> {}
