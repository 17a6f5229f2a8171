import type * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type { EventLog } from "../../../services/ports/store/EventLog.js";
import { audit } from "../../../services/runtime/Audit.js";
import type { Events } from "../../../services/runtime/Events.js";
import { OPERATIONS, type OperationName } from "./Operations.js";

/** A send is left out: its intent says who made it, and a second commit would slow it. */
export const isAudited = (name: OperationName): boolean =>
  OPERATIONS[name].endpoint.method !== "GET" && OPERATIONS[name].permission !== "send";

const textIn = (fields: unknown, name: string): string | undefined =>
  Predicate.hasProperty(fields, name) && Predicate.isString(fields[name]) ? fields[name] : undefined;

export const recordChange = (
  operation: OperationName,
  input: unknown,
  output: unknown,
): Effect.Effect<void, never, EventLog | Events> => {
  const target = textIn(output, "id") ?? textIn(input, "id") ?? textIn(output, "sender") ?? textIn(input, "who");
  const isAccount = OPERATIONS[operation].endpoint.path.includes("/accounts/:id");
  const account = isAccount ? target : (textIn(output, "account") ?? textIn(input, "account"));
  return audit(operation, { account, target });
};
