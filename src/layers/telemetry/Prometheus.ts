// Counters are this process's own. Gauges are read from the store, and are the same on every node.
import * as Effect from "effect/Effect";
import { AccountState } from "../../domain/AccountStatus.js";
import { type AccountHealth, getStatus } from "../http/api/admin/Status.js";
import { type ApiError, type ApiServices, asApiError } from "../http/api/Operation.js";
import { Journal } from "../storage/Journal.js";
import { type AccountTally, DELAY_BOUNDS_MS, emptyTally, type Tally } from "./Tally.js";

type Labels = Readonly<Record<string, string>>;
type Sample = readonly [value: number | undefined, labels?: Labels, suffix?: string];

const family = (name: string, type: string, help: string, samples: ReadonlyArray<Sample>): ReadonlyArray<string> => [
  `# HELP ${name} ${help}`,
  `# TYPE ${name} ${type}`,
  ...samples.flatMap(([value, labels = {}, suffix = ""]) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}=${JSON.stringify(text)}`);
    return value === undefined ? [] : `${name}${suffix}${pairs.length === 0 ? "" : `{${pairs}}`} ${value}`;
  }),
];

const seconds = (ms: number | undefined): number | undefined => (ms === undefined ? undefined : ms / 1000);

const byStatus = (counts: Readonly<Record<string, unknown>>): ReadonlyArray<Sample> =>
  Object.entries(counts).flatMap(([status, count]) =>
    typeof count === "number" ? [[count, { status }] as const] : [],
  );

const histogram = ({ delays, delaySumMs }: AccountTally): ReadonlyArray<Sample> => {
  let total = 0;
  const buckets = DELAY_BOUNDS_MS.map((bound, index): Sample => {
    total += delays[index] ?? 0;
    return [total, { le: Number.isFinite(bound) ? String(bound / 1000) : "+Inf" }, "_bucket"];
  });
  return [...buckets, [seconds(delaySumMs), {}, "_sum"], [total, {}, "_count"]];
};

export const metricsText = Effect.fnUntraced(function* (tally: Tally): Effect.fn.Return<string, ApiError, ApiServices> {
  const { ok, now, accounts } = yield* Effect.mapError(getStatus.run({}), asApiError);
  const { writes, commits } = (yield* Journal).counts();
  const { user, system } = process.cpuUsage();
  const each = (samples: (health: AccountHealth, counts: AccountTally) => ReadonlyArray<Sample>): Array<Sample> =>
    accounts.flatMap((health) =>
      samples(health, tally.get(health.id) ?? emptyTally()).map(
        ([value, labels, suffix]): Sample => [value, { account: health.id, ...labels }, suffix],
      ),
    );
  const age = ({ oldest }: AccountHealth["sends" | "events"]): number => (now - (oldest?.createdAt ?? now)) / 1000;
  const families: ReadonlyArray<Parameters<typeof family>> = [
    ["waybill_ok", "gauge", "1 when nothing needs an operator.", [[Number(ok)]]],
    [
      "waybill_account_state",
      "gauge",
      "1 for the state that an account is in.",
      each((health) => AccountState.literals.map((state) => [Number(state === health.state), { state }])),
    ],
    [
      "waybill_last_receive_timestamp_seconds",
      "gauge",
      "When an account last had an event.",
      each(({ lastReceiveAt }) => [[seconds(lastReceiveAt)]]),
    ],
    ["waybill_send_backlog", "gauge", "Stored sends that are not done with.", each(({ sends }) => byStatus(sends))],
    ["waybill_event_backlog", "gauge", "Stored events that are not done with.", each(({ events }) => byStatus(events))],
    [
      "waybill_oldest_waiting_seconds",
      "gauge",
      "The age of the first waiting item.",
      each(({ sends, events }) => [
        [age(sends), { kind: "send" }],
        [age(events), { kind: "event" }],
      ]),
    ],
    ["waybill_sends_total", "counter", "Sends that ended or were held.", each((_, { sends }) => byStatus(sends))],
    ["waybill_events_total", "counter", "Inbound events that ended.", each((_, { events }) => byStatus(events))],
    [
      "waybill_possible_duplicates_total",
      "counter",
      "Sends that may have arrived twice.",
      each((_, { possibleDuplicates }) => [[possibleDuplicates]]),
    ],
    [
      "waybill_send_delay_seconds",
      "histogram",
      "From acceptance to the last receipt.",
      each((_, counts) => histogram(counts)),
    ],
    ["waybill_store_writes_total", "counter", "Writes asked of the store.", [[writes]]],
    ["waybill_store_commits_total", "counter", "Synced transactions that carried them.", [[commits]]],
    ["process_cpu_seconds_total", "counter", "User and system CPU time.", [[(user + system) / 1e6]]],
    ["process_resident_memory_bytes", "gauge", "Resident memory.", [[process.memoryUsage.rss()]]],
  ];
  return `${families.flatMap((described) => family(...described)).join("\n")}\n`;
});
