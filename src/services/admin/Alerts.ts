// Tells an operator's chat what status finds. Each alert commits together with its throttle.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Finding } from "../../domain/admin/Finding.js";
import type { AlertSettings } from "../../domain/settings/AutomationSettings.js";
import { Outbox } from "../outbound/Outbox.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import type { AdminEffect, AdminReturn } from "./AdminContext.js";
import { findProblems } from "./Status.js";
import { ALERT_KEY } from "./status/Check.js";

const LastReported = valueTable(["alert", "told"], Schema.Number);
const Throttles = valueTable(["alert", "throttle"], Schema.Boolean);

const sendAlert = Effect.fnUntraced(function* (settings: AlertSettings, finding: Finding): AdminReturn<void> {
  const { account, to, threadId, every } = settings;
  const { kind, summary, remedy, at } = finding;
  // The account that sends the alerts cannot report that it is parked itself.
  if (at === undefined || (kind === "parked" && finding.account === account)) return;
  const subject = `${kind}:${finding.account ?? ""}`;
  const text = `Waybill: ${finding.account === undefined ? "" : `account ${finding.account} `}${summary}. ${remedy}`;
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
  Effect.flatMap(findProblems, (findings) =>
    Effect.forEach(findings, (finding) => sendAlert(settings, finding), { discard: true }),
  );
