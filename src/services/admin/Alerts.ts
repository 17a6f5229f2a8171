// Reports held sends and parked accounts to an operator's chat. Each alert commits together with its throttle.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AlertSettings } from "../../domain/settings/AutomationSettings.js";
import { Accounts } from "../account/Accounts.js";
import { Outbox } from "../outbound/Outbox.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { type AdminEffect, type AdminReturn, requireQueries } from "./AdminContext.js";

interface Alert {
  readonly subject: string;
  /** When the problem last got worse. One alert is sent for each such time. */
  readonly at: number;
  readonly text: string;
}

/** Starts every alert's idempotency key, so that an alert which is itself held can be left out of the count. */
const ALERT_KEY = "waybill-alert:";
const LastReported = valueTable(["alert", "told"], Schema.Number);
const Throttles = valueTable(["alert", "throttle"], Schema.Boolean);

const heldSends: AdminEffect<ReadonlyArray<Alert>> = requireQueries.pipe(
  Effect.flatMap((queries) => queries.heldSends(undefined, ALERT_KEY)),
  Effect.map((held) =>
    held.map(({ account, count, latest }) => ({
      subject: `held:${account}`,
      at: latest,
      text: `Waybill: account ${account} has ${count === 1 ? "a held send" : `${count} held sends`}. See: waybill intents list --status held`,
    })),
  ),
);

/** The account that sends the alerts cannot report that it is parked itself. */
const parkedAccounts = (sender: string): AdminEffect<ReadonlyArray<Alert>> =>
  Effect.map(Accounts, (accounts) =>
    accounts
      .statuses()
      .filter(({ id, state }) => state === "parked" && id !== sender)
      .map(({ id, since }) => ({
        subject: `parked:${id}`,
        at: since,
        text: `Waybill: account ${id} is parked, and its work waits. See: waybill status`,
      })),
  );

const sendAlert = Effect.fnUntraced(function* (
  { account, to, threadId, every }: AlertSettings,
  { subject, at, text }: Alert,
): AdminReturn<void> {
  const values = yield* Values;
  if (at <= ((yield* LastReported.get(values, subject)) ?? -1) || (yield* Throttles.get(values, subject))) return;
  const now = yield* Clock.currentTimeMillis;
  const idempotencyKey = `${ALERT_KEY}${subject}:${at}`;
  const accepted = (yield* Outbox).accept(
    { account, to, threadId, text, format: "plain", relation: { kind: "system", reason: "error" }, idempotencyKey },
    {
      inSameCommit: [Throttles.claim(subject, true, now, now + every), LastReported.put(subject, at)],
      internalKey: true,
    },
  );
  yield* Effect.catchTag(accepted, "Conflict", () => Effect.void);
});

export const raiseAlerts = (settings: AlertSettings): AdminEffect<void> =>
  Effect.flatMap(Effect.all([heldSends, parkedAccounts(settings.account)]), (alerts) =>
    Effect.forEach(alerts.flat(), (alert) => sendAlert(settings, alert), { discard: true }),
  );
