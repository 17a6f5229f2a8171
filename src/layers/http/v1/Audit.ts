import * as Predicate from "effect/Predicate";
import type { AuditEntry } from "../../../domain/admin/AuditEntry.js";
import { OPERATIONS, type OperationName } from "./Operations.js";

/** A send is left out: its intent says who made it, and a second commit would slow it. */
export const isAudited = (name: OperationName): boolean =>
  OPERATIONS[name].endpoint.method !== "GET" && OPERATIONS[name].permission !== "send";

const textIn = (fields: unknown, name: string): string | undefined =>
  Predicate.hasProperty(fields, name) && Predicate.isString(fields[name]) ? fields[name] : undefined;

export const subjectOfChange = (
  operation: OperationName,
  input: unknown,
  output: unknown,
): Pick<AuditEntry, "account" | "target"> => {
  const target = textIn(output, "id") ?? textIn(input, "id") ?? textIn(output, "sender") ?? textIn(input, "who");
  const isAccount = OPERATIONS[operation].endpoint.path.includes("/accounts/:id");
  const account = isAccount ? target : (textIn(output, "account") ?? textIn(input, "account"));
  return { account, target };
};
