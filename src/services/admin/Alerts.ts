// Tells an operator's conversation of held sends and parked accounts. Each alert commits with its own throttle.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AlertsConfig } from "../../layers/config/Config.js";
import { Database } from "../../layers/storage/Database.js";
import { Accounts } from "../account/Accounts.js";
import { Outbox, type SendError } from "../outbound/Outbox.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { scopeOf, Values } from "../ports/store/Values.js";

interface Trouble {
  readonly subject: string;
  /** When it last got worse. It is told once for each such time. */
  readonly at: number;
  readonly text: string;
}

type Services = Accounts | Outbox | Values | Database;

/** The start of an alert's idempotency key, by which one that is held raises no other. */
const ALERT_KEY = "waybill-alert:";
const TOLD = scopeOf("alert", "told");
const THROTTLES = scopeOf("alert", "throttle");

const heldSends: Effect.Effect<ReadonlyArray<Trouble>, StoreError, Database> = Database.pipe(
  Effect.flatMap(({ execute }) =>
    execute(
      `SELECT account || '' AS account, COUNT(*) AS n, MAX(updated_at) AS latest FROM intents
       WHERE held = 1 AND COALESCE(idempotency_key, '') NOT LIKE '${ALERT_KEY}%' GROUP BY 1`,
    ),
  ),
  Effect.map((rows) =>
    rows.map(({ account, n, latest }) => ({
      subject: `held:${account}`,
      at: Number(latest),
      text: `Waybill: account ${account} has ${Number(n) === 1 ? "a held send" : `${n} held sends`}. See: waybill intents list --status held`,
    })),
  ),
);

/** The account that carries the alerts cannot tell of its own parking. */
const parkedAccounts = (carrier: string): Effect.Effect<ReadonlyArray<Trouble>, never, Accounts> =>
  Effect.map(Accounts, (accounts) =>
    accounts
      .statuses()
      .filter(({ id, state }) => state === "parked" && id !== carrier)
      .map(({ id, since }) => ({
        subject: `parked:${id}`,
        at: since,
        text: `Waybill: account ${id} is parked, and its work waits. See: waybill status`,
      })),
  );

const tell = (
  { account, to, threadId, every }: AlertsConfig,
  { subject, at, text }: Trouble,
): Effect.Effect<void, SendError, Services> =>
  Effect.gen(function* () {
    const values = yield* Values;
    const told = { scope: TOLD, key: subject };
    const throttle = { scope: THROTTLES, key: subject };
    if (at <= ((yield* values.get(told, Schema.Number)) ?? -1) || (yield* values.get(throttle, Schema.Boolean))) return;
    const now = yield* Clock.currentTimeMillis;
    const idempotencyKey = `${ALERT_KEY}${subject}:${at}`;
    yield* (yield* Outbox).accept(
      { account, to, threadId, text, format: "plain", relation: { kind: "system", reason: "error" }, idempotencyKey },
      {
        inSameCommit: [
          { _tag: "ClaimValue", ...throttle, value: true, now, expiresAt: now + every },
          { _tag: "PutValue", ...told, value: at },
        ],
      },
    );
  }).pipe(Effect.catchTag("Conflict", () => Effect.void));

export const raiseAlerts = (config: AlertsConfig): Effect.Effect<void, SendError, Services> =>
  Effect.flatMap(Effect.all([heldSends, parkedAccounts(config.account)]), (troubles) =>
    Effect.forEach(troubles.flat(), (trouble) => tell(config, trouble)),
  );
