import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Record from "effect/Record";
import { NO_BACKLOG } from "../../domain/admin/Results.js";
import type { GetSummary, ProblemGroup, Summary } from "../../domain/admin/Summary.js";
import { asCaller, Caller } from "../runtime/Caller.js";
import { requireKnownAccount } from "./AccountLookup.js";
import type { AdminReturn } from "./AdminContext.js";
import { inspect } from "./Status.js";

const EXAMPLES = 3;

/** From what stops the whole gateway, through what stops an account, to what delays or loses single messages. */
// biome-ignore format: a list of names
const WORST_FIRST: ReadonlyArray<string> = [
  "fatal", "stopped", "store", "parked", "standby", "agent_unavailable", "agent_failing", "reconnecting", "stalled",
  "stalled_events", "rate_limited", "task",
];

/** An operator chose a pause, so it comes last. */
const rankOf = ({ kind }: ProblemGroup): number =>
  WORST_FIRST.includes(kind) ? WORST_FIRST.indexOf(kind) : WORST_FIRST.length + Number(kind === "paused");

const totals = <Name extends string>(
  zero: Record<Name, number>,
  all: ReadonlyArray<Record<NoInfer<Name>, number>>,
): Record<Name, number> => Record.map(zero, (_, name) => all.reduce((sum, counts) => sum + counts[name], 0));

const NOTHING: Pick<Summary, "sends" | "events"> = NO_BACKLOG;

export const getSummary = Effect.fnUntraced(function* ({ account }: typeof GetSummary.Type): AdminReturn<Summary> {
  if (account !== undefined) yield* requireKnownAccount(account);
  const { findings, accounts, now } = yield* account === undefined
    ? inspect
    : asCaller({ ...(yield* Caller), accounts: [account] }, inspect);
  const byName = findings.toSorted((a, b) => ((a.account ?? "") < (b.account ?? "") ? -1 : 1));
  const groups = Object.entries(Arr.groupBy(byName, ({ kind }) => kind)).map(
    ([kind, all]): ProblemGroup => ({ kind, count: all.length, examples: all.slice(0, EXAMPLES) }),
  );
  return {
    now,
    accounts: accounts.length,
    accountsWithProblems: new Set(findings.flatMap((finding) => finding.account ?? [])).size,
    problems: groups.sort((a, b) => rankOf(a) - rankOf(b) || a.kind.localeCompare(b.kind)),
    sends: totals(
      NOTHING.sends,
      accounts.map(({ sends }) => sends),
    ),
    events: totals(
      NOTHING.events,
      accounts.map(({ events }) => events),
    ),
  };
});
