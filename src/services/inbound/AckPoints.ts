// Waiting for the turns of accepted events, for the ack policies that come after storage.
import * as Effect from "effect/Effect";
import { type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import type { Account } from "../account/Account.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";

export type TurnMilestone = "dispatched" | "completed";

/** Waits until the event with this dedupe key has reached the milestone, or has ended without a turn. */
export type AwaitTurn = (key: string, milestone: TurnMilestone) => Effect.Effect<void, StoreError>;

export const makeAwaitTurn = (account: Account): Effect.Effect<AwaitTurn, never, Inbox | Events> =>
  Effect.zipWith(Inbox, Events, (inbox, events) =>
    Effect.fnUntraced(function* (key: string, milestone: TurnMilestone): Effect.fn.Return<void, StoreError> {
      const reached = (record: InboxRecord | undefined): true | undefined =>
        record === undefined || !isWork(record) || (milestone === "dispatched" && record.attempts > 0) || undefined;
      const stored = yield* inbox.findByKey(account.id, account.identity.binding(), key);
      if (stored === undefined || reached(stored)) return;
      yield* events.waitFor(
        stored.id,
        (event) => (event.type === "inbox" ? reached(event.record) : undefined),
        Effect.map(inbox.get(stored.id), reached),
      );
    }),
  );
