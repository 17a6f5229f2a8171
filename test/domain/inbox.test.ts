import { describe, expect, it } from "@effect/vitest";
import * as Either from "effect/Either";
import * as FastCheck from "effect/FastCheck";
import * as Schema from "effect/Schema";
import { received, transition } from "../../src/domain/inbox/InboxMachine.js";
import { InboxRecord, InboxStatus } from "../../src/domain/inbox/InboxRecord.js";
import * as Live from "../../src/domain/live/LiveMachine.js";

const MESSAGE = { id: "m", text: "hi", target: { kind: "direct", id: "you" }, sender: { id: "you" } };
const FIELDS = { id: "in_1", accountId: "a", identity: "bot", conversation: "c", key: "k", agent: "main" };
const fresh = (outcome = "admitted") => received({ ...FIELDS, message: MESSAGE }, outcome, 0);
const eventOf = (type) => ({ type, reason: "why", until: 9, into: "in_0", identity: "other", output: {} });

/** The diagram in docs/architecture.md. Any pair that is not here is refused. */
const DIAGRAM = {
  pending: { claimed: "running", dropped: "dropped", dead: "dead", merged: "done", held: "held" },
  running: {
    ...{ progressed: "running", crashed: "pending", interrupted: "pending", "shut down": "pending" },
    ...{ done: "done", merged: "done", failed: "failed", dropped: "dropped", dead: "dead", held: "held" },
  },
  context: { consumed: "dropped", emptied: "dropped" },
  done: { emptied: "done" },
  dropped: { emptied: "dropped" },
  held: { retried: "pending", cleared: "dropped", emptied: "held" },
  failed: { retried: "pending", cleared: "dropped", emptied: "failed" },
  dead: { retried: "pending", cleared: "dropped", emptied: "dead" },
};
const TYPES = [...new Set(Object.values(DIAGRAM).flatMap(Object.keys))];

describe("the inbox's state machine", () => {
  it.each(InboxStatus.literals)("allows from %s only what the diagram shows", (status) => {
    const reached = TYPES.flatMap((type) =>
      Either.match(transition({ ...fresh(), status }, eventOf(type), 1), {
        onLeft: () => [],
        onRight: (after) => [[type, after.status]],
      }),
    );
    expect(Object.fromEntries(reached)).toEqual(DIAGRAM[status]);
  });

  it("keeps a record valid, its key, and a true count of attempts, through any events", () => {
    const events = FastCheck.array(FastCheck.constantFrom(...TYPES, "claimed", "retried"), { maxLength: 80 });
    const holds = FastCheck.property(events, (types) => {
      let [record, attempts] = [fresh(), 0];
      for (const type of types) {
        const next = Either.getOrUndefined(transition(record, eventOf(type), 1));
        if (next === undefined) continue;
        attempts = { claimed: attempts + 1, "shut down": attempts - 1, retried: 0 }[type] ?? attempts;
        expect(next).toMatchObject({ key: "k", attempts, version: record.version + 1 });
        record = next;
      }
      expect(Schema.is(InboxRecord)(record)).toBe(true);
    });
    FastCheck.assert(holds, { seed: 1, numRuns: 100 });
  });
});

describe("the state machine of drafts", () => {
  const run = (state, ...events) =>
    events.reduce((now, event) => Either.getOrThrow(Live.transition(now, event)), state);
  const idle = Live.initialLiveState("partial", false, undefined);
  const creating = { type: "creating", at: 1 };
  const shown = run(idle, creating, { type: "created", receipt: { platformMessageId: "1" }, shown: {}, at: 2 });
  const finalizing = run(shown, { type: "finalizing" });

  it("makes no draft once the final has begun, until a block returns it to idle", () => {
    const replaced = (next) => run(finalizing, { type: "replaced", next });
    const states = [idle, shown, finalizing, replaced("finalized"), replaced("cancelled"), replaced("idle")];
    expect(states.map((state) => [state.phase, Either.isRight(Live.transition(state, creating))])).toEqual([
      ["idle", true],
      ["previewing", true],
      ["finalizing", false],
      ["finalized", false],
      ["cancelled", false],
      ["idle", true],
    ]);
  });

  it("resumes an interrupted run's drafts, and does not finalize them in place", () => {
    const resumed = Live.initialLiveState("partial", false, Live.storedLiveState(shown));
    expect(resumed).toMatchObject({ phase: "previewing", created: 1, canFinalizeInPlace: false });
    expect(resumed.drafts).toHaveLength(1);
  });
});
