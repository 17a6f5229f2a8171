import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type { AuditEntry } from "../../domain/admin/AuditEntry.js";
import { EventLog } from "../ports/store/EventLog.js";
import { Caller } from "./Caller.js";
import { Events } from "./Events.js";

/** Adds a change that the `Caller` has made to the event log. The change stands even if this cannot be written. */
export const audit = Effect.fnUntraced(function* (
  operation: string,
  subject: Pick<AuditEntry, "account" | "target">,
): Effect.fn.Return<void, never, EventLog | Events> {
  const { id, name } = yield* Caller;
  const data = { at: yield* Clock.currentTimeMillis, operation, by: { id, name }, ...subject };
  yield* Effect.catchAll((yield* EventLog).append([{ type: "audit", data }]), ({ message }) =>
    Effect.annotateLogs(Effect.logWarning(`A change could not be added to the audit log: ${message}`), data),
  );
  (yield* Events).signalLog();
});
