// What a backlog or a bulk action costs, and what a reply waits for meanwhile, on a store that reads as Postgres does.
import { expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import { Database } from "../../../src/layers/storage/Database.js";
import { Journal } from "../../../src/layers/storage/Journal.js";
import { limitingBackground } from "../../../src/layers/storage/postgres/BackgroundLimit.js";
import { makeSqlStorage } from "../../../src/layers/storage/SqlStorage.js";
import { broadcast } from "../../../src/services/automation/Broadcast.js";
import { inBackground } from "../../../src/services/ports/store/BackgroundReads.js";
import { StoreError } from "../../../src/services/ports/store/StoreError.js";
import { makeMutex } from "../../../src/services/runtime/Mutex.js";
import { onQa } from "../../services/harness.js";
import { ask } from "../admin/world.js";

const CHATS = 150;
const reads = { started: 0, slow: false };

/** Six connections, each with a line of its own. A read joins the shortest. */
const pooled = Layer.scopedContext(
  Effect.flatMap(Database, (database) => {
    const connections = Array.from({ length: 6 }, () => ({ length: 0, inTurn: makeMutex() }));
    const execute = (...statement) =>
      Effect.suspend(() => {
        if (!reads.slow) return database.execute(...statement);
        const connection = connections.reduce((a, b) => (b.length < a.length ? b : a));
        connection.length++;
        const read = Effect.suspend(() => {
          reads.started++;
          return Effect.delay(database.execute(...statement), 20);
        });
        return Effect.ensuring(
          connection.inTurn(read),
          Effect.sync(() => connection.length--),
        );
      });
    const limited = { ...database, execute: limitingBackground(execute, 4) };
    return Effect.map(makeSqlStorage(limited), Context.add(Database, limited));
  }),
);

const options =
  (more = {}) =>
  () => {
    Object.assign(reads, { started: 0, slow: false });
    return { provide: pooled, maxConcurrentTurns: 2 * CHATS, ...more };
  };

const backlog = function* (w) {
  yield* w.gateway.run(ask("pauseAccount", { id: "chat" }));
  const targets = Array.from({ length: 4 * CHATS }, (_, n) => ({ account: "chat", to: `c${1000 + n}` }));
  yield* w.gateway.run(broadcast({ text: "news", targets }));
};

/** How many reads the store began between a person's message and the reply. */
const readsBeforeReply = function* (w, sender) {
  const [before, isReply] = [
    reads.started,
    ({ intent }) => intent?.status === "sent" && intent.message.body.text === "re: hi",
  ];
  yield* w.say("hi", { sender });
  yield* w.gateway.until(() => w.gateway.events.some(isReply));
  return reads.started - before;
};

for (const [sender, place] of [
  ["you", "outside it"],
  ["c1500", "whose own read is queued"],
]) {
  onQa(`a backlog's reads do not go before a reply to a chat ${place}`, options(), function* (w) {
    yield* backlog(w);
    reads.slow = true;
    yield* w.gateway.run(ask("resumeAccount", { id: "chat" }));
    yield* w.gateway.until(() => reads.started > 270);
    expect(yield* readsBeforeReply(w, sender)).toBeLessThan(80);
  });
}

const turns = { stopped: 0 };
const untilStopped = Effect.onInterrupt(Effect.never, () => Effect.sync(() => turns.stopped++));
const endless = { agent: [untilStopped] };

onQa("stopping cancelled turns does not go before the next request", options(endless), function* (w) {
  for (let n = 0; n < CHATS; n++) yield* w.say("think", { sender: `s${n}` });
  yield* w.gateway.until(() => w.turns.length === CHATS);
  reads.slow = true;
  expect(yield* w.gateway.run(ask("cancelInboxEvents", { status: "running" }))).toMatchObject({ changed: CHATS });
  yield* w.gateway.run(ask("listInbox", { limit: 1 }));
  expect(reads.started).toBeLessThan(80);
  yield* w.gateway.until(() => turns.stopped === CHATS);
});

const failing = { agent: () => [Effect.sleep(1000), { type: "error", message: "no" }] };

onQa(
  "a page of a bulk action takes a few commits and reads, and not one for each record",
  options(failing),
  function* (w) {
    const cost = function* (operation, status) {
      const commits = Effect.map(Journal, ({ counts }) => counts().commits);
      const [commitsBefore, readsBefore] = [yield* w.gateway.run(commits), reads.started];
      expect((yield* w.gateway.run(ask(operation, { status }))).changed).toBeGreaterThanOrEqual(CHATS);
      expect((yield* w.gateway.run(commits)) - commitsBefore, operation).toSatisfy((count) => count > 0 && count < 5);
      expect(reads.started - readsBefore, operation).toBeLessThan(20);
    };
    for (let n = 0; n < CHATS; n++) yield* w.say("think", { sender: `s${n}` });
    yield* w.wait("2 seconds");
    yield* backlog(w);
    reads.slow = true;
    yield* cost("cancelIntents", "waiting");
    yield* cost("retryIntents", "cancelled");
    yield* cost("retryInboxEvents", "failed");
    yield* cost("cancelInboxEvents", "waiting");
  },
);

it.effect("background reads go on after some are interrupted, and all go at once after a failure", () =>
  Effect.gen(function* () {
    const [started, down] = [[], yield* Effect.makeLatch(false)];
    const execute = limitingBackground(
      (sql) =>
        Effect.suspend(() => {
          started.push(sql);
          return sql === "fails" ? down.whenOpen(new StoreError({ message: "down" })) : Effect.never;
        }),
      1,
    );
    const names = ["a", "b", "fails", "c", "d"];
    const [a, b, fails] = yield* Effect.forEach(names, (name) => Effect.fork(inBackground(execute(name))));
    const settle = Effect.repeatN(Effect.yieldNow(), 5);
    yield* Effect.all([settle, Fiber.interrupt(b), Fiber.interrupt(a), settle]);
    expect(started).toEqual(["a", "fails"]);
    yield* Effect.all([down.open, Fiber.await(fails), settle]);
    expect(started).toEqual(["a", "fails", "c", "d"]);
  }),
);
