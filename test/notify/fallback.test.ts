import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { advanceChain } from "../../src/domain/intent/ChainPolicy.js";
import { Admin } from "../../src/services/admin/Admin.js";
import { Outbox } from "../../src/services/outbound/Outbox.js";
import { asCaller } from "../../src/services/runtime/Caller.js";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { FILE, onQa, refusal } from "../services/harness.js";

const SMS = { account: "sms", to: "phone" };
const KICKED = { answer: refusal("permission") };
const THROTTLED = { answer: refusal("rate_limit", { retryAfterMs: 60_000 }) };
const admin = (w, name, input?) => w.gateway.run(Effect.flatMap(Admin, (it) => it[name](input)));

/** A second account, `sms`, on a platform of its own. */
const withSms = (name, options, body) => {
  const sms = makeQaRoom();
  onQa(name, { ...options, accounts: { sms: { channel: qaChannel(sms) } } }, (w) => body(w, sms));
};

describe("a fallback", () => {
  withSms("is not used when the first destination gets the message", {}, function* (w, sms) {
    const sent = yield* w.send("hi", { fallback: [{ ...SMS, afterMs: 1000 }] });
    yield* w.wait();
    expect([sent.outcome, w.texts(), sms.texts()]).toEqual(["sent", ["hi"], []]);
    expect((yield* admin(w, "listIntents", { limit: 1 })).items.map(({ id }) => id)).toEqual([sent.id]);
    expect((yield* admin(w, "listIntents")).items).toHaveLength(1);
  });

  withSms("takes over from a refusal, with one id, one trace and one outcome", {}, function* (w, sms) {
    w.fail(KICKED);
    const request = { fallback: [SMS], attachments: [FILE], idempotencyKey: "k", metadata: { order: 7 } };
    const sent = yield* w.send("hi", request);
    expect(sent).toMatchObject({
      outcome: "sent",
      metadata: { order: 7 },
      chain: { deliveredBy: sent.chain.steps[1].id },
    });
    expect(
      sms
        .visible()
        .map(({ file }) => file?.size)
        .filter(Boolean),
    ).toEqual([3]);
    expect((yield* w.send("hi", request)).id).toBe(sent.id);

    const [story] = (yield* admin(w, "trace", { id: sent.chain.steps[1].id })).stories;
    expect(story.intents.map(({ account, status }) => [account, status])).toEqual([
      ["chat", "sent"],
      ["chat", "cancelled"],
      ["sms", "sent"],
    ]);
    expect(story.timeline.find(({ event }) => event === "fell back").detail).toContain("no: permission");
    expect((yield* admin(w, "getStatus")).problems).toEqual([]);
  });

  for (const [why, fields] of [
    ["is still unsent after a time", { fallback: [{ ...SMS, afterMs: 5000 }] }],
    ["expires", { fallback: [SMS], expiresInMs: 5000 }],
  ]) {
    withSms(`takes over when the step before ${why}, which is withdrawn`, {}, function* (w, sms) {
      w.fail(THROTTLED);
      yield* w.submit("hi", fields);
      yield* w.wait(4900);
      expect(sms.texts()).toEqual([]);
      yield* w.gateway.restart;
      yield* w.wait("2 minutes");
      expect([w.texts(), sms.texts(), (yield* admin(w, "getStatus")).problems]).toEqual([[], ["hi"], []]);
    });
  }

  withSms("does not wait for a request that hangs, and admits a possible duplicate", {}, function* (w, sms) {
    w.fail({ accepted: true, answer: "hang" });
    const sent = yield* w.send("hi", { fallback: [{ ...SMS, afterMs: 1000 }] });
    expect([sent.updatedAt - sent.createdAt < 2000, sent.receipt.possibleDuplicate, sms.texts()]).toEqual([
      true,
      true,
      ["hi"],
    ]);
    yield* w.wait("2 minutes");
    expect([w.texts(), yield* w.settled(sent)]).toEqual([["hi"], sent]);
  });

  withSms("takes over from a step that is held", { onUnknown: "hold", recovery: "none" }, function* (w, sms) {
    w.fail({ answer: "reset" });
    expect([(yield* w.send("hi", { fallback: [SMS] })).outcome, sms.texts()]).toEqual(["sent", ["hi"]]);
  });

  withSms("takes over when the platform reports a failure later", {}, function* (w, sms) {
    const sent = yield* w.send("hi", { fallback: [SMS] });
    const evidence = { kind: "evidence", key: "r", receipt: sent.receipt.parts[0], failure: refusal("permission") };
    const report = Effect.flatMap(Outbox, (outbox) => outbox.queueOf("chat"));
    expect(yield* w.gateway.run(Effect.flatMap(report, (queue) => queue.applyEvidence(evidence)))).toContain(
      "a report on",
    );
    yield* w.wait();
    expect([sms.texts(), (yield* w.settled(sent)).chain.deliveredBy]).toEqual([["hi"], sent.chain.steps[1].id]);
  });

  withSms("fails once when every step fails, and a retry starts it again", {}, function* (w, sms) {
    w.fail({ ...KICKED, times: 2 });
    sms.fail(KICKED);
    const { id, outcome } = yield* w.send("hi", { fallback: [SMS] });
    expect([outcome, (yield* admin(w, "retryIntents", { status: "failed" })).changed]).toEqual(["failed", 1]);
    expect([(yield* w.settled({ id })).outcome, w.texts(), sms.texts()]).toEqual(["sent", [], ["hi"]]);
  });

  for (const name of ["cancelIntent", "deleteMessage"]) {
    withSms(`never starts after ${name}`, {}, function* (w, sms) {
      w.fail(THROTTLED);
      const { id } = yield* w.submit("hi", { fallback: [{ ...SMS, afterMs: 5000 }] });
      yield* w.wait(100);
      expect((yield* admin(w, name, { id })).status).toBe("cancelled");
      yield* w.wait("2 minutes");
      expect([w.texts(), sms.texts()]).toEqual([[], []]);
    });
  }

  withSms("counts `after` from the scheduled time, and carries an edit", {}, function* (w, sms) {
    w.fail(THROTTLED);
    const sendAt = w.gateway.time.now() + 20_000;
    const { id } = yield* w.submit("typo", { sendAt, fallback: [{ ...SMS, afterMs: 5000 }] });
    expect(yield* admin(w, "editMessage", { id, text: "hi" })).toMatchObject({ id, sendAt });
    const sent = yield* w.settled({ id });
    expect([sms.texts(), sent.updatedAt - sendAt >= 5000]).toEqual([["hi"], true]);
  });

  withSms("gets the updates of a message that it delivered", {}, function* (w, sms) {
    w.fail(KICKED);
    const fields = { updateKey: "disk", fallback: [SMS] };
    yield* w.send("firing", fields);
    yield* w.send("resolved", fields);
    expect([w.texts(), sms.texts()]).toEqual([[], ["resolved"]]);
  });

  withSms("gets the update of a message that it is still delivering", {}, function* (w, sms) {
    w.fail(KICKED);
    sms.fail({ accepted: true, answer: "hang" });
    const fields = { updateKey: "disk", fallback: [SMS] };
    yield* w.submit("firing", fields);
    yield* w.wait(100);
    yield* w.send("resolved", fields);
    expect([w.texts(), sms.texts()]).toEqual([[], ["resolved"]]);
  });

  withSms("is not put off by updates, and sends only the latest", {}, function* (w, sms) {
    w.fail(THROTTLED);
    for (const text of ["1", "2", "3"]) {
      yield* w.submit(text, { updateKey: "disk", fallback: [{ ...SMS, afterMs: 5000 }] });
      yield* w.wait(2000);
    }
    expect([w.texts(), sms.all().map(({ text, edits }) => [text, edits])]).toEqual([[], [["3", undefined]]]);
  });

  for (const [what, fields, cause] of [
    ["an unknown account", { fallback: [{ account: "nope", to: "x" }] }, 'fallback[0]: There is no account "nope"'],
    ["more than five destinations", { fallback: Array(6).fill(SMS) }, "more than 5"],
    ["no store", { fallback: [SMS], durability: "disabled" }, "needs the store"],
    ["too much metadata", { metadata: { a: "x".repeat(5000) } }, "4096 bytes"],
  ]) {
    withSms(`a send with ${what} is refused, and nothing is stored`, {}, function* (w) {
      const { message } = yield* Effect.flip(w.submit("hi", fields));
      expect([message, yield* w.gateway.intents]).toEqual([expect.stringContaining(cause), []]);
    });
  }

  withSms("cannot reach an account that the caller's key does not have", {}, function* (w) {
    const tenant = { id: "key_1", name: "tenant", accounts: ["chat"], scopes: ["send"] };
    const submit = Effect.flatMap(Outbox, (outbox) => outbox.submit(w.request("hi", { fallback: [SMS] })));
    const { message } = yield* Effect.flip(w.gateway.run(asCaller(tenant, submit)));
    expect([message, yield* w.gateway.intents]).toEqual([expect.stringContaining('no account "sms"'), []]);
  });
});

it("ends a chain whose first step proves unsent after its last has failed", () => {
  const head = { id: "head", status: "pending", chain: { steps: [{ id: "first" }, { id: "last" }], started: 2 } };
  const steps = [
    { id: "first", status: "pending", cursor: 0 },
    { id: "last", status: "failed", cursor: 0 },
  ];
  const changes = advanceChain(head, steps, 0).map(({ intent, events }) => `${intent.id} ${events[0].type}`);
  expect(changes).toEqual(["head concluded", "first withdrawn", "last withdrawn"]);
});
