// `inbox cancel`: withdraws an inbound event, and stops its turn if that is running.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { received } from "../../domain/inbox/InboxMachine.js";
import { type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import { Accounts } from "../account/Accounts.js";
import { Inbox } from "../ports/store/Inbox.js";
import { Events } from "../runtime/Events.js";
import type { AdminEffect, AdminReturn } from "./AdminContext.js";
import { repairEvent } from "./Repair.js";

/** Longer than the sweep's interval, in case another node runs the turn. */
const WAIT_MS = 5000;

/** Only the node that runs the account can remove a draft, so the request goes through the conversation's lane. */
const cancelInLane = Effect.fnUntraced(function* (found: InboxRecord): AdminReturn<InboxRecord> {
  const { id, accountId, identity, conversation, version } = found;
  const [inbox, events, accounts] = [yield* Inbox, yield* Events, yield* Accounts];
  const key = `${id}.cancel${version}`;
  const amendment = { type: "cancellation", eventId: id } as const;
  const now = yield* Clock.currentTimeMillis;
  const record = received({ id: key, accountId, identity, conversation, key, amendment }, "admitted", now);
  yield* Effect.catchTag(inbox.record([{ record }], []), "Conflict", Effect.die);
  const ended = (current: InboxRecord | undefined): InboxRecord | undefined =>
    current && !isWork(current) ? current : undefined;
  const wake = Effect.sync(() => accounts.find(accountId)?.wake("turn", conversation));
  const outcome = yield* events
    .waitFor(
      id,
      (event) => (event.type === "inbox" ? ended(event.record) : undefined),
      Effect.zipRight(wake, Effect.map(inbox.get(id), ended)),
    )
    .pipe(Effect.timeoutOption(WAIT_MS));
  return Option.getOrUndefined(outcome) ?? (yield* inbox.get(id)) ?? found;
});

export const cancelEvent = (found: InboxRecord): AdminEffect<InboxRecord> =>
  isWork(found) && found.live !== undefined ? cancelInLane(found) : repairEvent(found, { type: "cancelled" });
