import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { REFUSED, scene } from "./world.js";

describe("intents", () => {
  scene(
    "a retry sends only the parts that have no receipt",
    function* ({ gateway, room, send, call }) {
      room.fail({ answer: REFUSED, matching: "second" });
      const { id } = yield* send("the first paragraph\n\nthe second paragraph");
      expect(yield* call("showIntent", { id })).toMatchObject({ outcome: "partial_failed", parts: 2 });
      yield* call("retryIntent", { id });
      expect((yield* gateway.settled(id, "100 millis")).status).toBe("sent");
      expect(room.texts()).toEqual(["the first paragraph", "the second paragraph"]);
    },
    { maxLength: 25 },
  );

  scene("what cannot be done is refused, and changes nothing", function* ({ gateway, send, failed, refusal }) {
    const [sent, lost] = [yield* send("one"), yield* failed("two")];
    const before = yield* gateway.intents;
    for (const [name, input, _tag, words] of [
      ["retryIntent", { id: sent.id }, "InvalidState", "it is sent"],
      ["cancelIntent", { id: sent.id }, "InvalidState", "it is sent"],
      ["resolveIntent", { id: lost.id, as: "resend" }, "InvalidState", "not held"],
      ["retryIntent", { id: "nothing" }, "NotFound", "nothing"],
      ["retryIntents", {}, "InvalidRequest", '"status" is required'],
      ["retryIntents", { status: "sent" }, "InvalidRequest", "one of failed"],
      ["retryIntents", { status: "failed", acount: "b" }, "InvalidRequest", 'Did you mean "account"'],
      ["retryIntents", { status: "failed", since: "2027-02-30" }, "InvalidRequest", '"since"'],
      ["listIntents", { until: "5" }, "InvalidRequest", '"until"'],
      ["listIntents", { cursor: "'; --" }, "InvalidRequest", '"cursor"'],
      ["pauseAccount", { id: "c" }, "NotFound", 'no account "c"'],
      ["retryInboxEvent", { id: sent.id }, "NotFound", "no inbound event"],
    ]) {
      expect(yield* refusal(name, input)).toMatchObject({ _tag, message: expect.stringContaining(words) });
    }
    expect(yield* gateway.intents).toEqual(before);
  });

  scene("cancelling a send that is backing off frees its lane at once", function* ({ gateway, room, submit, call }) {
    room.fail({ answer: { kind: "transient", certainty: "not_sent", message: "busy" }, matching: "stuck", times: 99 });
    const [stuck, next] = [yield* submit("stuck"), yield* submit("next")];
    yield* gateway.advance("10 seconds");
    expect(room.texts()).toEqual([]);
    expect(yield* call("cancelIntent", { id: stuck.id })).toMatchObject({ status: "cancelled" });
    yield* gateway.settled(next.id, "10 millis");
    expect(room.texts()).toEqual(["next"]);
  });

  scene(
    "a send that is cancelled behind one in flight never leaves",
    function* ({ gateway, room, submit, call, refusal }) {
      yield* call("pauseAccount", { id: "a" });
      room.fail({ answer: "hang", matching: "one" });
      const [one, two, three] = yield* Effect.forEach(["one", "two", "three"], (text) => submit(text));
      yield* call("resumeAccount", { id: "a" });
      yield* gateway.advance("1 second");
      expect((yield* refusal("cancelIntent", { id: one.id })).message).toContain("it is sending");
      yield* call("cancelIntent", { id: two.id });
      yield* gateway.settled(three.id);
      expect(room.texts()).toEqual(["three"]);
    },
  );

  scene("a held send is resolved as sent, or sent again and flagged", function* ({ gateway, room, held, call }) {
    const [seen, missing] = [yield* held("seen"), yield* held("missing")];
    expect(yield* call("resolveIntent", { id: seen.id, as: "sent", platformMessageId: "77" })).toMatchObject({
      status: "sent",
      receipt: { platformMessageIds: ["77"] },
    });
    yield* call("resolveIntent", { id: missing.id, as: "resend" });
    expect(yield* gateway.settled(missing.id)).toMatchObject({ status: "sent", possibleDuplicate: true });
    expect(room.texts()).toEqual(["missing"]);
    expect((yield* call("trace", { id: "77" })).stories[0].timeline.at(-1).detail).toBe("77, by an operator");
  });

  scene(
    "work held for another identity goes out under the present one",
    function* ({ gateway, room, submit, config, call }) {
      yield* call("pauseAccount", { id: "a" });
      const { id } = yield* submit("old");
      yield* gateway.stop;
      yield* gateway.start(config({ name: "someone else" }));
      yield* call("resumeAccount", { id: "a" });
      expect((yield* gateway.settled(id)).held).toBe(true);
      yield* call("retryIntent", { id });
      yield* gateway.advance("1 second");
      expect(room.visible()).toMatchObject([{ text: "old", sender: "someone else" }]);
    },
  );

  scene(
    "bulk changes go a page at a time, in order, and only to what matches",
    function* ({ gateway, room, other, submit, failed, call }) {
      const texts = Array.from({ length: 230 }, (_, index) => `message ${index}`);
      room.fail({ answer: REFUSED, times: texts.length });
      for (const text of texts) yield* submit(text);
      yield* failed("elsewhere", { account: "b" });
      const first = yield* call("retryIntents", { status: "failed", account: "a" });
      const second = yield* call("retryIntents", { status: "failed", account: "a", cursor: first.next });
      expect([first.changed, second.changed, second.next]).toEqual([200, 30, undefined]);
      yield* gateway.until(() => room.texts().length === texts.length);
      expect([room.texts(), other.texts()]).toEqual([texts, []]);
    },
  );

  scene("a bulk change names what it could not do", function* ({ gateway, room, submit, call }) {
    room.fail({ answer: "hang" });
    const [{ id }] = [yield* submit("in flight"), yield* submit("behind")];
    yield* gateway.advance("1 second");
    expect(yield* call("cancelIntents", { status: "waiting" })).toMatchObject({ changed: 1, refused: [{ id }] });
  });
});

describe("the inbox", () => {
  scene(
    "a failed turn is run again once, and an answered one never",
    function* ({ gateway, room, agent, say, call, refusal }) {
      agent.broken = true;
      yield* say("hello");
      const [event] = (yield* call("listInbox", { status: "failed" })).items;
      expect(event).toMatchObject({ reason: "out of credit", to: "you", sender: "you" });
      agent.broken = false;
      expect(yield* call("retryInboxEvents", { status: "failed" })).toMatchObject({ changed: 1 });
      yield* gateway.advance("100 millis");
      expect(room.texts()).toEqual([expect.stringContaining("Sorry"), "you said hello"]);
      expect(yield* refusal("retryInboxEvent", { id: event.id })).toMatchObject({ _tag: "InvalidState" });
    },
  );
});

describe("accounts", () => {
  scene("a pause outlives a crash", function* ({ gateway, room, submit, call }) {
    yield* call("pauseAccount", { id: "a" });
    const { id } = yield* submit("later");
    yield* gateway.restart;
    yield* gateway.advance("1 minute");
    expect([gateway.status("a").state, room.texts()]).toEqual(["paused", []]);
    yield* call("resumeAccount", { id: "a" });
    expect((yield* gateway.settled(id, "1 second")).status).toBe("sent");
  });

  scene(
    "a stranger is heard between approval and revocation",
    function* ({ room, say, call, refusal }) {
      yield* say("one");
      const [{ code }] = (yield* call("listPairings", { status: "requested" })).items;
      expect((yield* call("listPairings", { account: "b" })).items).toEqual([]);
      expect(yield* refusal("approvePairing", { code: "WRONG" })).toMatchObject({ _tag: "NotFound" });
      yield* call("approvePairing", { code: code.toLowerCase() });
      yield* say("two");
      yield* call("revokePairing", { who: "you" });
      yield* say("three");
      expect(room.texts().filter((text) => text.startsWith("you said"))).toEqual(["you said two"]);
    },
    { dm: "pairing" },
  );
});

describe("sent messages", () => {
  scene(
    "edits and a deletion follow the message as it grows and shrinks",
    function* ({ room, send, call, refusal }) {
      const { id } = yield* send("short");
      const edit = (id, text) => call("editMessage", { id, text, wait: true });
      yield* edit(id, "the first paragraph\n\nthe second paragraph");
      expect(room.texts()).toEqual(["the first paragraph", "the second paragraph"]);
      yield* edit(id, "short again");
      expect(room.texts()).toEqual(["short again"]);
      yield* edit(room.visible()[0].id, "the third paragraph\n\nthe fourth paragraph");
      expect(yield* refusal("editMessage", { id, text: "" })).toMatchObject({ _tag: "InvalidMessage" });
      expect(yield* call("deleteMessage", { id, wait: true })).toMatchObject({ outcome: "sent" });
      expect(room.texts()).toEqual([]);
    },
    { maxLength: 25 },
  );

  scene(
    "a platform id that two chats share is not guessed at",
    function* ({ room, other, send, failed, call, refusal }) {
      yield* Effect.all([send("on a"), send("on b", { account: "b" })]);
      expect((yield* refusal("deleteMessage", { id: "1" })).message).toContain("several chats");
      yield* call("deleteMessage", { id: "1", account: "b", wait: true });
      expect([room.texts(), other.texts()]).toEqual([["on a"], []]);
      expect((yield* refusal("deleteMessage", { id: (yield* failed("never")).id })).message).toContain("it is failed");
    },
  );

  scene("another identity's message is left alone", function* ({ gateway, send, config, refusal }) {
    const { id } = yield* send("mine");
    yield* gateway.stop;
    yield* gateway.start(config({ name: "someone else" }));
    yield* gateway.advance("1 second");
    expect((yield* refusal("deleteMessage", { id })).message).toContain("was someone else");
  });
});
