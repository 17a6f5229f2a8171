// Runs one schedule. Its cursor moves in the same commit as each firing's intent or event, so it fires exactly once.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { matchRoute } from "../../domain/access/Access.js";
import { isWork } from "../../domain/inbox/InboxRecord.js";
import { isSettled } from "../../domain/intent/Intent.js";
import { transition } from "../../domain/intent/IntentMachine.js";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import { conversationKey } from "../../domain/message/Message.js";
import type { ScheduleSettings } from "../../domain/settings/AutomationSettings.js";
import { Accounts } from "../account/Accounts.js";
import { resolveAlias } from "../outbound/ChatAliases.js";
import { Outbox, type SendError } from "../outbound/Outbox.js";
import { requestProblem, targetOf } from "../outbound/Validate.js";
import type { Changes } from "../ports/store/Change.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { currentClockWatch, STEP_TOLERANCE_MS } from "../runtime/ClockWatch.js";
import type { Events } from "../runtime/Events.js";
import { untilStored } from "../runtime/Retry.js";
import { findSessionRoute, storeSessionRoute } from "../turn/SessionRoute.js";
import { storePrompt } from "./Prompts.js";
import { type ScheduleCursor, ScheduleCursors } from "./ScheduleCursor.js";

export interface Timing {
  /** Changes whenever the times do. The schedule then starts afresh. */
  readonly version: string;
  /** It fires at times of day, and not at intervals. */
  readonly byCalendar?: boolean;
  /** The first firing after `time`, for a schedule that was first seen at `since`. */
  readonly next: (time: number, since: number) => number;
}

export interface Scheduled extends ScheduleSettings {
  readonly name: string;
  readonly timing: Timing;
}

export type ScheduleServices = Accounts | Outbox | IntentStore | Inbox | Values | Events;

const CursorClaims = valueTable(["schedule", "claim"], Schema.Boolean);
const CLAIM_KEPT_MS = 24 * 60 * 60_000;
/** Timers stop while a machine sleeps, so the clock is read this often. */
const LONGEST_SLEEP_MS = 30_000;

/** As in cron, a larger step back is taken for the correction of a wrong clock, and the firings made by it do not count. */
const SMALL_STEP_MS = 3 * 60 * 60_000;

/** Names a cursor's position, and so the firing that follows it. */
const positionOf = ({ through, rewinds }: ScheduleCursor): string | number =>
  rewinds ? `${through}.${rewinds}` : through;

/** Moves a cursor that is ahead of the clock back to it. An interval starts over, from its last firing. */
const rewound = (cursor: ScheduleCursor, now: number): ScheduleCursor => ({
  ...cursor,
  since: cursor.since - (cursor.through - now),
  through: now,
  rewinds: (cursor.rewinds ?? 0) + 1,
  restoredAt: undefined,
  rewoundFrom: cursor.through - now < SMALL_STEP_MS ? cursor.through : undefined,
});

/** Of two nodes that read the same cursor, only one can move it. */
const move = (name: string, from: ScheduleCursor | undefined, to: ScheduleCursor): Changes => {
  const now = to.through;
  if (from === undefined) return [ScheduleCursors.claim(name, to, now, Number.MAX_SAFE_INTEGER)];
  const key = JSON.stringify([name, from.version, positionOf(from)]);
  return [CursorClaims.claim(key, true, now, now + CLAIM_KEPT_MS), ScheduleCursors.put(name, to)];
};

const isWaiting = Effect.fnUntraced(function* ({
  last,
}: ScheduleCursor): Effect.fn.Return<boolean, StoreError, IntentStore | Inbox> {
  if (last === undefined) return false;
  const intent = yield* (yield* IntentStore).findByKey(last.key);
  if (intent) return !isSettled(intent);
  const event = yield* (yield* Inbox).findByKey(last.account, last.identity, last.key);
  return event !== undefined && isWork(event);
});

const DUE_BEFORE_RESTORE = "it was due before a backup was restored, and may have run already";

const storeHeld = Effect.fnUntraced(function* (
  request: SendRequest,
  storedKey: string,
  inSameCommit: Changes,
  now: number,
): Effect.fn.Return<unknown, SendError | Conflict, Outbox> {
  const queue = yield* (yield* Outbox).queueOf(request.account);
  const composed = yield* queue.compose(request, { storedKey });
  const failure = { kind: "unknown", certainty: "maybe_sent", message: DUE_BEFORE_RESTORE } as const;
  const held = Either.flatMap(transition(composed, { type: "restored", now }, now), (inDoubt) =>
    transition(inDoubt, { type: "held", failure }, now),
  );
  // A message that the sending hook suppressed has nothing to hold.
  return yield* queue.enqueue(
    Either.getOrElse(held, () => composed),
    inSameCommit,
  );
});

const fire = Effect.fnUntraced(function* (
  schedule: Scheduled,
  cursor: ScheduleCursor,
  due: number,
  now: number,
): Effect.fn.Return<unknown, SendError | Conflict, ScheduleServices> {
  const { name, to, threadId, text, format, silent, prompt } = schedule;
  const actor = yield* (yield* Accounts).get(schedule.account);
  const { account } = actor;
  const identity = account.identity.binding();
  const key = `waybill:schedule:${name}:${positionOf(cursor)}`;
  const moved = move(name, cursor, { ...cursor, through: now, last: { key, account: account.id, identity } });
  const request = { account: account.id, to, threadId, text: prompt ?? text };
  const heldFor = due <= (cursor.restoredAt ?? 0) ? DUE_BEFORE_RESTORE : undefined;
  if (prompt === undefined) {
    const send: SendRequest = { ...request, format, silent, relation: { kind: "system", reason: "cron" } };
    if (heldFor) return yield* storeHeld(send, key, moved, now);
    return yield* (yield* Outbox).accept({ ...send, idempotencyKey: key }, { inSameCommit: moved, internalKey: true });
  }
  const problem = requestProblem(request);
  if (problem) return yield* problem;
  const named = yield* targetOf(account, account.connection.capabilities(), request);
  const addressed = yield* resolveAlias(account, yield* Values, named);
  // An address alone may not say whether it is a group. A stored session route does.
  const known = yield* findSessionRoute(yield* Values, account.id, conversationKey(addressed));
  const target = known?.target ?? addressed;
  const rules = account.runtimeConfig().routes.filter((rule) => (rule.account ?? account.id) === account.id);
  const rule = matchRoute(rules, { id: target.kind === "direct" ? target.id : "" }, target);
  const route = { target, agent: rule?.agent ?? account.settings.agent, observeOnly: rule?.observeOnly };
  return yield* storePrompt(
    actor,
    {
      ...route,
      agent: schedule.agent ?? route.agent,
      text: prompt,
      trigger: { reason: "cron", schedule: name },
      identity,
      key,
      heldFor,
    },
    [...moved, storeSessionRoute(account.id, known ?? route, now)],
  );
});

/** Fires or skips the firing that is due, or sleeps until the next one. */
const step = Effect.fnUntraced(function* (
  schedule: Scheduled,
): Effect.fn.Return<unknown, StoreError | Conflict, ScheduleServices> {
  const { name, timing, catchUp } = schedule;
  const values = yield* Values;
  const cursor = yield* ScheduleCursors.get(values, name);
  const now = (yield* currentClockWatch).settled();
  if (cursor?.version !== timing.version) {
    return yield* values.commit(move(name, cursor, { version: timing.version, since: now, through: now }));
  }
  if (cursor.through > now + STEP_TOLERANCE_MS) return yield* values.commit(move(name, cursor, rewound(cursor, now)));
  const due = timing.next(cursor.through, cursor.since);
  if (due > now) return yield* Effect.sleep(Math.min(due - now, LONGEST_SLEEP_MS));

  const skip = (log: Effect.Effect<void>): Effect.Effect<void, StoreError | Conflict> =>
    Effect.zipRight(values.commit(move(name, cursor, { ...cursor, through: now })), log);
  const { rewoundFrom = Number.NaN } = cursor;
  if (timing.byCalendar && due <= rewoundFrom && rewoundFrom < timing.next(now, cursor.since)) {
    return yield* skip(Effect.logInfo(`Schedule ${name} was skipped: it ran before the clock was set back`));
  }
  const catchingUp = timing.next(Math.max(cursor.through, now - catchUp - 1), cursor.since);
  if (catchingUp > now) {
    return yield* skip(Effect.logWarning(`Schedule ${name} was skipped: it is later than its catchUp`));
  }
  if (yield* isWaiting(cursor)) {
    return yield* skip(Effect.logWarning(`Schedule ${name} was skipped: its previous run is still waiting`));
  }
  return yield* Effect.catchIf(
    fire(schedule, cursor, catchingUp, now),
    (error) => error._tag !== "StoreError" && error._tag !== "Conflict",
    ({ message }) => skip(Effect.logError(`Schedule ${name} could not fire: ${message}`)),
  );
});

export const runSchedule = (schedule: Scheduled): Effect.Effect<never, never, ScheduleServices> =>
  Effect.forever(Effect.catchTag(untilStored(step(schedule)), "Conflict", () => Effect.sleep("1 second")));
