import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import { EventLog } from "../../../services/ports/store/EventLog.js";
import { Caller } from "../../../services/runtime/Caller.js";
import { Events } from "../../../services/runtime/Events.js";
import { OPERATIONS, type OperationName } from "./Operations.js";

/** A send is left out: its intent says who made it, and a second commit would slow it. */
export const isAudited = (name: OperationName): boolean =>
  OPERATIONS[name].endpoint.method !== "GET" && OPERATIONS[name].permission !== "send";

const textIn = (fields: unknown, name: string): string | undefined =>
  Predicate.hasProperty(fields, name) && Predicate.isString(fields[name]) ? fields[name] : undefined;

/** Adds a change that has been made to the event log. It stands even if this cannot be written. */
export const recordChange = Effect.fnUntraced(function* (
  operation: OperationName,
  input: unknown,
  output: unknown,
): Effect.fn.Return<void, never, EventLog | Events> {
  const { id, name } = yield* Caller;
  const target = textIn(output, "id") ?? textIn(input, "id") ?? textIn(output, "sender") ?? textIn(input, "who");
  const isAccount = OPERATIONS[operation].endpoint.path.includes("/accounts/:id");
  const account = isAccount ? target : (textIn(output, "account") ?? textIn(input, "account"));
  const data = { at: yield* Clock.currentTimeMillis, operation, by: { id, name }, account, target };
  yield* Effect.catchAll((yield* EventLog).append([{ type: "audit", data }]), ({ message }) =>
    Effect.annotateLogs(Effect.logWarning(`A change could not be added to the audit log: ${message}`), data),
  );
  (yield* Events).signalLog();
});
