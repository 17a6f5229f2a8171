import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { gatewayFailureOrigin } from "../../src/domain/message/Origin.js";
import { notSent } from "../../src/sdk/index.js";
import { repairIntent } from "../../src/services/admin/Repair.js";
import { Outbox } from "../../src/services/outbound/Outbox.js";
import { withSendContext } from "../../src/services/outbound/SendContext.js";
import { SendingHook } from "../../src/services/outbound/SendingHook.js";
import { Blobs } from "../../src/services/ports/store/Blobs.js";
import { faultAt } from "../../src/testing/index.js";
import { ALICE } from "../channels/telegram/fake.js";
import { FILE, LONG, onQa, onTelegram, PARTS, refusal } from "./harness.js";

const beforePart = (index) =>
  faultAt(({ at, phase, part }) => at === "send" && phase === "before" && part.index === index, "crash");
const blobs = (w) => w.gateway.run(Effect.flatMap(Blobs, ({ list }) => list));

describe("accepting", () => {
  for (const [what, fields, tag, cause] of [
    ["no text", { text: " " }, "InvalidMessage", "nothing to send"],
    ["too much text", { text: "x".repeat(500_001) }, "InvalidMessage", "500,000"],
    ["no address", { to: " " }, "InvalidMessage", '"to" is empty'],
    ["a wrong type", { silent: "yes" }, "InvalidMessage", '"silent"'],
    ["a path for a file", { attachments: [{ url: "file:///tmp/a.png" }] }, "InvalidMessage", "http or https"],
    ["an unknown account", { account: "nope" }, "NotFound", "nope"],
    ["a key and no store", { idempotencyKey: "k", durability: "disabled" }, "InvalidMessage", "needs the store"],
  ]) {
    onQa(`${what} is refused with the cause, and nothing is stored`, {}, function* (w) {
      const { _tag, message } = yield* Effect.flip(w.submit("hi", fields));
      expect([_tag, message, yield* w.gateway.intents]).toEqual([tag, expect.stringContaining(cause), []]);
    });
  }

  for (const [durability, stored, whileDown] of [
    [undefined, 1, "StoreError"],
    ["best_effort", 1, "sent"],
    ["disabled", 0, "sent"],
  ]) {
    onQa(`durability ${durability ?? "required"}: with the store down, it is ${whileDown}`, {}, function* (w) {
      const send = (text) =>
        w.gateway.run(Effect.flatMap(Outbox, (outbox) => outbox.send(w.request(text, { durability }))));
      yield* w.wait(0);
      yield* send("up");
      w.gateway.setStoreDown(true);
      const result = yield* Effect.merge(send("down"));
      expect([result.status ?? result._tag, (yield* w.gateway.intents).length]).toEqual([whileDown, stored]);
      expect(w.texts()).toEqual(whileDown === "sent" ? ["up", "down"] : ["up"]);
    });
  }

  onQa("sends keep their order whatever their durability", {}, function* (w) {
    const order = ["required", "disabled", "best_effort", "disabled", "required"];
    w.fail({ answer: refusal("rate_limit") });
    yield* w.wait(0);
    for (const durability of order) yield* w.submit(durability, { durability, format: "plain" });
    yield* w.wait();
    expect(w.texts()).toEqual(order);
  });

  onQa("Caller cannot retry safely", {}, function* (w) {
    const first = yield* w.send("hi", { idempotencyKey: "k" });
    yield* w.gateway.restart;
    expect(yield* w.send("hi", { idempotencyKey: "k" })).toEqual(first);
    for (const other of [{ text: "bye" }, { to: "them" }, { attachments: [FILE] }]) {
      expect((yield* Effect.flip(w.submit("hi", { idempotencyKey: "k", ...other })))._tag).toBe("KeyReused");
    }
    expect(w.texts()).toEqual(["hi"]);
  });

  onQa("one key used five times at once is one send, with one copy of its file", {}, function* (w) {
    w.fail({ answer: refusal("rate_limit") });
    const request = w.request("", { idempotencyKey: "k", attachments: [FILE] });
    const all = Effect.flatMap(Outbox, ({ submit }) => Effect.replicateEffect(submit(request), 5, { concurrency: 5 }));
    expect(new Set((yield* w.gateway.run(all)).map(({ id }) => id)).size).toBe(1);
    expect(yield* blobs(w)).toHaveLength(1);
    yield* w.wait();
    expect(w.texts()).toHaveLength(1);
  });

  const showingRelation = (real) => ({
    send: { send: (part) => real.send.send({ ...part, text: JSON.stringify(part.message.relation) }) },
  });
  onQa("each relation reaches the channel, and only a reply quotes", { adapter: showingRelation }, function* (w) {
    const given = [{ kind: "followup", sessionKey: "s" }, { kind: "broadcast" }, { kind: "system", reason: "cron" }];
    for (const fields of [...given.map((relation) => ({ relation })), {}, { replyToId: "1" }])
      yield* w.send("hi", fields);
    expect(w.texts().map(JSON.parse)).toEqual([
      ...given,
      { kind: "system", reason: "automation" },
      { kind: "reply", replyToId: "1" },
    ]);
    expect(w.room.visible().flatMap(({ replyToId }) => replyToId ?? [])).toEqual(["1"]);
  });
});

describe("batches", () => {
  const sameId = (real) => ({
    send: { send: (part) => Effect.as(real.send.send(part), { platformMessageId: "same" }) },
  });
  const noId = (real) => ({ send: { send: (part) => Effect.as(real.send.send(part), {}) } });
  for (const [ids, adapter] of [
    ["its own id", {}],
    ["the same id", sameId],
    ["no id", noId],
  ]) {
    onQa(
      `Partly sent batch replayed: each part has ${ids}`,
      { recovery: "none", maxLength: 20, adapter },
      function* (w) {
        w.gateway.inject(beforePart(2));
        expect([(yield* w.send(LONG)).outcome, w.texts(), w.gateway.crashes()]).toEqual(["sent", PARTS, 1]);
      },
    );
  }

  onTelegram("the whole batch is stored first, and is still silent after a crash", {}, function* (w) {
    w.gateway.inject(beforePart(0));
    yield* w.send("x".repeat(5000), { silent: true, attachments: [FILE] });
    expect(w.fake.visible(ALICE.id).map(({ silent, media }) => [silent, media?.field])).toEqual([
      [true, undefined],
      [true, undefined],
      [true, "photo"],
    ]);
  });

  onQa("an origin is kept through splitting, the plain-text fallback and recovery", { maxLength: 20 }, function* (w) {
    const origin = gatewayFailureOrigin("missing_api_key");
    yield* w.send("alone", { origin });
    w.fail({ matching: "second", answer: refusal("invalid_payload") });
    w.gateway.inject(beforePart(2));
    yield* w.send(LONG, { origin });
    const [first, ...rest] = w.room.visible().map(({ metadata }) => metadata);
    expect(JSON.stringify(first)).toContain("missing_api_key");
    expect(rest).toEqual([first, first, first]);
  });

  const preparing = () => {
    let count = 0;
    return {
      adapter: (real) => ({
        render: { prepare: () => Effect.sync(() => ++count) },
        send: { send: (part) => real.send.send({ ...part, text: `${part.prepared}` }) },
      }),
    };
  };
  onQa("what rendering made is the same on every attempt", preparing, function* (w) {
    w.fail({ answer: "reset" });
    const intent = yield* w.submit("hi");
    yield* Effect.all([w.wait(1), w.gateway.restart, w.settled(intent)]);
    expect(w.calls().map(({ text }) => text)).toEqual(["1", "1"]);
  });

  const bare = { capabilities: { interactive: undefined, attachments: undefined } };
  onQa("buttons, polls and links become words where a channel has none", { adapter: bare }, function* (w) {
    yield* w.send("Go?", {
      buttons: [
        { label: "Yes", value: "y" },
        { label: "Docs", url: "https://example.org" },
      ],
      poll: { question: "When?", options: ["Now", "Later"] },
      attachments: [{ name: "a.png", url: "https://example.org/a.png" }],
    });
    const [text] = w.texts();
    for (const words of ["1. Yes", "Docs: https://example.org", "2. Later", "a.png: https://"])
      expect(text).toContain(words);
    expect((yield* Effect.flip(w.submit("", { attachments: [FILE] }))).message).toContain("takes no uploads");
    expect((yield* Effect.flip(w.submit("", { reaction: { messageId: "1", emoji: "👍" } }))).message).toContain(
      "no reactions",
    );
  });

  const budgeted = { budgets: ({ id }) => [{ key: id, intervalMs: 1000, burst: 2 }] };
  for (const [pacing, times] of [
    ["platform", [0, 0, 1000, 2000]],
    ["off", [0, 0, 0, 0]],
  ]) {
    onQa(`pacing: ${pacing}`, { pacing, adapter: budgeted }, function* (w) {
      yield* Effect.repeatN(w.send("hi"), 3);
      expect(w.calls().map(({ at }) => at - w.calls()[0].at)).toEqual(times);
    });
  }
});

describe("time", () => {
  onQa("Stale backlog", {}, function* (w) {
    w.fail({ operation: "login", answer: refusal("rate_limit", { retryAfterMs: 16 * 3_600_000 }) });
    yield* w.gateway.restart;
    for (let count = 0; count < 110; count++) yield* w.submit("stale", { expiresInMs: 3_600_000 });
    yield* w.gateway.time.leap("15 hours");
    yield* w.submit("fresh");
    yield* w.gateway.time.leap("1 hour");
    yield* w.wait();
    const expired = (yield* w.gateway.intents).filter(
      ({ status, failure }) => status === "cancelled" && failure.message === "expired",
    );
    expect([w.texts(), expired.length]).toEqual([["fresh"], 110]);
    yield* w.settled(yield* w.gateway.run(repairIntent(expired[0], { type: "retry" })));
    expect(w.texts()).toEqual(["fresh", "stale"]);
  });

  onQa("a send expires while it waits out a rate limit", {}, function* (w) {
    w.fail({ answer: refusal("rate_limit", { retryAfterMs: 60_000 }) });
    expect((yield* w.send("hi", { expiresInMs: 5000 })).failure.message).toBe("expired");
    yield* w.wait("2 minutes");
    expect(w.texts()).toEqual([]);
  });

  onQa("a scheduled send waits through a restart, and holds up nothing", {}, function* (w) {
    const sendAt = w.gateway.time.now() + 60_000;
    const intent = yield* w.submit("later", { sendAt });
    yield* Effect.all([w.send("now"), w.gateway.restart, w.settled(intent)]);
    expect(w.texts()).toEqual(["now", "later"]);
    expect(w.calls()[1].at - sendAt).toSatisfy((late) => late >= 0 && late <= 1000);
  });
});

describe("attachments", () => {
  const showingBytes = (real) => ({
    send: {
      send: (part) =>
        Effect.flatMap(
          Effect.promise(() => part.content.text()),
          (text) => real.send.send({ ...part, text }),
        ),
    },
  });
  onQa("Attachment gone before retry", { adapter: showingBytes }, function* (w) {
    const content = Buffer.from("original");
    w.fail({ answer: refusal("transient") });
    const intent = yield* w.submit("", { attachments: [{ name: "../../voice.ogg", content }] });
    content.fill(0);
    yield* w.gateway.restart;
    expect(yield* blobs(w)).toHaveLength(1);
    yield* w.settled(intent);
    expect(w.room.visible()).toMatchObject([{ text: "original", file: { name: "voice.ogg" } }]);
    expect(yield* blobs(w)).toEqual([]);
  });

  onQa("a failed send keeps its file for a retry", {}, function* (w) {
    w.fail({ answer: refusal("permission") });
    yield* w.send("", { attachments: [FILE] });
    yield* w.settled(yield* w.gateway.run(repairIntent((yield* w.gateway.intents)[0], { type: "retry" })));
    expect(w.room.visible().at(-1)).toMatchObject({ file: { size: 3 } });
  });

  onTelegram("a URL goes to the platform, with the text as its caption", {}, function* (w) {
    yield* w.send("look", { attachments: [{ kind: "image", url: "https://example.org/a.png" }] });
    expect(w.fake.visible(ALICE.id)).toMatchObject([{ text: "look", media: { file: "https://example.org/a.png" } }]);
  });
});

describe("hooks", () => {
  const ran = [];
  const hooked = (afterCommit) => () => {
    ran.length = 0;
    const noting = (name, then) => (_, receipt) =>
      Effect.suspend(() => then(ran.push(`${name} ${receipt.platformMessageIds}`)));
    const send = { afterSendSuccess: noting("success", () => Effect.void), afterCommit: noting("commit", afterCommit) };
    return { recovery: "none", maxLength: 20, adapter: { send } };
  };

  onQa(
    "an adapter's hooks are owed across a crash, and the send is not",
    hooked((count) => (count === 2 ? Effect.never : Effect.void)),
    function* (w) {
      const intent = yield* w.submit(LONG);
      yield* w.wait(1);
      expect((yield* w.gateway.intents)[0].status).toBe("committing");
      yield* w.gateway.restart;
      expect([(yield* w.settled(intent)).outcome, w.texts()]).toEqual(["sent", PARTS]);
      expect(ran).toEqual(["success 1,2,3", "commit 1,2,3", "success 1,2,3", "commit 1,2,3"]);
    },
  );

  onQa(
    "one that always fails is logged, and undoes nothing",
    hooked(() => notSent("transient", "broken hook")),
    function* (w) {
      expect([(yield* w.send("hi")).outcome, w.texts()]).toEqual(["sent", ["hi"]]);
      expect(w.gateway.logs.join()).toContain("broken hook");
    },
  );

  const provide = Layer.succeed(SendingHook, ({ message: { body } }) => {
    if (body.text === "boom") throw new Error("the hook threw");
    return Effect.succeed(
      body.text === "hush" ? "suppress" : { ...body, text: body.text.replace("secret", "redacted") },
    );
  });
  onQa("the sending hook rewrites or suppresses, and one that fails lets nothing through", { provide }, function* (w) {
    yield* w.send("a secret");
    expect((yield* w.send("hush")).outcome).toBe("suppressed");
    expect((yield* Effect.flip(w.submit("boom"))).message).toContain("the hook threw");
    expect(w.texts()).toEqual(["a redacted"]);
  });

  onQa("it sees previews too", { provide, agent: ["a secret", 2000, " is out"] }, function* (w) {
    yield* Effect.all([w.say("hi"), w.wait()]);
    expect(w.everShown).toEqual(["a redacted", "a redacted is out"]);
  });
});

describe("a caller's idempotency key that looks like one of the gateway's own", () => {
  const asGateway = (w, text, idempotencyKey) =>
    w.gateway.run(
      Effect.flatMap(Outbox, (outbox) => outbox.accept(w.request(text, { idempotencyKey }), { internalKey: true })),
    );

  for (const idempotencyKey of ["turn:1:0", "waybill:schedule:daily:0", "waybill-alert:held:a:1", "broadcast:x"]) {
    onQa(`neither blocks nor is blocked by it: ${idempotencyKey}`, {}, function* (w) {
      const first = yield* w.send("caller", { idempotencyKey });
      yield* asGateway(w, "gateway", idempotencyKey);
      expect((yield* w.send("caller", { idempotencyKey })).id).toBe(first.id);
      yield* asGateway(w, "gateway again", `${idempotencyKey}2`);
      yield* w.send("caller again", { idempotencyKey: `${idempotencyKey}2` });
      expect(w.texts()).toEqual(["caller", "gateway", "gateway again", "caller again"]);
    });
  }

  onQa("still finds a send that was stored unescaped, as store format 1 did", {}, function* (w) {
    const { id } = yield* asGateway(w, "hi", "turn:7");
    expect([(yield* w.send("hi", { idempotencyKey: "turn:7" })).id, w.texts()]).toEqual([id, ["hi"]]);
  });
});

describe("the send context", () => {
  const within = (w, text, use, more?) => w.gateway.run(withSendContext(w.request(text, more), use));

  onQa("render gives the parts, and keeps nothing", { maxLength: 20 }, function* (w) {
    const { units } = yield* within(w, LONG, ({ render }) => render, { attachments: [FILE] });
    expect(units.map(({ payload }) => payload.text)).toEqual([...PARTS, ""]);
    expect([w.texts(), yield* w.gateway.intents, yield* blobs(w)]).toEqual([[], [], []]);
  });

  onQa("edit adds or deletes parts to fit, and delete removes them all", { maxLength: 20 }, function* (w) {
    const change = (text, verb, from) =>
      Effect.flatMap(
        within(w, text, (context) => context[verb](from.receipt)),
        w.settled,
      );
    const sent = yield* w.settled(yield* within(w, "short", ({ send }) => send));
    const grown = yield* change(LONG, "edit", sent);
    expect(w.texts()).toEqual(PARTS);
    const shrunk = yield* change("short again", "edit", grown);
    expect([w.texts(), shrunk.receipt.platformMessageIds]).toEqual([["short again"], sent.receipt.platformMessageIds]);
    yield* change("", "delete", shrunk);
    expect([w.texts(), (yield* change("", "delete", shrunk)).outcome]).toEqual([[], "sent"]);
  });

  onQa("a channel that cannot edit says so", { edits: false }, function* (w) {
    const { receipt } = yield* w.send("hi");
    expect((yield* Effect.flip(within(w, "bye", ({ edit }) => edit(receipt)))).message).toBe("qa cannot edit messages");
  });

  const previewing = (last) => (context) =>
    Effect.all([context.previewUpdate("one"), context.previewUpdate("one two"), Effect.suspend(() => last(context))]);

  onQa("a preview is one message, which send turns into the final", {}, function* (w) {
    const last = (context) => Effect.map(context.send, () => [context.intent, context.attempt, context.preview]);
    const [first, second, [intent, attempt, preview]] = yield* within(w, "one two three", previewing(last));
    expect([w.everShown, w.texts()]).toEqual([["one", "one two", "one two three"], ["one two three"]]);
    expect([first, second]).toMatchObject(
      Array(2).fill({ canFinalizeInPlace: true, receipt: { platformMessageIds: ["1"] } }),
    );
    expect([intent.status, attempt, preview, yield* w.gateway.intents]).toMatchObject([
      "sent",
      1,
      undefined,
      [{ id: intent.id }],
    ]);
  });

  onQa("a private message has no preview", {}, function* (w) {
    yield* within(
      w,
      "secret",
      previewing((context) => context.send),
      { to: "team", privateTo: "ann" },
    );
    expect([w.everShown, w.room.texts("ann")]).toEqual([["secret"], ["secret"]]);
  });

  onQa("a preview is deleted when the final updates or quotes an earlier intent", {}, function* (w) {
    const send = previewing((context) => context.send);
    const [, , first] = yield* within(w, "first", send, { updateKey: "k" });
    yield* within(w, "updated", send, { updateKey: "k" });
    yield* within(w, "a reply", send, { replyToId: first.id });
    yield* w.wait();
    expect(w.texts()).toEqual(["updated", "a reply"]);
  });

  onQa("a preview that the caller edits into the final stays", {}, function* (w) {
    yield* within(
      w,
      "done",
      previewing((context) => context.edit(context.preview.receipt)),
    );
    yield* w.wait();
    expect(w.texts()).toEqual(["done"]);
  });

  onQa("a preview is deleted when the final has a file, is a repeat, or never comes", {}, function* (w) {
    const send = previewing((context) => context.send);
    yield* within(w, "with a file", send, { attachments: [FILE], idempotencyKey: "k" });
    yield* within(w, "with a file", send, { attachments: [FILE], idempotencyKey: "k" });
    yield* Effect.flip(
      within(
        w,
        "never",
        previewing(() => Effect.fail("gave up")),
      ),
    );
    yield* w.wait();
    expect([w.calls("delete").length, w.texts().filter(Boolean)]).toEqual([3, ["with a file"]]);
  });

  onQa("a channel that cannot edit shows no preview", { edits: false }, function* (w) {
    const [first] = yield* within(
      w,
      "done",
      previewing((context) => context.send),
    );
    expect([first, w.everShown]).toEqual([undefined, ["done"]]);
  });

  onQa("commit and fail record what the caller did, and send nothing", {}, function* (w) {
    const receipt = {
      platformMessageIds: ["own"],
      parts: [{ platformMessageId: "own", kind: "text", index: 0 }],
      sentAt: 0,
    };
    const committed = yield* within(w, "hi", ({ commit }) => commit(receipt));
    const failed = yield* within(w, "hi", ({ fail }) => fail(refusal("permission")));
    yield* Effect.all([w.gateway.restart, w.wait()]);
    expect(yield* w.settled(committed)).toMatchObject({ outcome: "sent", receipt: { platformMessageIds: ["own"] } });
    expect(yield* w.settled(failed)).toMatchObject({ outcome: "failed", failure: refusal("permission") });
    expect(w.calls()).toEqual([]);
  });
});
