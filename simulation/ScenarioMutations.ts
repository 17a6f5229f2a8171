// One mutation for each scenario, which shows that its rules can fail.
import * as Effect from "effect/Effect";
import { mergedInto } from "../src/domain/inbox/InboxMachine.js";
import { EventLog } from "../src/services/ports/store/EventLog.js";
import { Sessions } from "../src/services/ports/store/Sessions.js";
import { Values } from "../src/services/ports/store/Values.js";
import { commitWith, inboxWith, intentsWith, type Mutation, serviceWith } from "./Mutation.js";
import { SPARE_ACCOUNT } from "./Scenarios.js";

/** The values of this table are written, and never found again. */
const losing = (table: string): Mutation["layer"] =>
  serviceWith(Values, (real) => ({
    get: (at, schema) => (at.scope.includes(table) ? Effect.succeed(undefined) : real.get(at, schema)),
  }));

const MUTATIONS: ReadonlyArray<Mutation> = [
  {
    name: "a conversation forgets its hand-off",
    breaks: "agent ran in a hand-off",
    features: { handoffs: true },
    layer: losing("handoff session"),
  },
  {
    name: "staff's decision is stored as another's",
    breaks: "choice not made",
    features: { handoffs: true },
    layer: serviceWith(Values, (real) => ({
      commit: (changes) => real.commit(JSON.parse(JSON.stringify(changes).replaceAll("deputy", "clerk"))),
    })),
  },
  {
    name: "a turn ends when its agent's server is down",
    breaks: "lost",
    features: { agentOutages: true },
    layer: inboxWith((real) => ({
      update: (before, after, inSameCommit) =>
        real.update(before, after.outage ? { ...after, status: "done" } : after, inSameCommit),
    })),
  },
  {
    name: "a change to a waiting send is not stored",
    breaks: "change ignored",
    features: { sendOptions: true },
    layer: commitWith((real) => (changes) => real.commit(changes.filter(({ _tag }) => _tag !== "UpdateIntent"))),
  },
  {
    name: "a form's progress is lost",
    breaks: "wrong form answers",
    features: { forms: true },
    layer: losing("form in progress"),
  },
  {
    name: "an erasure misses transcripts",
    breaks: "erased text kept",
    features: { erasures: true },
    layer: serviceWith(Sessions, (real) => ({ append: (_, ...rest) => real.append("[]", ...rest) })),
  },
  {
    name: "the retry of a notification gets a new id",
    breaks: "said twice",
    features: { notify: true },
    layer: serviceWith(Values, (real) => ({
      get: (at, schema) =>
        Effect.map(real.get(at, schema), (found) =>
          found && at.scope.includes("bodies") ? { ...found, id: "new" } : found,
        ),
    })),
  },
  {
    name: "a cursor passes an event that was not delivered",
    breaks: "final state skipped",
    features: { eventLog: true },
    layer: serviceWith(EventLog, (real) => ({
      read: (cursor) => Effect.map(real.read(cursor), (page) => ({ ...page, events: page.events.slice(1) })),
    })),
  },
  {
    name: "a stored voice message loses its recording",
    breaks: "voice message not heard",
    features: { transcription: true },
    layer: inboxWith((real) => ({
      record: (arrivals, inSameCommit) =>
        real.record(
          arrivals.map(({ record }) => ({
            record: { ...record, message: record.message && { ...record.message, attachments: [] } },
          })),
          inSameCommit,
        ),
    })),
  },
  {
    name: "merged messages do not end with their turn",
    breaks: "said twice",
    features: { merging: true },
    layer: intentsWith((real) => ({
      insert: (intent, claimed, inSameCommit) =>
        real.insert(
          intent,
          claimed,
          inSameCommit.filter((change) => change._tag !== "UpdateEvent" || !mergedInto(change.after)),
        ),
    })),
  },
  {
    name: "an idle account seems to have work",
    breaks: "idle account stayed loaded",
    features: { idleAccounts: true },
    layer: inboxWith((real) => ({
      accountsWithWork: Effect.map(real.accountsWithWork, (ids) => [...ids, SPARE_ACCOUNT]),
    })),
  },
  {
    name: "a backup loses its mark",
    breaks: "not held after a restore",
    features: { restores: true },
    layer: losing("store"),
  },
  {
    name: "a removal leaves the account's login",
    breaks: "login inherited",
    features: { runtimeAccounts: true },
    layer: serviceWith(Values, (real) => ({ remove: (at) => (at.key === "session" ? Effect.void : real.remove(at)) })),
  },
];

/** Each scenario acts once after the faults, which is enough for these. */
export const SCENARIO_MUTATIONS: ReadonlyArray<Mutation> = MUTATIONS.map((mutation) => ({ steps: 0, ...mutation }));
