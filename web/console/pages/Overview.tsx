import type { JSX } from "preact";
import { counted, duration, number, unitOf } from "../lib/format.js";
import { hrefOf, type PageProps } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { useQuery } from "../lib/useQuery.js";
import { EVENTS, SENDS } from "../records/kinds.js";
import { Heading, QueryState, Tab, toneOf } from "../ui/basics.js";
import { Chart, type ChartSpec } from "../ui/Chart.js";
import { Problems } from "../ui/Problems.js";
import { AccountTable } from "./Accounts.js";

/** Each window's number of steps, chosen so that a step is a round time. */
const WINDOWS = new Map([
  ["5m", 60],
  ["1h", 60],
  ["6h", 72],
  ["24h", 48],
  ["7d", 56],
]);
const EVERY_MS = 3000;
const ACCOUNTS_SHOWN = 10;

const TILES = [
  ...(["waiting", "held", "failed", "expired"] as const).map((status) => ({ kind: SENDS, status })),
  ...(["waiting", "held", "failed", "dead"] as const).map((status) => ({ kind: EVENTS, status })),
];

const THROUGHPUT: ChartSpec = {
  title: "Throughput",
  lines: [
    { name: "Sends", tone: "busy", bars: true, read: ({ accepted }) => accepted },
    { name: "Failed", tone: "bad", bars: true, read: ({ failed }) => failed },
    { name: "Inbound", tone: "good", read: ({ received }) => received },
  ],
  format: number,
  unitFor: () => 1,
  caption: (stepMs) => `per ${duration(stepMs)}`,
  summary: { name: "Total", of: (values) => values.reduce((total, value) => total + value, 0) },
};

const DELAY: ChartSpec = {
  title: "Delay",
  lines: [
    { name: "Median", tone: "busy", read: ({ delayMs }) => delayMs?.p50 },
    { name: "95th percentile", tone: "warn", read: ({ delayMs }) => delayMs?.p95 },
  ],
  format: duration,
  unitFor: (peak) => unitOf(peak / 2)[1],
  caption: () => "from acceptance to receipt",
  summary: { name: "Latest", of: (values) => values.at(-1) },
};

export const Overview = ({ fields }: PageProps): JSX.Element => {
  const { summary } = useSession();
  const window = fields.window !== undefined && WINDOWS.has(fields.window) ? fields.window : "1h";
  const series = useQuery("getSeries", { window, points: WINDOWS.get(window) }, EVERY_MS);
  const accounts = useQuery("listAccounts", { limit: ACCOUNTS_SHOWN }, EVERY_MS);
  return (
    <>
      <Heading title="Overview">
        {summary && (
          <small>
            {counted(summary.accounts, "account")}, {number(summary.accountsWithProblems)} with problems
          </small>
        )}
      </Heading>
      <Problems groups={summary?.problems ?? []} />
      <div class="tiles">
        {TILES.map(({ kind: { page, noun, counts }, status }) => {
          const count = (summary?.[counts] as Readonly<Record<string, number>> | undefined)?.[status];
          return (
            <a
              key={page + status}
              class={`card tile ${count ? toneOf(status) : "plain"}`}
              href={hrefOf(page, { status })}
            >
              <b>{count === undefined ? "–" : number(count)}</b> {status} {count === 1 ? noun : `${noun}s`}
            </a>
          );
        })}
      </div>
      <div class="heading">
        <h2>Traffic</h2>
        <nav class="tabs" aria-label="Chart window">
          {[...WINDOWS.keys()].map((each) => (
            <Tab key={each} href={hrefOf("", { window: each })} isCurrent={each === window}>
              {each}
            </Tab>
          ))}
        </nav>
      </div>
      {series.error && <QueryState query={series} />}
      <div class="charts">
        <Chart spec={THROUGHPUT} series={series.data} />
        <Chart spec={DELAY} series={series.data} />
      </div>
      <div class="heading">
        <h2>Accounts</h2>
        {accounts.data?.next && <a href={hrefOf("accounts")}>All {counted(accounts.data.total, "account")}</a>}
      </div>
      <AccountTable query={accounts} none="No account is configured. Add one under accounts in the config file." />
    </>
  );
};
