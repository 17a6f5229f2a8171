import * as Data from "effect/Data";

/** The request is malformed. Nothing was changed. */
export class InvalidRequest extends Data.TaggedError("InvalidRequest")<{ readonly message: string }> {}

/** The request is well formed, but the record or the gateway is in a state that does not allow it. */
export class InvalidState extends Data.TaggedError("InvalidState")<{ readonly message: string }> {}

/** The request needs a gateway that runs in this process. */
export class NotRunning extends Data.TaggedError("NotRunning")<{ readonly message: string }> {}

/** The request affects the whole gateway, and the caller is limited to some accounts. */
export class Forbidden extends Data.TaggedError("Forbidden")<{ readonly message: string }> {}
