import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { maybeSent, notSent, StoreError } from "../../src/sdk/index.js";
import { Accounts } from "../../src/services/account/Accounts.js";
import { repairIntent } from "../../src/services/admin/Repair.js";
import { makeIntentWriter } from "../../src/services/outbound/IntentWriter.js";
import { Outbox } from "../../src/services/outbound/Outbox.js";
import { Blobs } from "../../src/services/ports/store/Blobs.js";
import { IntentStore } from "../../src/services/ports/store/IntentStore.js";
import { faultAt } from "../../src/testing/index.js";
import { ALICE } from "../channels/telegram/fake.js";
import { LONG, onQa, onTelegram, PARTS, refusal } from "./harness.js";

const gaps = (calls) => calls.slice(1).map(({ at }, index) => at - calls[index].at);
const mend = (w, type) =>
  Effect.gen(function* () {
    const [intent] = yield* w.gateway.intents;
    return yield* w.settled(yield* w.gateway.run(repairIntent(intent, { type })));
  });

describe("a part that was certainly not sent", () => {
  onQa("rate_limit: waits as told, and spends no attempt", {}, function* (w) {
    w.fail({ times: 10, answer: refusal("rate_limit", { retryAfterMs: 7000 }) });
    expect(yield* w.send("hi")).toMatchObject({ outcome: "sent", attempt: 1 });
    expect(gaps(w.calls())).toEqual(Array(10).fill(7000));
  });

  for (const [scope, meanwhile] of [
    ["conversation", ["other"]],
    ["account", []],
  ]) {
    onQa(`rate_limit: the wait binds the ${scope}`, {}, function* (w) {
      w.fail({ answer: refusal("rate_limit", { retryAfterMs: 60_000, scope }) });
      yield* w.submit("first");
      yield* w.submit("other", { to: "them" });
      yield* w.wait();
      expect(w.texts()).toEqual(meanwhile);
      yield* w.wait("1 minute");
      expect(w.texts()).toHaveLength(2);
    });
  }

  onQa("transient: eight attempts, further and further apart", {}, function* (w) {
    w.fail({ times: 99, answer: refusal("transient") });
    expect(yield* w.send("hi")).toMatchObject({ outcome: "failed", attempt: 8, failure: { kind: "transient" } });
    expect(gaps(w.calls())).toHaveLength(7);
    expect(gaps(w.calls())).toEqual(gaps(w.calls()).toSorted((a, b) => a - b));
  });

  onQa("transient: nothing is spent while the account is down", {}, function* (w) {
    w.fail({ answer: refusal("transient") });
    w.fail({ operation: "login", times: 40, answer: refusal("transient") });
    expect(yield* w.send("hi")).toMatchObject({ outcome: "sent", attempt: 1 });
    expect(gaps(w.calls())[0]).toBeGreaterThan(5 * 60_000);
  });

  const refreshing = () => {
    let refreshes = 0;
    const adapter = (real) => ({
      refreshCredentials: Effect.sync(() => refreshes++),
      send: { send: (part) => real.send.send({ ...part, text: `${part.text} after ${refreshes}` }) },
    });
    return { adapter };
  };

  onQa("auth: one refresh can mend it", refreshing, function* (w) {
    w.fail({ answer: refusal("auth") });
    yield* w.send("hi");
    expect(w.texts()).toEqual(["hi after 1"]);
  });

  onQa("auth: then the account is parked, and keeps its work", refreshing, function* (w) {
    w.fail({ times: 2, answer: refusal("auth") });
    const intent = yield* w.submit("hi");
    yield* w.wait("5 minutes");
    expect(w.gateway.status("chat")).toMatchObject({ state: "parked", reason: expect.stringContaining("no: auth") });
    expect(w.calls()).toHaveLength(2);
    yield* w.restartWith({ maxLength: 999 });
    expect(yield* w.settled(intent)).toMatchObject({ outcome: "sent", attempt: 1 });
  });

  onTelegram("invalid_payload: the rest goes once more, as plain text", {}, function* (w) {
    const cannotParse = { status: 400, description: "Bad Request: can't parse entities" };
    w.fail({ answer: cannotParse });
    expect((yield* w.send("**bold**")).outcome).toBe("sent");
    expect(w.calls().map(({ params }) => params.entities?.length ?? 0)).toEqual([1, 0]);
    w.fail({ answer: cannotParse, times: 2 });
    expect((yield* w.send("**again**")).failure.kind).toBe("invalid_payload");
    expect(w.texts()).toEqual(["bold"]);
  });

  onTelegram("not_found: a lost quote is dropped", {}, function* (w) {
    yield* w.send("hi", { replyToId: "404" });
    expect(w.fake.visible(ALICE.id)).toMatchObject([{ text: "hi", replyTo: undefined }]);
  });

  onTelegram("not_found: a moved chat is followed, and remembered", {}, function* (w) {
    w.fake.chat(-1).movedTo = -1002;
    yield* w.send("one", { to: "-1" });
    yield* w.gateway.restart;
    yield* w.send("two", { to: "-1" });
    expect(w.calls().map(({ params }) => String(params.chat_id))).toEqual(["-1", "-1002", "-1002"]);
    expect(w.texts(-1002)).toEqual(["one", "two"]);
  });

  onTelegram("not_found: a lost thread never falls back to its parent", {}, function* (w) {
    expect((yield* w.send("hi", { to: "-5", threadId: "9" })).failure).toMatchObject({ missing: "thread" });
    expect(w.texts(-5)).toEqual([]);
  });

  for (const [recovery, outcome] of [
    ["key", "sent"],
    ["lookup", "sent"],
    ["none", "failed"],
  ]) {
    onQa(`conflict: with ${recovery}, it is ${outcome}`, { recovery }, function* (w) {
      w.fail({ accepted: true, answer: refusal("conflict") });
      expect([(yield* w.send("hi")).outcome, w.texts()]).toEqual([outcome, ["hi"]]);
    });
  }

  for (const kind of ["permission", "cancelled", "unknown"]) {
    onQa(
      `${kind}: it ends with the reason, the lane moves on, and a retry resumes it`,
      { maxLength: 20 },
      function* (w) {
        w.fail({ matching: "second", answer: refusal(kind) });
        const intent = yield* w.submit(LONG);
        yield* w.send("next");
        expect(yield* w.settled(intent)).toMatchObject({ outcome: "partial_failed", failure: refusal(kind) });
        expect((yield* mend(w, "retry")).receipt.platformMessageIds).toHaveLength(3);
        expect(w.texts()).toEqual([PARTS[0], "next", PARTS[1], PARTS[2]]);
      },
    );
  }

  onQa("best_effort_parts passes over a refused part", { maxLength: 20 }, function* (w) {
    w.fail({ matching: "second", answer: refusal("permission") });
    expect((yield* w.send(LONG, { atomicity: "best_effort_parts" })).outcome).toBe("partial_failed");
    expect(w.texts()).toEqual([PARTS[0], PARTS[2]]);
  });
});

describe("a part that may have been sent", () => {
  for (const [recovery, accepted, sends, copies, flagged] of [
    ["key", true, 2, 1, undefined],
    ["key", false, 2, 1, undefined],
    ["lookup", true, 1, 1, undefined],
    ["lookup", false, 2, 1, undefined],
    ["none", true, 2, 2, true],
    ["none", false, 2, 1, true],
  ]) {
    onQa(
      `with ${recovery}, a request that ${accepted ? "arrived" : "was lost"} shows ${copies}`,
      { recovery },
      function* (w) {
        w.fail({ accepted, answer: "reset" });
        const { outcome, receipt } = yield* w.send("hi");
        expect([outcome, w.calls().length, w.texts().length, receipt.possibleDuplicate]).toEqual([
          "sent",
          sends,
          copies,
          flagged,
        ]);
      },
    );
  }

  onQa("not_sent counts only once the request cannot be in flight", { recovery: "lookup" }, function* (w) {
    w.fail({ answer: "reset" });
    yield* w.send("hi");
    expect(gaps(w.calls())[0]).toBeGreaterThan(30_000);
  });

  onQa(
    "that wait is whole even if the mark had to wait for the store",
    { recovery: "lookup", maxLength: 20 },
    function* (w) {
      w.fail({ matching: "second", answer: "reset" });
      w.gateway.inject(
        ({ at, phase, part }) =>
          void (at === "send" && phase === "after" && part.index === 0 && w.gateway.setStoreDown(true)),
      );
      const intent = yield* w.submit(LONG);
      yield* w.wait("25 seconds");
      w.gateway.setStoreDown(false);
      yield* w.settled(intent);
      expect(w.texts()).toEqual(PARTS);
      expect(gaps(w.calls())[1]).toBeGreaterThan(30_000);
    },
  );

  const unresolved = { send: { reconcileUnknownSend: () => Effect.succeed({ status: "unresolved" }) } };
  onQa(
    "a lookup that never tells ends in a hold, not a resend",
    { recovery: "lookup", adapter: unresolved },
    function* (w) {
      w.fail({ answer: "reset" });
      expect(yield* w.send("hi")).toMatchObject({ held: true, status: "unknown_after_send" });
      expect(w.calls()).toHaveLength(1);
    },
  );

  const shortKey = { capabilities: { delivery: { keyWindowMs: 60_000 } } };
  onQa("a key is not trusted after its window", { adapter: shortKey }, function* (w) {
    w.fail({ accepted: true, answer: "hang" });
    const intent = yield* w.submit("hi");
    yield* w.gateway.time.settle;
    yield* w.gateway.crash;
    yield* w.wait("1 minute");
    yield* w.gateway.start();
    expect((yield* w.settled(intent)).receipt.possibleDuplicate).toBe(true);
  });

  const presence = { recovery: "none", adapter: { capabilities: { delivery: { lookup: "presence" } } } };
  onQa("evidence of presence spares a resend", presence, function* (w) {
    w.fail({ accepted: true, answer: "reset" });
    expect([(yield* w.send("hi")).receipt.possibleDuplicate, w.texts()]).toEqual([undefined, ["hi"]]);
  });

  onQa("a resend waits for a healthy account", { recovery: "none" }, function* (w) {
    w.fail({ answer: "reset" });
    w.fail({ operation: "login", times: 10, answer: refusal("transient") });
    yield* w.send("hi");
    expect(w.calls()[1].at).toBeGreaterThanOrEqual(w.calls("login")[11].at);
  });

  onQa("a later refusal does not clear the doubt, or change the bytes", { recovery: "none" }, function* (w) {
    w.fail({ answer: "reset" });
    w.fail({ answer: refusal("invalid_payload") });
    expect(yield* w.send("**hi**")).toMatchObject({ held: true, failure: { certainty: "maybe_sent" } });
    expect(w.calls()).toHaveLength(2);
  });

  onQa(
    "onUnknown can be set for one relation",
    { recovery: "none", onUnknownFor: { broadcast: "hold" } },
    function* (w) {
      w.fail({ times: 2, answer: "reset" });
      expect((yield* w.send("all", { relation: { kind: "broadcast" } })).held).toBe(true);
      expect((yield* w.send("one")).outcome).toBe("sent");
    },
  );

  onQa(
    "an adapter that throws leaves doubt, not silence",
    { recovery: "none", onUnknown: "hold", adapter: { send: { send: () => JSON.parse("{") } } },
    function* (w) {
      expect(yield* w.send("hi")).toMatchObject({ held: true, failure: { kind: "unknown", certainty: "maybe_sent" } });
    },
  );

  onTelegram("anchor makes a text appear once, where there is neither key nor lookup", { anchor: true }, function* (w) {
    w.fail({ method: "editMessageText", accepted: true, answer: "reset" });
    const { receipt } = yield* w.send("hi");
    expect([w.texts(), receipt.possibleDuplicate, receipt.platformMessageIds]).toEqual([["hi"], undefined, ["1"]]);
  });

  onQa("Unknown outcome buried: resend is bounded", { recovery: "none" }, function* (w) {
    w.fail({ times: 99, answer: "hang" });
    expect((yield* w.send("hi")).held).toBe(true);
    expect(w.calls()).toHaveLength(4);
  });

  for (const [remedy, shown] of [
    ["sent", ["next"]],
    ["resend", ["next", "hi"]],
  ]) {
    onQa(
      `Unknown outcome buried: hold tells the operator, who says "${remedy}"`,
      { recovery: "none", onUnknown: "hold" },
      function* (w) {
        w.fail({ answer: "hang" });
        yield* w.submit("hi");
        yield* w.send("next");
        expect(w.gateway.logs.join()).toContain("held for an operator");
        expect([(yield* mend(w, remedy)).outcome, w.texts()]).toEqual(["sent", shown]);
      },
    );
  }

  for (const keys of [{ recovery: "key" }, { recovery: "lookup" }, { recovery: "none", onUnknown: "hold" }]) {
    onQa(`Replay after restart: ${JSON.stringify(keys)}`, keys, function* (w) {
      w.gateway.inject(faultAt({ at: "send", phase: "after" }, "crash"));
      const intent = yield* w.submit("hi");
      yield* Effect.repeatN(Effect.zipRight(w.wait(100), w.gateway.restart), 2);
      expect([(yield* w.settled(intent)).status, w.texts()]).toEqual([
        keys.onUnknown ? "unknown_after_send" : "sent",
        ["hi"],
      ]);
    });
  }
});

describe("a platform's reports", () => {
  const reporting = {
    recovery: "none",
    adapter: {
      capabilities: { delivery: { evidence: true } },
      receive: { webhook: ({ body }, receiver) => Effect.as(receiver.accept([JSON.parse(body)]), {}) },
    },
  };
  const report = (w, key, more) =>
    w.gateway.webhook("chat", { body: { kind: "evidence", key, receipt: { platformMessageId: "1" }, ...more } });

  for (const answer of ["reset", "hang"]) {
    onQa(`one settles a send that ended in a ${answer}`, reporting, function* (w) {
      w.fail({ accepted: true, answer });
      const intent = yield* w.submit("hi");
      yield* w.wait("5 seconds");
      yield* report(w, "a", { partKey: w.room.get("1").key });
      yield* w.wait("2 minutes");
      expect([(yield* w.settled(intent)).outcome, w.texts()]).toEqual(["sent", ["hi"]]);
    });
  }

  onQa("a file that is reported undelivered is still there for a retry", reporting, function* (w) {
    const attachments = [{ content: Buffer.from("bytes") }];
    const { id } = yield* w.gateway.send({ account: "chat", to: "you", attachments });
    yield* report(w, "a", { failure: refusal("permission") });
    const kept = yield* w.gateway.run(Effect.flatMap(Blobs, (blobs) => blobs.open(`${id}.0`)));
    expect(kept.size).toBe(5);
  });

  const retry = (w, id) =>
    w.gateway.run(
      Effect.gen(function* () {
        const intent = yield* (yield* IntentStore).get(id);
        const retried = { type: "retried", expiresAt: intent.expiresAt, identity: intent.identity };
        yield* (yield* makeIntentWriter()).apply(intent, [retried]);
      }),
    );

  const repeats = {
    "the same report again": { key: "a" },
    "the same report again, with no message id": { key: "a", receipt: {} },
    "another report on the first attempt": { key: "b" },
  };
  for (const [name, { key, ...more }] of Object.entries(repeats)) {
    for (const when of ["before", "after"]) {
      onQa(`after an operator's retry, ${name} changes nothing, ${when} the second attempt`, reporting, function* (w) {
        const intent = yield* w.send("hi");
        const failed = { partKey: w.room.get("1").key, failure: refusal("permission"), ...more };
        yield* report(w, "a", failed);
        yield* retry(w, intent.id);
        if (when === "after") yield* w.settled(intent);
        yield* report(w, key, failed);
        expect(yield* w.settled(intent)).toMatchObject({ outcome: "sent", receipt: { platformMessageIds: ["2"] } });
        yield* report(w, "c", { ...failed, receipt: { platformMessageId: "2" } });
        expect((yield* w.settled(intent)).outcome).toBe("failed");
      });
    }
  }

  onQa("Accepted, then failed", reporting, function* (w) {
    const intent = yield* w.send("hi");
    yield* report(w, "a", { failure: refusal("permission") });
    yield* report(w, "b", { partKey: w.room.get("1").key });
    expect(yield* w.settled(intent)).toMatchObject({ outcome: "failed", failure: refusal("permission") });
    expect(w.gateway.events.findLast(({ type }) => type === "intent").intent.status).toBe("failed");
  });
});

describe("Telegram's send faults", () => {
  const THREE = ["a", "b", "c"].map((letter) => letter.repeat(4000));

  onTelegram("three 429s running", {}, function* (w) {
    w.fail({ times: 3, answer: { status: 429, retryAfter: 5 } });
    expect(yield* w.send("hi")).toMatchObject({
      outcome: "sent",
      attempt: 1,
      receipt: { possibleDuplicate: undefined },
    });
    expect([w.texts(), gaps(w.calls())]).toEqual([["hi"], [5000, 5000, 5000]]);
  });

  onTelegram("one 5xx", {}, function* (w) {
    w.fail({ answer: { status: 502 } });
    expect([(yield* w.send("hi")).receipt.possibleDuplicate, w.texts()]).toEqual([true, ["hi"]]);
  });

  onTelegram("a 500 on part two of three", {}, function* (w) {
    w.fail({ when: ({ text }) => text[0] === "b", answer: { status: 500 } });
    expect((yield* w.send(THREE.join("\n\n"))).receipt.platformMessageIds).toHaveLength(3);
    expect(w.texts()).toEqual(THREE);
  });

  onTelegram("Retry after a lost response: a closed socket is doubt, and its duplicate is flagged", {}, function* (w) {
    w.fail({ accepted: true, answer: "reset" });
    expect([(yield* w.send("hi")).receipt.possibleDuplicate, w.texts()]).toEqual([true, ["hi", "hi"]]);
    expect(w.gateway.events.map(({ intent }) => intent?.status)).toContain("unknown_after_send");
  });

  onTelegram(
    "Retry after a lost response: a refused connection is simply retried",
    { onUnknown: "hold" },
    function* (w) {
      w.fail({ answer: "refuse" });
      expect([(yield* w.send("hi")).receipt.possibleDuplicate, w.texts()]).toEqual([undefined, ["hi"]]);
    },
  );

  onTelegram("a second send does not overtake a throttled one", {}, function* (w) {
    w.fail({ answer: { status: 429, retryAfter: 30 } });
    yield* w.submit("first");
    yield* w.send("second");
    expect(w.texts()).toEqual(["first", "second"]);
  });

  onTelegram("429 drops or freezes traffic", { pacing: "off" }, function* (w) {
    const five = ["1", "2", "3", "4", "5"];
    w.fail({
      when: ({ text, chat_id }) => text === "2" && Number(chat_id) === 7,
      times: 9,
      answer: { status: 429, retryAfter: 5 },
    });
    for (const text of five) yield* Effect.all([w.submit(text, { to: "7" }), w.submit(text, { to: "8" })]);
    yield* w.wait(1);
    expect([w.texts(7), w.texts(8)]).toEqual([["1"], five]);
    yield* w.wait("1 minute");
    expect(w.texts(7)).toEqual(five);
    expect((yield* w.gateway.intents).map(({ attempt }) => attempt)).toEqual(Array(10).fill(1));
  });

  onTelegram("Code fence across parts", {}, function* (w) {
    const code = ["x".repeat(4090), ...Array.from({ length: 300 }, (_, line) => `line(${line});`)].join("\n");
    const opening = "word ".repeat(200).trim();
    yield* w.send(`\`\`\`js ${opening}\n${code}\n\`\`\``);
    // What follows the language's name on the opening line is kept, above the code.
    const [above, ...parts] = w.fake.visible(ALICE.id);
    expect([above.text, parts.map(({ text }) => text).join("\n")]).toEqual([opening, code]);
    for (const { text, entities } of parts) {
      expect(entities).toMatchObject([{ type: "pre", offset: 0, length: text.length }]);
    }
  });
});

describe("a store that fails", () => {
  const failed = new StoreError({ message: "disk" });
  const nthCommit = (n, phase) => {
    let seen = 0;
    return faultAt((boundary) => boundary.at === "commit" && boundary.phase === phase && ++seen === n, failed);
  };

  onQa("a receipt is kept in hand until it is stored", { recovery: "none" }, function* (w) {
    yield* w.wait(0);
    w.gateway.inject(nthCommit(2, "before"));
    expect([(yield* w.send("hi")).receipt.possibleDuplicate, w.texts()]).toEqual([undefined, ["hi"]]);
  });

  onQa("a waiting caller hears of a commit that landed and reported failure", {}, function* (w) {
    yield* w.wait(0);
    w.gateway.inject(nthCommit(2, "after"));
    expect((yield* w.gateway.run(Effect.flatMap(Outbox, ({ send }) => send(w.request("hi"))))).status).toBe("sent");
  });

  onQa("such a commit does not double a best_effort send", { recovery: "none" }, function* (w) {
    w.fail({ answer: refusal("rate_limit") });
    yield* w.submit("ahead");
    yield* w.wait(1);
    w.gateway.inject(nthCommit(1, "after"));
    yield* w.submit("hi", { durability: "best_effort" });
    yield* w.wait();
    expect(w.texts()).toEqual(["ahead", "hi"]);
  });
});

describe("accounts", () => {
  const dropping = () => {
    const source = ({ ready }) => Effect.zipRight(Effect.delay(ready, "20 seconds"), Effect.never);
    return { adapter: { send: { needsSource: true }, receive: { source } } };
  };

  onQa("Channel not ready", dropping, function* (w) {
    yield* w.say("hi");
    yield* w.wait("19 seconds");
    expect([w.heard(), w.calls()]).toEqual([["hi"], []]);
    yield* w.wait();
    expect([w.texts(), (yield* w.gateway.intents)[0].attempt]).toEqual([["re: hi"], 1]);
    expect(w.gateway.events.map(({ intent }) => intent?.status)).not.toContain("unknown_after_send");
  });

  onQa("under another bot's credentials, old work is held", {}, function* (w) {
    w.fail({ answer: refusal("rate_limit") });
    yield* w.wait(0);
    const intent = yield* w.submit("old");
    yield* w.wait(1);
    yield* w.restartWith({ name: "another" });
    yield* w.send("new");
    expect([(yield* w.settled(intent)).held, w.texts()]).toEqual([true, ["new"]]);
  });

  onQa("a paused account accepts work and starts none, across a restart", {}, function* (w) {
    const setPaused = (paused) => w.gateway.run(Effect.flatMap(Accounts, (all) => all.setPaused("chat", paused)));
    yield* Effect.all([w.wait(0), setPaused(true), w.gateway.restart, w.say("hi"), w.submit("news"), w.wait()]);
    expect([w.texts(), w.heard()]).toEqual([[], []]);
    yield* Effect.all([setPaused(false), w.wait()]);
    expect(w.texts()).toEqual(["news", "re: hi"]);
  });

  const failing = (source, more?) => () => {
    const began = [];
    const timed = (context) =>
      Effect.clockWith((clock) => source(context, began.push(clock.unsafeCurrentTimeMillis()), began));
    return { adapter: { receive: { source: timed, ...more } } };
  };
  const opensAndFails = ({ ready }, count, began) =>
    Effect.zipRight(ready, notSent("transient", `${count}: ${began.at(-1) - began.at(-2)}`));

  onQa("a source that opens and fails is tried less and less often", failing(opensAndFails), function* (w) {
    yield* w.wait("5 minutes");
    const [count, gap] = w.gateway.status("chat").reason.split(": ").map(Number);
    expect(count).toBeLessThan(30);
    expect(gap).toBeGreaterThan(15_000);
  });

  const silentOnce = ({ ready }, count) => Effect.zipRight(count === 1 ? ready : maybeSent("restarted"), Effect.never);
  onQa("a silent source is restarted", failing(silentOnce, { stallAfterMs: 5000 }), function* (w) {
    yield* w.wait("4 seconds");
    expect(w.gateway.status("chat").state).toBe("connected");
    yield* w.wait();
    expect(w.gateway.status("chat").reason).toBe("restarted");
  });

  for (const [times, state, shown] of [
    [2, "connected", ["re: hi"]],
    [1e6, "reconnecting", []],
  ]) {
    onTelegram(`409 conflict: ${times} times`, { accounts: { other: { channel: "qa" } } }, function* (w) {
      w.fail({ method: "getUpdates", times, answer: { status: 409, description: "Conflict" } });
      yield* w.gateway.restart;
      w.fake.say("hi");
      yield* w.wait("1 minute");
      expect([w.gateway.status("chat").state, w.texts()]).toEqual([state, shown]);
      expect(w.gateway.logs.join()).toContain("Another program is polling");
      expect((yield* w.send("hi", { account: "other" })).outcome).toBe("sent");
    });
  }
});
