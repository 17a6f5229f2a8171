import * as Data from "effect/Data";

/** The store could not be read or written. Whatever needed it is refused. */
export class StoreError extends Data.TaggedError("StoreError")<{ readonly message: string }> {}

/** A guard did not hold, so none of the write was applied. `change` names the kind of change that was refused. */
export class Conflict extends Data.TaggedError("Conflict")<{ readonly change: string }> {}
