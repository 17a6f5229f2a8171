// Turns an endpoint's notifications into sends. Every send has an idempotency key that a retry of the webhook repeats,
// so a request that was cut short is completed by its retry, and nothing shows twice.

import { randomUUID } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import { type NotifySettings, type NotifyTarget, targetsOf } from "../../domain/settings/NotifySettings.js";
import { Outbox } from "../../services/outbound/Outbox.js";
import type { Changes } from "../../services/ports/store/Change.js";
import { IntentStore } from "../../services/ports/store/IntentStore.js";
import { type Conflict, isStoreOutage, type StoreError } from "../../services/ports/store/StoreError.js";
import { Values } from "../../services/ports/store/Values.js";
import { valueTable } from "../../services/ports/store/ValueTable.js";
import { currentClockWatch } from "../../services/runtime/ClockWatch.js";
import { makeKeyedMutex } from "../../services/runtime/Mutex.js";
import { AlertGroup, type AlertPayload, groupOf, planAlerts } from "./Alertmanager.js";
import { hashOf, type Notification } from "./Notification.js";

export interface NotifyEndpoint extends NotifySettings {
  readonly name: string;
}

export interface Delivered {
  /** The intents that were stored, by this request or an earlier copy of it. */
  readonly ids: ReadonlyArray<string>;
  /** Why a destination can never take it. */
  readonly refusals: ReadonlyArray<string>;
}

type Result = Effect.Effect<Delivered, StoreError | Conflict, Outbox | Values | IntentStore>;
type Return = Effect.fn.Return<Delivered, StoreError | Conflict, Outbox | Values | IntentStore>;

const DEFAULT_DEDUPE_WINDOW_MS = 2 * 60_000;
const DEFAULT_REMIND_AFTER_MS = 60 * 60_000;
const GROUP_KEPT_MS = 30 * 24 * 60 * 60 * 1000;

/** The id that a body was given, for as long as the same body counts as its retry. */
const RecentBodies = valueTable(["notify", "bodies"], Schema.Struct({ id: Schema.String, at: Schema.Number }));
const AlertGroups = valueTable(["notify", "alert groups"], AlertGroup);

const keyOf = ({ name }: NotifyEndpoint, id: string, { account, to, threadId }: NotifyTarget): string =>
  `waybill:notify:${hashOf(name, id, account, to, threadId)}`;

const requestFor = (
  endpoint: NotifyEndpoint,
  id: string,
  notification: Notification,
  target: NotifyTarget,
): SendRequest => {
  const { name, format, silent, expiresIn, priority = format === "alertmanager" ? "high" : undefined } = endpoint;
  const { content, updateKey, isFirst, withoutMentions } = notification;
  return {
    account: target.account,
    to: target.to,
    threadId: target.threadId,
    text: content.text,
    card: content.card,
    silent,
    priority,
    mentions: withoutMentions ? undefined : target.mentions,
    fallback: target.fallback?.map(({ after, mentions, ...step }) => ({
      ...step,
      mentions: withoutMentions ? undefined : mentions,
      afterMs: after,
    })),
    updateKey: updateKey === undefined || isFirst ? undefined : `notify:${name}:${updateKey}`,
    idempotencyKey: keyOf(endpoint, id, target),
    expiresInMs: expiresIn,
    metadata: { notify: name },
  };
};

/** `withFirst` and `withLast` commit together with the first and the last send. */
const sendAll = Effect.fnUntraced(function* (
  endpoint: NotifyEndpoint,
  sends: ReadonlyArray<readonly [id: string, Notification]>,
  { withFirst = [], withLast = [] }: { readonly withFirst?: Changes; readonly withLast?: Changes },
): Return {
  const [outbox, values] = [yield* Outbox, yield* Values];
  const targets = targetsOf(endpoint);
  const all = sends.flatMap((send) => targets.map((target) => [send, target] as const));
  const delivered = { ids: [] as Array<string>, refusals: [] as Array<string> };
  for (const [index, [[id, notification], target]] of all.entries()) {
    const { updateKey, isFirst } = notification;
    const request = requestFor(endpoint, id, notification, target);
    const inSameCommit = [...(index === 0 ? withFirst : []), ...(index === all.length - 1 ? withLast : [])];
    const isAlertUpdate = endpoint.format === "alertmanager" && updateKey !== undefined && !isFirst;
    const original = isAlertUpdate
      ? yield* (yield* IntentStore).findByKey(keyOf(endpoint, updateKey, target))
      : undefined;
    const commitAlone = inSameCommit.length > 0 ? values.commit(inSameCommit) : Effect.void;
    // A retry can differ from its first copy, as after a change of template. It is still a retry.
    const result = yield* Effect.either(
      outbox.accept(request, { internalKey: true, onRepeat: commitAlone, inSameCommit, updates: original?.id }),
    );
    if (Either.isRight(result)) {
      delivered.ids.push(result.right.id);
      continue;
    }
    const error = result.left;
    if (error._tag === "Conflict" || (error._tag === "StoreError" && isStoreOutage(error))) return yield* error;
    delivered.refusals.push(`${request.account} ${request.to}: ${error.message}`);
    yield* commitAlone;
  }
  return delivered;
});

export interface Deliver {
  /** `deliveryId` is the sender's own id for the webhook. Without one, a retry is known by `bodyHash`. */
  readonly notifications: (
    endpoint: NotifyEndpoint,
    notifications: ReadonlyArray<Notification>,
    deliveryId: string | undefined,
    bodyHash: () => string,
  ) => Result;
  readonly alerts: (endpoint: NotifyEndpoint, payload: AlertPayload) => Result;
}

export const makeDeliver = (): Deliver => {
  const oneAtATime = makeKeyedMutex();

  const numbered = (id: string, all: ReadonlyArray<Notification>): ReadonlyArray<readonly [string, Notification]> =>
    all.map((notification, index) => [`${id} ${index}`, notification]);

  const byBody = Effect.fnUntraced(function* (
    endpoint: NotifyEndpoint,
    all: ReadonlyArray<Notification>,
    key: string,
    windowMs: number,
  ): Return {
    const now = yield* Clock.currentTimeMillis;
    const known = yield* RecentBodies.get(yield* Values, key);
    // The value outlives its window if the clock was set back.
    if (known && (yield* currentClockWatch).elapsedSince(known.at) < windowMs) {
      const repeated = yield* sendAll(endpoint, numbered(known.id, all), {});
      const line = `The notify endpoint "${endpoint.name}" took a body with no delivery id for a retry of ${repeated.ids}`;
      if (repeated.ids.length > 0) yield* Effect.logInfo(line);
      return repeated;
    }
    const [body, expiresAt] = [{ id: randomUUID(), at: now }, now + windowMs];
    const remember = known ? RecentBodies.put(key, body, expiresAt) : RecentBodies.claim(key, body, now, expiresAt);
    return yield* sendAll(endpoint, numbered(body.id, all), { withFirst: [remember] });
  });

  const byGroup = Effect.fnUntraced(function* (endpoint: NotifyEndpoint, payload: AlertPayload, key: string): Return {
    const now = yield* Clock.currentTimeMillis;
    const before = yield* AlertGroups.get(yield* Values, key);
    const { group, notifications } = planAlerts(payload, before, now, endpoint.remindAfter ?? DEFAULT_REMIND_AFTER_MS);
    // A new message's id is its update key, by which its first update finds it.
    const sends = notifications.map((it) => [(it.isFirst && it.updateKey) || hashOf(group.revision, it), it] as const);
    return yield* sendAll(endpoint, sends, { withLast: [AlertGroups.put(key, group, now + GROUP_KEPT_MS)] });
  });

  return {
    notifications: (endpoint, all, deliveryId, bodyHash) => {
      const { name, dedupeWindow = DEFAULT_DEDUPE_WINDOW_MS, updateKey } = endpoint;
      // With an update key, the same body can be a return to an earlier state, which must not be lost.
      const windowMs = updateKey !== undefined && endpoint.dedupeWindow === undefined ? 0 : dedupeWindow;
      if (deliveryId !== undefined || windowMs === 0)
        return sendAll(endpoint, numbered(deliveryId ?? randomUUID(), all), {});
      const key = `${name} ${bodyHash()}`;
      // A conflict means that another node has just taken the same body.
      const attempt = byBody(endpoint, all, key, windowMs);
      return oneAtATime(
        key,
        Effect.catchTag(attempt, "Conflict", () => attempt),
      );
    },
    alerts: (endpoint, payload) => {
      const key = `${endpoint.name} ${groupOf(payload)}`;
      return oneAtATime(key, byGroup(endpoint, payload, key));
    },
  };
};
