import * as Data from "effect/Data";

/** A state machine refused an event in its present state. */
export class IllegalTransition extends Data.TaggedError("IllegalTransition")<{ readonly message: string }> {}
