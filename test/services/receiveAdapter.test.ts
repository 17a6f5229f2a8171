import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import { Admin } from "../../src/index.js";
import { DeliveryError } from "../../src/sdk/index.js";
import { AccountStore } from "../../src/services/ports/store/AccountStore.js";
import { onQa, refusal } from "./harness.js";

const slow = (turn) => [5000, `re: ${turn.text}`];
const ROOM = { target: { kind: "group", id: "room" } };
const eventOf = (id, text = id, more = {}, kind = "message") => ({
  kind,
  key: id,
  message: { id, text, target: { kind: "direct", id: "you" }, sender: { id: "you" }, ...more },
});

/** Events reach the adapter as they are, not as JSON, so that they can hold anything. */
const onAdapter = (name, { receive, capabilities = {}, ...options }, body) => {
  let next = [];
  const webhook = (_, receiver) => Effect.as(receiver.accept(next), {});
  onQa(name, { ...options, adapter: { capabilities, receive: { webhook, ...receive } } }, function* (w) {
    /** Gives the response, and how long the platform waited for it. */
    const post = Effect.fnUntraced(function* (...events) {
      const began = w.gateway.time.now();
      next = events;
      const { status } = yield* w.gateway.webhook("chat", { body: {} });
      return { status, waited: w.gateway.time.now() - began };
    });
    yield* body({ ...w, post });
  });
};

describe("a receive adapter's classify", () => {
  const classify = ({ message: { text } }) => {
    if (text === "throws") throw new Error("no class");
    if (text === "invalid") return { kind: "odd" };
    if (text === "poll closed") return { kind: "lifecycle", canStartAgentTurn: false };
    return text === "👍" ? { kind: "reaction", canStartAgentTurn: true } : undefined;
  };
  onAdapter("decides what starts a turn, and its mistakes cost one event", { receive: { classify } }, function* (w) {
    yield* w.post(
      ...["throws", "invalid", "poll closed", "hi"].map((text) => eventOf(text)),
      eventOf("r", "👍", {}, "reaction"),
    );
    yield* w.wait();
    expect(w.heard()).toEqual(["hi", "👍"]);
    expect((yield* w.endings).slice(0, 3)).toEqual([
      expect.stringMatching(/^dropped: .*no class/),
      expect.stringMatching(/^dropped: .*canStartAgentTurn|kind/s),
      "done: lifecycle_starts_no_turn",
    ]);
  });
});

describe("a receive adapter's preflight", () => {
  const seen = [];
  const preflight = ({ message }) => {
    seen.push(message.id);
    if (message.id === "flaky" && seen.filter((id) => id === "flaky").length < 3)
      return new DeliveryError(refusal("transient"));
    const results = {
      spam: Effect.succeed({ admission: { kind: "drop", reason: "spam" } }),
      ping: Effect.succeed({ admission: { kind: "handled", reason: "pong" } }),
      quiet: Effect.succeed({ admission: { kind: "observeOnly" } }),
      broken: Effect.die("no key"),
      stuck: Effect.never,
    };
    return results[message.id] ?? Effect.succeed({ message: { ...message, text: message.text.toUpperCase() } });
  };
  const options = { dm: "allowlist", allowFrom: ["you"], receive: { preflight } };

  onAdapter("ends or replaces a message, once, and never lets a stranger in", options, function* (w) {
    const events = ["spam", "ping", "quiet", "secret"].map((id) => eventOf(id));
    yield* w.post(
      ...events,
      eventOf("own", "x", { sender: { id: "bot", isSelf: true } }),
      eventOf("eve", "x", { sender: { id: "eve" } }),
    );
    yield* Effect.all([w.post(...events), w.wait()]);
    expect(seen).toEqual(["spam", "ping", "quiet", "secret", "eve"]);
    expect(w.texts()).toEqual(["re: SECRET"]);
    expect(yield* w.endings).toEqual([
      ...["dropped: spam", "done: pong", "done: observed", "done: answered"],
      ...["dropped: self_echo", "dropped: sender_not_allowed"],
    ]);
  });

  onAdapter("is retried if it may pass, and otherwise fails closed with the cause", options, function* (w) {
    yield* Effect.all([w.post(eventOf("flaky"), eventOf("broken"), eventOf("stuck"), eventOf("next")), w.wait()]);
    expect(w.heard()).toEqual(["FLAKY", "NEXT"]);
    expect((yield* w.endings).slice(1, 3)).toEqual([
      "dropped: preflight failed: The channel failed: no key",
      "dropped: preflight failed: No answer within 5 s",
    ]);
  });
});

describe("acknowledging each event in its own way", () => {
  const ackPolicy = ({ message }) => ({ order: "after_durable_send", typing: "immediate" })[message.id];

  onAdapter("an adapter chooses a policy for each", { agent: slow, receive: { ackPolicy } }, function* (w) {
    expect((yield* w.post(eventOf("order"))).waited).toBe(5000);
    expect((yield* w.post(eventOf("chat"))).waited).toBe(0);
    yield* w.wait();
    w.gateway.setStoreDown(true);
    expect((yield* w.post(eventOf("typing"))).status).toBe(200);
    expect((yield* w.post(eventOf("after"))).status).toBe(503);
    w.gateway.setStoreDown(false);
    yield* Effect.all([w.post(eventOf("after")), w.wait("20 seconds")]);
    expect(w.heard()).toEqual(["order", "chat", "typing", "after"]);
  });

  const urgent = ({ message }) =>
    message.id === "urgent" ? { kind: "message", canStartAgentTurn: true, requiresImmediateAck: true } : undefined;
  const waiting = { agent: slow, ack: "after_durable_send", receive: { classify: urgent } };

  onAdapter("requiresImmediateAck waits for the store, and not for the turn", waiting, function* (w) {
    expect((yield* w.post(eventOf("plain"))).waited).toBe(5000);
    for (const event of [eventOf("urgent"), eventOf("b", "b", {}, "interaction"), eventOf("c", "/c", {}, "command")])
      expect(yield* w.post(event)).toEqual({ status: 200, waited: 0 });
    expect(yield* w.gateway.inbox).toHaveLength(4);
  });

  onAdapter("events that wait for the store are bounded in bytes", { ack: "immediate" }, function* (w) {
    const large = (id) => eventOf(id, id, { metadata: "x".repeat(6 * 2 ** 20), sender: { id: "bot", isSelf: true } });
    yield* w.wait(0);
    w.gateway.setStoreDown(true);
    const statuses = yield* Effect.forEach(["a", "b", "c"], (id) =>
      Effect.map(w.post(large(id)), ({ status }) => status),
    );
    expect(statuses).toEqual([200, 200, 503]);
    w.gateway.setStoreDown(false);
    yield* w.wait();
    expect((yield* w.post(large("c"))).status).toBe(200);
  });
});

describe("kinds of event", () => {
  const group = { groups: "open", allowFrom: ["you"] };

  onAdapter("a slash command needs no mention, and a lifecycle event starts no turn", group, function* (w) {
    yield* w.post(
      eventOf("a", "/weather Oslo", ROOM, "command"),
      eventOf("b", "/new", ROOM, "command"),
      eventOf("c", "Ada joined", ROOM, "lifecycle"),
    );
    yield* w.wait();
    expect(w.heard()).toEqual(["/weather Oslo"]);
    expect(yield* w.endings).toEqual(["done: answered", "done: command", "done: lifecycle_starts_no_turn"]);
  });

  const greets = { classify: ({ kind }) => ({ kind, canStartAgentTurn: true }) };
  onAdapter("a lifecycle event starts one if its adapter says so", { ...group, receive: greets }, function* (w) {
    yield* Effect.all([w.post(eventOf("c", "Ada joined", ROOM, "lifecycle")), w.wait()]);
    expect(w.heard()).toEqual(["Ada joined"]);
  });

  onAdapter("commands are read from textForCommands", {}, function* (w) {
    yield* w.post(eventOf("a", "/new@bot", { textForCommands: "/new" }), eventOf("b", "/new", { textForCommands: "" }));
    yield* w.wait();
    expect([yield* w.endings, w.heard()]).toEqual([["done: command", "done: answered"], ["/new"]]);
  });

  onAdapter("an event that cannot be stored is recorded and skipped", {}, function* (w) {
    yield* Effect.all([w.post(eventOf("a", "a", { replyContext: 1n }), eventOf("b")), w.wait()]);
    expect(yield* w.endings).toEqual([expect.stringMatching(/^dropped: .*BigInt/), "done: answered"]);
  });
});

describe("a delivery report", () => {
  const reporting = { capabilities: { delivery: { evidence: true } } };
  onAdapter("that comes again is not applied to the retried send", reporting, function* (w) {
    const { id } = yield* w.send("hi");
    const report = {
      kind: "evidence",
      key: "r",
      partKey: w.room.get("1").key,
      receipt: {},
      failure: refusal("permission"),
    };
    yield* w.post(report);
    expect((yield* w.settled({ id })).outcome).toBe("failed");
    yield* Effect.all([w.gateway.run(Effect.flatMap(Admin, (admin) => admin.retryIntent({ id }))), w.wait()]);
    yield* w.post(report);
    expect((yield* w.settled({ id })).outcome).toBe("sent");
  });
});

describe("a node that has lost its account", () => {
  const depose = (w) => w.gateway.run(Effect.flatMap(AccountStore, (store) => store.takeOver("chat")));
  const claims = (w) =>
    Effect.map(w.gateway.inbox, (records) => records.map(({ status, attempts }) => [status, attempts]));

  onAdapter("stores a message, and does not claim it", {}, function* (w) {
    yield* Effect.all([w.wait(0), depose(w)]);
    expect((yield* w.post(eventOf("a"))).status).toBe(200);
    expect([yield* claims(w), w.heard()]).toEqual([[["pending", 0]], []]);
  });

  onAdapter("claims no message that was waiting", { agent: [300] }, function* (w) {
    yield* Effect.all([w.post(eventOf("a"), eventOf("b")), depose(w), w.wait(400)]);
    expect(w.heard()).toEqual(["a"]);
    expect((yield* claims(w))[1]).toEqual(["pending", 0]);
  });
});

describe("an agent's fiber and scope", () => {
  const ref = FiberRef.unsafeMake("unset");
  const log = [];
  const agent = ({ text }) => [
    Effect.flatMap(FiberRef.getAndSet(ref, text), (found) => Effect.sync(() => log.push(`${text} found ${found}`))),
    Effect.forkScoped(Effect.onInterrupt(Effect.never, () => Effect.sync(() => log.push(`${text} ended`)))),
    100,
    "ok",
  ];
  onAdapter("end with its turn", { agent }, function* (w) {
    yield* Effect.all([w.post(eventOf("a"), eventOf("b")), w.wait()]);
    expect(log).toEqual(["a found unset", "a ended", "b found unset", "b ended"]);
  });
});
