import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { Admin } from "../../src/services/admin/Admin.js";
import { faultAt } from "../../src/testing/index.js";
import { LONG, onQa, onTelegram, refusal } from "../services/harness.js";

const KEY = { updateKey: "disk" };
const THROTTLED = { answer: refusal("rate_limit", { retryAfterMs: 5000 }) };
const admin = (w, name, input) => w.gateway.run(Effect.flatMap(Admin, (it) => it[name](input)));

describe("updateKey", () => {
  onQa("replaces a message that still waits, which is never shown", {}, function* (w) {
    w.fail(THROTTLED);
    const firing = yield* w.submit("firing", KEY);
    yield* w.wait(100);
    yield* w.send("resolved", KEY);
    expect(w.everShown).toEqual(["resolved"]);
    expect(yield* w.settled(firing)).toMatchObject({
      status: "cancelled",
      failure: { message: "replaced by an update" },
    });
  });

  onTelegram("edits a message that was sent, across a restart", {}, function* (w) {
    const first = yield* w.send("firing", KEY);
    yield* w.gateway.restart;
    const second = yield* w.send("resolved", KEY);
    expect(w.texts()).toEqual(["resolved"]);
    expect(second.receipt.platformMessageIds).toEqual(first.receipt.platformMessageIds);
  });

  onQa("an update that replaces a waiting edit still edits the original", {}, function* (w) {
    yield* w.send("1", KEY);
    w.fail({ ...THROTTLED, operation: "edit" });
    yield* w.submit("2", KEY);
    yield* w.wait(100);
    yield* w.send("3", KEY);
    expect([w.texts(), w.everShown]).toEqual([["3"], ["1", "3"]]);
  });

  onQa("waits for a message whose fate is unknown, and then edits it", {}, function* (w) {
    w.fail({ accepted: true, answer: "hang" });
    yield* w.submit("firing", KEY);
    yield* w.wait(100);
    yield* w.send("resolved", KEY);
    expect(w.texts()).toEqual(["resolved"]);
  });

  onQa("adds and deletes parts to fit", { maxLength: 20 }, function* (w) {
    yield* w.send("short", KEY);
    yield* w.send(LONG, KEY);
    expect(w.texts()).toHaveLength(3);
    yield* w.send("short again", KEY);
    expect(w.texts()).toEqual(["short again"]);
  });

  onQa(
    "answers the message where there are no edits",
    { adapter: { capabilities: { live: { edit: false } } } },
    function* (w) {
      yield* w.send("firing", KEY);
      yield* w.send("resolved", KEY);
      const [first, second] = w.room.visible();
      expect([second.text, second.replyToId]).toEqual(["resolved", first.id]);
    },
  );

  for (const answer of [refusal("not_found", { missing: "message" }), refusal("permission")]) {
    onQa(`an edit that is refused (${answer.kind}) becomes a new message, and deletes nothing`, {}, function* (w) {
      yield* w.send("1", KEY);
      w.fail({ operation: "edit", answer });
      yield* w.send("2", KEY);
      yield* w.send("3", KEY);
      expect(w.texts()).toEqual(["1", "3"]);
    });
  }

  onQa("holds within one conversation, and many at once leave the last", {}, function* (w) {
    yield* w.send("elsewhere", { ...KEY, to: "other" });
    const all = yield* Effect.forEach([..."abcdefgh"], (text) => w.submit(text, KEY), { concurrency: "unbounded" });
    yield* Effect.forEach(all, w.settled);
    expect(w.texts()).toEqual(["elsewhere", "h"]);
  });
});

describe("a send that has not ended", () => {
  onQa("is edited in place, and deleted by cancelling it", {}, function* (w) {
    w.fail(THROTTLED);
    const [first, second] = [yield* w.submit("typo"), yield* w.submit("regret")];
    yield* w.wait(100);
    expect(yield* admin(w, "editMessage", { id: first.id, text: "fixed" })).toMatchObject({ id: first.id });
    expect(yield* admin(w, "deleteMessage", { id: second.id })).toMatchObject({ id: second.id, status: "cancelled" });
    yield* w.wait();
    expect(w.everShown).toEqual(["fixed"]);
  });

  onQa("keeps its schedule when it is edited", {}, function* (w) {
    const { id } = yield* w.submit("typo", { sendAt: w.gateway.time.now() + 60_000 });
    yield* admin(w, "editMessage", { id, text: "fixed", wait: true });
    yield* w.wait("50 seconds");
    expect(w.texts()).toEqual([]);
    yield* w.wait("15 seconds");
    expect(w.everShown).toEqual(["fixed"]);
  });

  for (const [name, input, texts] of [
    ["editMessage", { text: "fixed" }, ["fixed"]],
    ["deleteMessage", {}, []],
  ]) {
    onQa(`${name} follows a request that is in flight`, {}, function* (w) {
      w.fail({ accepted: true, answer: "hang" });
      const { id } = yield* w.submit("typo");
      yield* w.wait(100);
      expect(yield* admin(w, name, { id, ...input, wait: true })).toMatchObject({ outcome: "sent" });
      expect(w.texts()).toEqual(texts);
    });
  }

  onQa("can be quoted by its intent's id, but only in its own chat", {}, function* (w) {
    w.fail(THROTTLED);
    const { id } = yield* w.submit("question");
    w.gateway.inject(faultAt(({ at, part }) => at === "send" && part.text === "answer", "crash"));
    yield* w.send("answer", { replyToId: id });
    const [question, answer] = w.room.visible();
    expect([w.texts(), answer.replyToId]).toEqual([["question", "answer"], question.id]);
    expect((yield* Effect.flip(w.submit("answer", { replyToId: id, to: "other" }))).message).toContain("in this chat");
  });
});
