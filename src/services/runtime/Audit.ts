// The audit log. A change and its entry are separate commits, so a note of the change is stored ahead of both.
import { randomUUID } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { AuditEntry } from "../../domain/admin/AuditEntry.js";
import { EventLog } from "../ports/store/EventLog.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { timeKey, valueTable } from "../ports/store/ValueTable.js";
import { Caller } from "./Caller.js";
import { Events } from "./Events.js";

/** Longer than any change takes, so that one which is still running on another node is left alone. */
const INTERRUPTED_AFTER_MS = 60 * 60_000;
const MAX_LISTED = 1000;

const Unfinished = valueTable("unfinished change", AuditEntry);

type Subject = Pick<AuditEntry, "account" | "target">;

const append = (data: AuditEntry): Effect.Effect<void, StoreError, EventLog | Events> =>
  Effect.flatMap(EventLog, (log) => log.append([{ type: "audit", data }])).pipe(
    Effect.zipRight(Effect.map(Events, (events) => events.signalLog())),
  );

/**
 * Makes a change as the `Caller`, and adds it to the event log. `subjectOf` is called first without the result. The change
 * is made even if nothing can be stored, since it may be the prune that frees a full disk.
 */
export const audited = Effect.fnUntraced(function* <A, E, R>(
  operation: string,
  subjectOf: (result?: A) => Subject,
  change: Effect.Effect<A, E, R>,
): Effect.fn.Return<A, E, R | EventLog | Events | Values> {
  const [values, { id, name }, at] = [yield* Values, yield* Caller, yield* Clock.currentTimeMillis];
  const [key, entry] = [timeKey(at, randomUUID()), { at, operation, by: { id, name } }];
  const finished = Effect.ignore(Unfinished.delete(values, key));
  yield* Effect.ignore(Unfinished.set(values, key, { ...entry, ...subjectOf() }));
  const result = yield* Effect.tapError(change, () => finished);
  const data = { ...entry, at: yield* Clock.currentTimeMillis, ...subjectOf(result) };
  yield* Effect.matchEffect(append(data), {
    onSuccess: () => finished,
    onFailure: ({ message }) =>
      Effect.annotateLogs(Effect.logWarning(`A change could not be added to the audit log: ${message}`), data),
  });
  return result;
});

/** Adds the changes that were cut short to the event log. */
export const auditInterrupted = Effect.fnUntraced(function* (
  now: number,
): Effect.fn.Return<void, StoreError, EventLog | Events | Values> {
  const values = yield* Values;
  for (const { key, value } of yield* Unfinished.list(values, MAX_LISTED, {
    before: timeKey(now - INTERRUPTED_AFTER_MS, ""),
  })) {
    yield* append({ ...value, interrupted: true });
    yield* Unfinished.delete(values, key);
  }
});
