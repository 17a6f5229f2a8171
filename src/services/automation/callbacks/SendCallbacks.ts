// Posts a receiver's queued callbacks, signed as Standard Webhooks. Each is retried by itself, so a callback that the
// receiver refuses holds up no other.

import { createHmac } from "node:crypto";
import * as Arr from "effect/Array";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import type { ReceiverHealth } from "../../../domain/admin/Callbacks.js";
import type { CallbackSettings } from "../../../domain/settings/CallbackSettings.js";
import type { Change } from "../../ports/store/Change.js";
import type { EventLog } from "../../ports/store/EventLog.js";
import { type StoredValue, Values } from "../../ports/store/Values.js";
import { Http } from "../../ports/transport/Http.js";
import { type ClockWatch, currentClockWatch } from "../../runtime/ClockWatch.js";
import type { Events } from "../../runtime/Events.js";
import { callbackBackoff, connectionBackoff, delayAfter, untilStored } from "../../runtime/Retry.js";
import { supervise } from "../../runtime/Supervisor.js";
import { failedOf, giveUp, Health, pendingOf, queueAt, RETRY_FOR_MS, type StoredDelivery } from "./CallbackStore.js";
import { queueCallbacks } from "./QueueCallbacks.js";

const BATCH = 256;
const REQUESTS_AT_ONCE = 16;
const TIMEOUT_MS = 10_000;
/** After this many failures in a row the receiver counts as down, and the rest of the batch waits. */
const DOWN_AFTER_FAILURES = 16;
/** An operator's replay may come from another node, which wakes nothing here. */
const POLL_MS = 1000;

/** No backoff is this long, so a longer wait means that the clock was set back. */
const LONGEST_WAIT_MS = 20 * 60_000;

/** A step back does not lengthen a backoff. One forward shortens it, or the callback would hold up those behind it. */
const waitFor = ({ nextAttemptAt = 0, failedAt }: StoredDelivery, now: number, clockWatch: ClockWatch): number =>
  failedAt === undefined || nextAttemptAt - now > LONGEST_WAIT_MS
    ? 0
    : nextAttemptAt + Math.min(0, clockWatch.stepSince(failedAt)) - now;

/** Gives the reason if the receiver did not take the callback. */
type Post = (delivery: StoredDelivery) => Effect.Effect<string | undefined>;

const makePost = Effect.fnUntraced(function* ({ url, secret }: CallbackSettings): Effect.fn.Return<Post, never, Http> {
  const http = yield* Http;
  const clock = yield* Effect.clock;
  const key = Buffer.from(Redacted.value(secret).replace(/^whsec_/, ""), "base64");
  const address = new URL(url);
  const login = address.username && unescape(`${address.username}:${address.password}`);
  const authorization = login ? `Basic ${Buffer.from(login, "latin1").toString("base64")}` : undefined;
  const { href } = Object.assign(address, { username: "", password: "" });
  return ({ id, body, traceparent }) =>
    Effect.suspend(() => {
      const timestamp = String(Math.floor(clock.unsafeCurrentTimeMillis() / 1000));
      const headers = {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": `v1,${createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64")}`,
        authorization,
        traceparent,
      };
      return Effect.match(
        http.request({ method: "POST", url: href, headers, body: { raw: body }, timeoutMs: TIMEOUT_MS }),
        {
          onSuccess: ({ status }) => (status >= 200 && status < 300 ? undefined : `it answered ${status}`),
          onFailure: ({ message }) => message,
        },
      );
    });
});

const sendCallbacks = Effect.fnUntraced(function* (name: string, settings: CallbackSettings, queued: Effect.Latch) {
  const values = yield* Values;
  const clockWatch = yield* currentClockWatch;
  const post = yield* makePost(settings);
  const [pending, failed] = [pendingOf(name), failedOf(name)];
  let health: ReceiverHealth = (yield* untilStored(Health.get(values, name))) ?? {};
  let failedBatches = 0;

  const sendBatch = Effect.fnUntraced(function* (due: ReadonlyArray<StoredValue<StoredDelivery>>) {
    const changes: Array<Change> = [];
    const wasFailing = health.failingSince !== undefined;
    let failuresInRow = 0;
    const sendOne = Effect.fnUntraced(function* ({ key, value }: StoredValue<StoredDelivery>) {
      const isTried = failuresInRow < DOWN_AFTER_FAILURES;
      const error = isTried ? yield* post(value) : health.error;
      const now = yield* Clock.currentTimeMillis;
      const isOverdue = clockWatch.earliest() - value.queuedAt >= RETRY_FOR_MS;
      if (!isTried && !isOverdue) return;
      changes.push(pending.remove(key));
      if (isTried) {
        failuresInRow = error === undefined ? 0 : failuresInRow + 1;
        health =
          error === undefined ? { lastSuccessAt: now } : { ...health, failingSince: health.failingSince ?? now, error };
        if (error === undefined) return;
      }
      const delivery = { ...value, attempts: value.attempts + Number(isTried), error, failedAt: now };
      const retryAt = now + (yield* delayAfter(callbackBackoff, delivery.attempts));
      changes.push(isOverdue ? giveUp(failed, delivery, now) : queueAt(pending, delivery, retryAt));
    });
    // Callbacks about the same send or account go one after another.
    const bySubject = Object.values(Arr.groupBy(due, ({ value }) => `_${value.subject}`));
    yield* Effect.forEach(bySubject, (ofOne) => Effect.forEach(ofOne, sendOne, { discard: true }), {
      concurrency: REQUESTS_AT_ONCE,
      discard: true,
    });
    yield* untilStored(values.commit([...changes, Health.put(name, health)]));
    if (!wasFailing && health.error) yield* Effect.logWarning(`The callback "${name}" failed: ${health.error}`);
    failedBatches = failuresInRow >= DOWN_AFTER_FAILURES ? failedBatches + 1 : 0;
  });

  while (true) {
    queued.unsafeClose();
    const first = yield* untilStored(pending.list(values, 1));
    const waitMs = first[0] ? waitFor(first[0].value, yield* Clock.currentTimeMillis, clockWatch) : POLL_MS;
    if (waitMs > 0) {
      yield* Effect.timeoutOption(queued.await, Math.min(waitMs, POLL_MS));
      continue;
    }
    const listed = yield* untilStored(pending.list(values, BATCH));
    const now = yield* Clock.currentTimeMillis;
    yield* sendBatch(listed.filter(({ value }) => waitFor(value, now, clockWatch) <= 0));
    if (failedBatches > 0) yield* Effect.sleep(yield* delayAfter(connectionBackoff, failedBatches));
  }
});

/** Serves one receiver until the scope closes. It shares no fiber and no queue with another. */
export const superviseCallbacks = Effect.fnUntraced(function* (
  name: string,
  settings: CallbackSettings,
): Effect.fn.Return<void, never, Values | EventLog | Events | Http | Scope.Scope> {
  const queued = yield* Effect.makeLatch(false);
  yield* supervise(`event reader of callback ${name}`, queueCallbacks(name, settings, queued));
  yield* supervise(`sender of callback ${name}`, sendCallbacks(name, settings, queued));
});
