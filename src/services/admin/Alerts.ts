// Tells an operator's chat what status finds. Each alert commits together with its throttle.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Finding } from "../../domain/admin/Finding.js";
import type { AlertSettings } from "../../domain/settings/AutomationSettings.js";
import { fingerprint } from "../account/RuntimeConfig.js";
import { Outbox } from "../outbound/Outbox.js";
import { StoreFull } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { currentClockWatch, STEP_TOLERANCE_MS } from "../runtime/ClockWatch.js";
import { type AdminEffect, type AdminReturn, requireQueries } from "./AdminContext.js";
import { findProblems } from "./Status.js";
import { ALERT_KEY } from "./status/Check.js";

const LastReported = valueTable(["alert", "told"], Schema.Number);
/** When the last alert was sent. Version 0.1.0 stored `true`. */
const Throttles = valueTable(["alert", "throttle"], Schema.Union(Schema.Number, Schema.Boolean));

const sendAlert = Effect.fnUntraced(function* (settings: AlertSettings, finding: Finding): AdminReturn<void> {
  const { account, to, threadId, every } = settings;
  const { kind, summary, remedy, at } = finding;
  // The account that sends the alerts cannot report that it is parked itself.
  if (at === undefined || (kind === "parked" && finding.account === account)) return;
  const subject = `${kind}:${finding.account ?? ""}`;
  const text = `Waybill: ${finding.account === undefined ? "" : `account ${finding.account} `}${summary}. ${remedy}`;
  const values = yield* Values;
  const [now, clockWatch] = [yield* Clock.currentTimeMillis, yield* currentClockWatch];
  const reported = (yield* LastReported.get(values, subject)) ?? -1;
  // Once the clock has been set back, times do not tell what is new. The idempotency key then stops a repeat.
  if (at <= reported && reported <= now + STEP_TOLERANCE_MS) return;
  const sentAt = yield* Throttles.get(values, subject);
  if (typeof sentAt === "number" ? now < sentAt + clockWatch.stepSince(sentAt) + every : sentAt) return;
  const throttle = sentAt ? Throttles.put(subject, now, now + every) : Throttles.claim(subject, now, now, now + every);
  const idempotencyKey = `${ALERT_KEY}${subject}:${at}:${fingerprint(text)}`;
  const accepted = (yield* Outbox).accept(
    { account, to, threadId, text, format: "plain", relation: { kind: "system", reason: "error" }, idempotencyKey },
    {
      inSameCommit: [throttle, LastReported.put(subject, at)],
      internalKey: true,
    },
  );
  yield* Effect.catchTag(accepted, "Conflict", () => Effect.void);
});

export const raiseAlerts = (settings: AlertSettings): AdminEffect<void> =>
  Effect.gen(function* () {
    if (yield* (yield* requireQueries).isFull) return yield* new StoreFull({ message: "The store's disk is full" });
    for (const finding of yield* findProblems) yield* sendAlert(settings, finding);
  });

/** An ordinary alert needs a commit, so this one is sent from memory, and its caller throttles it. */
export const alertOfStoreOutage = ({ account, to, threadId }: AlertSettings): AdminEffect<void> => {
  const text = "Waybill: the store cannot be written, and new work is refused. See: waybill status";
  const relation = { kind: "system", reason: "error" } as const;
  return Effect.flatMap(Outbox, (outbox) =>
    outbox.submit({ account, to, threadId, text, format: "plain", relation, durability: "disabled" }),
  );
};
