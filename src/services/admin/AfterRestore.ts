// The gateway went on after its backup was made, so whatever waits in a restored store may have been done already.

import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { Page } from "../../domain/admin/Results.js";
import { transition } from "../../domain/inbox/InboxMachine.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { type DurableSendIntent, isPassive } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import { markCursorsRestored } from "../automation/ScheduleCursor.js";
import { makeIntentWriter } from "../outbound/IntentWriter.js";
import { EventLog } from "../ports/store/EventLog.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { PageRequest } from "../ports/store/Queries.js";
import { RESTORED } from "../ports/store/Restored.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { type AdminEffect, requireQueries } from "./AdminContext.js";

const PAGE = 256;
const HELD = "it waited in a backup that was restored, and may have been answered since";

/** Returns how many records `change` changed. */
const changeAll = Effect.fnUntraced(function* <A>(
  find: (page: PageRequest) => Effect.Effect<Page<A>, StoreError>,
  change: (record: A) => Effect.Effect<boolean, StoreError>,
): Effect.fn.Return<number, StoreError> {
  let changed = 0;
  let cursor: string | undefined;
  do {
    const { items, next }: Page<A> = yield* find({ order: "oldest", cursor, limit: PAGE });
    changed += (yield* Effect.filter(items, change, { concurrency: "unbounded" })).length;
    cursor = next;
  } while (cursor !== undefined);
  return changed;
});

/** Puts waiting sends in doubt, and holds waiting events. If it is interrupted, the next start does it again. */
export const afterRestore: AdminEffect<void> = Effect.gen(function* () {
  const { findIntents, findEvents } = yield* requireQueries;
  const inbox = yield* Inbox;
  const writer = yield* makeIntentWriter();
  const now = yield* Clock.currentTimeMillis;
  // Another node may be doing the same, and a record that it changed first is left to it.
  const doubt = (intent: DurableSendIntent): Effect.Effect<boolean, StoreError> => {
    if (isPassive(intent) || (intent.sendAt ?? now) > now) return Effect.succeed(false);
    const released: Array<IntentEvent> = intent.sendAt === undefined ? [] : [{ type: "released" }];
    return writer.apply(intent, [...released, { type: "restored", now }]).pipe(
      Effect.as(true),
      Effect.catchTag("Conflict", "IllegalTransition", () => Effect.succeed(false)),
    );
  };
  const hold = (record: InboxRecord): Effect.Effect<boolean, StoreError> =>
    transition(record, { type: "held", reason: HELD }, now).pipe(
      Effect.flatMap((held) => inbox.update(record, held, [])),
      Effect.as(true),
      Effect.catchTag("Conflict", "IllegalTransition", () => Effect.succeed(false)),
    );
  const log = yield* Effect.serviceOption(EventLog);
  if (Option.isSome(log)) yield* log.value.skipLostIds;
  const all = { accounts: undefined, until: now + 1 };
  const waiting = yield* changeAll((page) => findIntents({ ...all, status: "waiting" }, page), doubt);
  const due = yield* changeAll((page) => findIntents({ ...all, status: "scheduled" }, page), doubt);
  const events = yield* changeAll((page) => findEvents({ ...all, status: "waiting" }, page), hold);
  yield* markCursorsRestored(now);
  yield* (yield* Values).remove(RESTORED);
  yield* Effect.logWarning(
    `The store was restored from a backup. Sends whose outcome is now unknown: ${waiting + due}. Events that are held: ${events}`,
  );
});
