import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { AccountState, AccountStatus } from "../../../../domain/AccountStatus.js";
import { Duration, Int, withDefault } from "../../../../domain/settings/Setting.js";
import { AccountStore } from "../../../../services/ports/store/AccountStore.js";
import { scopeOf, Values } from "../../../../services/ports/store/Values.js";
import { Backlog, NO_BACKLOG, readBacklogs, readLastReceives } from "../../../storage/queries/Backlog.js";
import { Point, readPoint } from "../../../storage/queries/Series.js";
import { ApiError, operation } from "../Operation.js";
import { runningAccounts } from "../Running.js";
import { configuredAccounts, Nothing } from "./Shared.js";

export const AccountHealth = Schema.Struct({
  ...AccountStatus.fields,
  /** `stopped` while the gateway is down, and `removed` for one that has left work behind and is not configured. */
  state: Schema.Literal(...AccountState.literals, "stopped", "removed"),
  channel: Schema.optional(Schema.String),
  since: Schema.optional(Schema.Number),
  guarantee: Schema.optional(Schema.String),
  ...Backlog.fields,
}).annotations({ identifier: "AccountHealth" });
export type AccountHealth = typeof AccountHealth.Type;

export const Status = Schema.Struct({
  /** There are no problems. */
  ok: Schema.Boolean,
  running: Schema.Boolean,
  now: Schema.Number,
  problems: Schema.Array(Schema.Struct({ account: Schema.optional(Schema.String), message: Schema.String })),
  accounts: Schema.Array(AccountHealth),
}).annotations({ identifier: "Status" });
export type Status = typeof Status.Type;

const STUCK_AFTER_MINUTES = 15;

const problemsOf = ({ id, state, reason, sends, events }: AccountHealth, now: number): ReadonlyArray<string> => {
  const stuck = ({ oldest }: Backlog[keyof Backlog]): boolean =>
    oldest !== undefined && now - oldest.updatedAt > STUCK_AFTER_MINUTES * 60_000;
  const counted = (count: number, what: string, command: string, status: string): string | false =>
    count > 0 && `${count} ${status} ${what}${count === 1 ? "" : "s"}: waybill ${command} list --status ${status}`;
  return [
    (state === "parked" || state === "reconnecting") && `it is ${state}: ${reason}`,
    state === "standby" && "no gateway is running it",
    state === "paused" && `it is paused: waybill accounts resume ${id}`,
    state === "removed" && "it has work, and is not in the config",
    stuck(sends) && `a send has waited over ${STUCK_AFTER_MINUTES} minutes: waybill trace ${sends.oldest?.id}`,
    stuck(events) && `an event has waited over ${STUCK_AFTER_MINUTES} minutes: waybill trace ${events.oldest?.id}`,
    counted(sends.held, "send", "intents", "held"),
    counted(sends.failed, "send", "intents", "failed"),
    counted(events.held, "event", "inbox", "held"),
    counted(events.failed, "event", "inbox", "failed"),
    counted(events.dead, "event", "inbox", "dead"),
  ].filter((problem) => problem !== false);
};

const PROBE = { scope: scopeOf("status"), key: "probe" };
const PROBE_LASTS_MS = 5000;

/** A full disk can still be read, so only a write shows it. One that succeeded is believed for a while. */
const storeProblems = (now: number): Effect.Effect<ReadonlyArray<{ readonly message: string }>, never, Values> =>
  Effect.flatMap(Values, (values) =>
    Effect.flatMap(values.get(PROBE, Schema.Boolean), (lately) =>
      lately ? Effect.void : values.put(PROBE, true, now + PROBE_LASTS_MS),
    ),
  ).pipe(
    Effect.match({
      onSuccess: () => [],
      onFailure: ({ message }) => [{ message: `${message}. New work is refused: waybill doctor` }],
    }),
  );

export const getStatus = operation({
  name: "getStatus",
  summary: "Each account's health and backlog, and whatever needs an operator.",
  method: "GET",
  path: "/v1/status",
  input: Nothing,
  output: Status,
  run: Effect.fnUntraced(function* () {
    const statuses = yield* runningAccounts;
    const running = statuses !== undefined;
    const configured = yield* configuredAccounts;
    const live = new Map(statuses?.map((status) => [status.id, status]));
    const paused = yield* (yield* AccountStore).paused;
    const backlogs = yield* readBacklogs;
    const lastReceives = yield* readLastReceives;
    const now = yield* Clock.currentTimeMillis;
    const accounts = [...new Set([...configured.keys(), ...live.keys(), ...backlogs.keys()])].map(
      (id): AccountHealth => {
        const idle = running ? "standby" : "stopped";
        const resting = configured.has(id) ? (paused.includes(id) ? "paused" : idle) : "removed";
        const status = live.get(id) ?? { id, channel: configured.get(id), state: resting, warnings: [] };
        const lastReceiveAt = Math.max(live.get(id)?.lastReceiveAt ?? 0, lastReceives.get(id) ?? 0) || undefined;
        return { ...status, lastReceiveAt, ...(backlogs.get(id) ?? NO_BACKLOG) };
      },
    );
    const problems = [
      ...(running ? yield* storeProblems(now) : [{ message: "No gateway is running: waybill start" }]),
      ...accounts.flatMap((account) => problemsOf(account, now).map((message) => ({ account: account.id, message }))),
    ];
    return { ok: problems.length === 0, running, now, problems, accounts };
  }),
});

export const getSeries = operation({
  name: "getSeries",
  summary: "Throughput and delay over the last window, in steps, oldest first. The last step is still filling.",
  method: "GET",
  path: "/v1/series",
  input: Schema.Struct({ window: withDefault(Duration, 60 * 60_000), points: withDefault(Int(1, 200), 60) }),
  output: Schema.Struct({ stepMs: Schema.Number, points: Schema.Array(Point) }),
  run: Effect.fnUntraced(function* ({ window, points }) {
    if (window < points) return yield* new ApiError({ error: "invalid", message: '"window" is too short' });
    const stepMs = Math.ceil(window / points);
    // Steps begin on round times, so that a chart does not shift from one request to the next.
    const last = Math.floor((yield* Clock.currentTimeMillis) / stepMs);
    const starts = Array.from({ length: points }, (_, index) => (last - points + 1 + index) * stepMs);
    return { stepMs, points: yield* Effect.forEach(starts, (at) => readPoint(at, stepMs)) };
  }),
});
