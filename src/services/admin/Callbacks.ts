// An operator's view of callbacks. It works on the store alone, so on any node, and while no gateway runs.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Callbacks from "../../domain/admin/Callbacks.js";
import { counted, type Finding } from "../../domain/admin/Finding.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { suggestion } from "../../domain/Problems.js";
import {
  failedOf,
  Health,
  pendingOf,
  queueAt,
  Rewinds,
  type StoredDelivery,
} from "../automation/callbacks/CallbackStore.js";
import type { Changes } from "../ports/store/Change.js";
import { Values } from "../ports/store/Values.js";
import type { ValueTable } from "../ports/store/ValueTable.js";
import { type AdminEffect, AdminHost, type AdminReturn, VisibleAccounts } from "./AdminContext.js";
import { timeOf } from "./Search.js";
import type { StatusCheck } from "./status/Check.js";

const PAGE = 1000;
const ALERT_AFTER_MS = 60_000;

const requireReceiver = Effect.fnUntraced(function* (name: string): AdminReturn<void> {
  const names = Object.keys((yield* AdminHost).callbacks());
  if (names.includes(name)) return;
  return yield* new NotFound({ message: `There is no callback "${name.slice(0, 100)}". ${suggestion(name, names)}` });
});

export const listCallbacks: AdminEffect<Callbacks.CallbackReceivers> = Effect.gen(function* () {
  const values = yield* Values;
  const items = yield* Effect.forEach(
    Object.entries((yield* AdminHost).callbacks()),
    Effect.fnUntraced(function* ([id, { url }]) {
      const pending = (yield* pendingOf(id).list(values, PAGE)).length;
      const failed = (yield* failedOf(id).list(values, PAGE)).length;
      return { id, origin: new URL(url).origin, pending, failed, ...(yield* Health.get(values, id)) };
    }),
  );
  return { items };
});

export const listCallbackDeliveries = Effect.fnUntraced(function* ({
  id,
  status,
  limit = 50,
}: typeof Callbacks.ListCallbackDeliveries.Type): AdminReturn<Callbacks.CallbackDeliveries> {
  yield* requireReceiver(id);
  const values = yield* Values;
  const failed = status === "pending" ? [] : yield* failedOf(id).list(values, limit);
  const pending = status === "failed" ? [] : yield* pendingOf(id).list(values, limit - failed.length);
  return { items: [...failed, ...pending].map(({ value: { body, order, traceparent, ...view } }) => view) };
});

/** Empties the table a page at a time, and returns how many entries it had. */
const drain = Effect.fnUntraced(function* (
  table: ValueTable<StoredDelivery>,
  moveTo: (delivery: StoredDelivery) => Changes,
): AdminReturn<number> {
  const values = yield* Values;
  for (let count = 0; ; count += PAGE) {
    const page = yield* table.list(values, PAGE);
    const changes = page.flatMap(({ key, value }) => [table.remove(key), ...moveTo(value)]);
    yield* Effect.catchTag(values.commit(changes), "Conflict", Effect.die);
    if (page.length < PAGE) return count + page.length;
  }
});

export const replayCallbacks = Effect.fnUntraced(function* ({
  id,
  since,
}: typeof Callbacks.ReplayCallbacks.Type): AdminReturn<Callbacks.CallbacksChanged> {
  yield* requireReceiver(id);
  const values = yield* Values;
  const now = yield* Clock.currentTimeMillis;
  const from = yield* timeOf("since", since, now);
  const pending = pendingOf(id);
  const early = (yield* pending.list(values, PAGE)).filter(({ value }) => (value.nextAttemptAt ?? now) > now);
  const hurried = early.flatMap(({ key, value }) => [pending.remove(key), queueAt(pending, value, now)]);
  const rewind = from === undefined ? [] : [Rewinds.put(id, from)];
  yield* Effect.catchTag(values.commit([...hurried, ...rewind]), "Conflict", Effect.die);
  const again = yield* drain(failedOf(id), (it) => [queueAt(pending, { ...it, queuedAt: now, attempts: 0 }, now)]);
  return { changed: early.length + again };
});

export const discardCallbacks = Effect.fnUntraced(function* (id: string): AdminReturn<Callbacks.CallbacksChanged> {
  yield* requireReceiver(id);
  return { changed: yield* drain(failedOf(id), () => []) };
});

export const checkCallbacks: StatusCheck = Effect.fnUntraced(function* ({ now }) {
  if (yield* VisibleAccounts) return [];
  const values = yield* Values;
  const findings: Array<Finding> = [];
  for (const name of Object.keys((yield* AdminHost).callbacks())) {
    const { failingSince, error } = (yield* Health.get(values, name)) ?? {};
    if (failingSince !== undefined && (yield* pendingOf(name).list(values, 1)).length > 0) {
      findings.push({
        kind: `callback_failing:${name}`,
        summary: `The callback "${name}" is failing`,
        cause: error,
        remedy: `It is retried for a day. See: waybill callbacks list ${name}`,
        at: now - failingSince >= ALERT_AFTER_MS ? failingSince : undefined,
      });
    }
    const failed = yield* failedOf(name).list(values, PAGE);
    const latest = failed.at(-1)?.value;
    if (latest === undefined) continue;
    findings.push({
      kind: `callback_failed:${name}`,
      summary: `The callback "${name}" has ${counted(failed.length, "undelivered event")}${failed.length === PAGE ? " or more" : ""}`,
      cause: latest.error,
      remedy: `Run: waybill callbacks replay ${name}`,
      at: latest.queuedAt,
    });
  }
  return findings;
});
