// Messages that got no answer, and agents that are failing.

import * as Effect from "effect/Effect";
import { counted, type Finding } from "../../../domain/admin/Finding.js";
import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import { openQuestion } from "../../../domain/turn/Journal.js";
import { Inbox } from "../../ports/store/Inbox.js";
import { requireQueries } from "../AdminContext.js";
import { minutes, type StatusCheck } from "./Check.js";
import { STALLED_AFTER_MS } from "./SendChecks.js";

const UNANSWERED = ["held", "failed", "dead"] as const;
/** One failed attempt is ordinary, and the next one follows within a second or two. */
const FAILING_AFTER_ATTEMPTS = 2;

export const checkUnanswered: StatusCheck = Effect.fnUntraced(function* ({ accounts }) {
  const queries = yield* requireQueries;
  const findings: Array<Finding> = [];
  for (const { id: account, events } of accounts) {
    for (const status of UNANSWERED.filter((status) => events[status] > 0)) {
      const { items } = yield* queries.findEvents({ accounts: [account], status }, { order: "newest", limit: 1 });
      const [latest] = items;
      const agent = status !== "held" && latest?.agent ? `, which agent ${latest.agent} could not answer` : "";
      findings.push({
        kind: `${status}_events`,
        account,
        summary: `has ${counted(events[status], `${status} event`)}${agent}`,
        cause: latest?.reason,
        remedy: `Retry or clear: waybill inbox list --status ${status}`,
        at: latest?.updatedAt,
      });
    }
  }
  return findings;
});

const delayOf = (record: InboxRecord, now: number): Finding | undefined => {
  const { id, accountId: account, agent, status, trail, updatedAt } = record;
  const attempts = trail.slice(trail.findLastIndex(({ event }) => event === "retried") + 1);
  const crashes = attempts.filter(({ event }) => event === "crashed");
  const remedy = `See: waybill trace ${id}`;
  if (crashes.length >= FAILING_AFTER_ATTEMPTS) {
    const summary = `has a turn that agent ${agent} has failed ${crashes.length} times`;
    return { kind: "agent_failing", account, summary, cause: crashes.at(-1)?.detail, remedy, at: crashes[0]?.at };
  }
  // A turn that has asked a person waits for as long as `questionTimeout` allows.
  if (now - updatedAt < STALLED_AFTER_MS || (status === "running" && openQuestion(record.journal))) return undefined;
  const summary = `has an event that has not moved for ${minutes(now - updatedAt)}`;
  const cause = status === "running" ? `agent ${agent} has not finished` : "its turn has not started";
  return { kind: "stalled_events", account, summary, cause, remedy, at: updatedAt };
};

export const checkDelayedTurns: StatusCheck = Effect.fnUntraced(function* ({ accounts, now }) {
  const inbox = yield* Inbox;
  const oldest = accounts.flatMap(({ events }) => events.oldest?.id ?? []);
  // A row that cannot be read is shown as quarantined.
  const records = yield* Effect.forEach(oldest, (id) => Effect.orElseSucceed(inbox.get(id), () => undefined));
  return records.flatMap((record) => (record && delayOf(record, now)) ?? []);
});
