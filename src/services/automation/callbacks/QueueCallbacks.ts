// Copies a receiver's events from the event log to its queue. Each page commits with the cursor, so none is missed.
import { createHash } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { IntentDetail } from "../../../domain/admin/Views.js";
import { hasExpired } from "../../../domain/intent/Intent.js";
import type { CallbackSettings, MESSAGE_CALLBACKS } from "../../../domain/settings/CallbackSettings.js";
import { EventLog, type LoggedEvent, type LogPage } from "../../ports/store/EventLog.js";
import { Values } from "../../ports/store/Values.js";
import { openEventFeed } from "../../runtime/EventFeed.js";
import { reportProblem } from "../../runtime/ReportedProblems.js";
import { untilStored } from "../../runtime/Retry.js";
import { Positions, pendingOf, queueAt, Rewinds, type StoredDelivery } from "./CallbackStore.js";

const REWIND_POLL_MS = 1000;
const GAP_SHOWN_FOR_MS = 24 * 60 * 60 * 1000;

type Reportable = Extract<LoggedEvent, { readonly type: "intent" | "account" }>;

const isReportable = (event: LoggedEvent): event is Reportable => event.type === "intent" || event.type === "account";

/** A chain has one outcome, its head's. A send that expired has failed; one that somebody took back has not. */
const messageType = (intent: IntentDetail): (typeof MESSAGE_CALLBACKS)[number] | undefined => {
  const { stepOf, held, status, outcome } = intent;
  if (stepOf !== undefined) return undefined;
  if (held) return "message.held";
  if (outcome === "failed" && status === "cancelled" && !hasExpired(intent)) return "message.cancelled";
  return outcome && `message.${outcome}`;
};

const typeOf = (event: Reportable): string | undefined =>
  event.type === "account" ? `account.${event.data.state}` : messageType(event.data);

const timeOf = (event: Reportable): number => (event.type === "account" ? event.data.since : event.data.updatedAt);

const deliveryOf = (event: Reportable, type: string, now: number): StoredDelivery => {
  const at = timeOf(event);
  const digest = createHash("sha256").update(`${event.id} ${event.data.id} ${at}`).digest("hex");
  const { traceId, spanId } = event.type === "intent" ? event.data : {};
  return {
    id: `msg_${digest.slice(0, 32)}`,
    type,
    subject: event.data.id,
    order: event.id.replace(/\d+/g, (digits) => digits.padStart(15, "0")),
    body: JSON.stringify({ type, timestamp: new Date(at).toISOString(), data: event.data }),
    traceparent: traceId && spanId && `00-${traceId}-${spanId}-01`,
    queuedAt: now,
    attempts: 0,
  };
};

/** `queued` opens whenever the receiver's queue has grown. */
export const queueCallbacks = Effect.fnUntraced(function* (
  name: string,
  { events: wanted, accounts }: CallbackSettings,
  queued: Effect.Latch,
) {
  const values = yield* Values;
  const log = yield* EventLog;
  const pending = pendingOf(name);
  const isWanted = (type: string): boolean => wanted?.some((it) => type === it || type.startsWith(`${it}.`)) ?? true;

  const queuePage = Effect.fnUntraced(function* ({ events, cursor }: LogPage, since: number | undefined) {
    const now = yield* Clock.currentTimeMillis;
    const deliveries = events.filter(isReportable).flatMap((event) => {
      const type = timeOf(event) >= (since ?? 0) ? typeOf(event) : undefined;
      return type !== undefined && isWanted(type) ? queueAt(pending, deliveryOf(event, type, now), now) : [];
    });
    yield* untilStored(values.commit([...deliveries, Positions.put(name, { cursor, since })]));
    if (deliveries.length > 0) queued.unsafeOpen();
  });

  const follow = Effect.gen(function* () {
    const stored = yield* Positions.get(values, name);
    const { cursor = yield* log.latest, since } = stored ?? {};
    const feed = yield* openEventFeed({ after: cursor, accounts });
    yield* Stream.runForEach(feed, (page) => (page.cursor === stored?.cursor ? Effect.void : queuePage(page, since)));
  });

  const skipGap = Effect.fnUntraced(function* (cause: string) {
    const at = yield* Clock.currentTimeMillis;
    const summary = `The callback "${name}" has missed events`;
    const remedy = "Compare its records with: waybill intents list";
    yield* reportProblem(values, { kind: `callback_gap:${name}`, summary, cause, remedy, at }, GAP_SHOWN_FOR_MS);
    yield* Positions.set(values, name, { cursor: yield* log.oldest });
  });

  const rewindRequested = Effect.repeat(Effect.delay(Rewinds.get(values, name), REWIND_POLL_MS), {
    until: (since) => since !== undefined,
  });

  const rewind = Effect.gen(function* () {
    const since = yield* Rewinds.get(values, name);
    if (since === undefined) return;
    yield* values.commit([Positions.put(name, { cursor: yield* log.oldest, since }), Rewinds.remove(name)]);
  });

  const untilRewound = Effect.zipRight(rewind, Effect.raceFirst(follow, rewindRequested)).pipe(
    Effect.catchTag("CursorExpired", "InvalidCursor", ({ message }) => skipGap(message)),
  );
  return yield* Effect.forever(untilStored(untilRewound));
});
