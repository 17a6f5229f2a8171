import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Tracer from "effect/Tracer";
import { AgentError } from "../../src/domain/turn/AgentEvent.js";
import { SendingHook } from "../../src/services/outbound/SendingHook.js";
import { Sessions } from "../../src/services/ports/store/Sessions.js";
import { turn } from "../../src/services/turn/TurnRun.js";
import { agentOf, onQa, openQa, refusal } from "./harness.js";

const STAGES = [
  "ingest",
  "classify",
  "preflight",
  "resolve",
  "authorize",
  "assemble",
  "record",
  "dispatch",
  "finalize",
];
const YOU = { kind: "direct", id: "you" };
const FACTS = {
  sender: { id: "you" },
  conversation: YOU,
  route: { agentId: "main", routeSessionKey: "session" },
  message: { rawBody: "private words" },
};
const transcript = (w) =>
  w.gateway.run(
    Effect.flatMap(Sessions, (sessions) =>
      Effect.map(sessions.transcript("session"), (all) => all.map(({ text }) => text)),
    ),
  );

/** A caller that owns its transport, with these parts replaced. */
const caller = ({ gates, resolved, delivery, script = ["answer"], accountId = "chat" } = {}) => {
  const seen = { log: [], delivered: [], finalized: [], errors: [] };
  const deliver = ({ text }, { kind }) =>
    Effect.sync(() => seen.delivered.push(`${kind}: ${text}`) && { messageIds: ["own"] });
  const onError = (error) => Effect.sync(() => seen.errors.push(error._tag));
  const adapter = {
    ingest: (raw) => ({ id: "m1", rawText: raw }),
    resolveTurn: () =>
      Effect.succeed({
        ...FACTS,
        reply: { to: YOU },
        agent: agentOf(script),
        delivery: { deliver, onError, ...delivery },
        ...resolved,
      }),
    onFinalize: (exit) => Effect.sync(() => seen.finalized.push(exit._tag)),
    ...gates,
  };
  return {
    seen,
    run: turn.run({ channel: "own", accountId, raw: "private words", adapter, log: (event) => seen.log.push(event) }),
  };
};

describe("turn.run", () => {
  onQa("passes the nine stages, records, and delivers through the caller's own callback", {}, function* (w) {
    const { run, seen } = caller({ script: [{ type: "block", text: "first" }, "answer"] });
    const { admission, dispatchResult } = yield* w.gateway.run(run);
    expect([admission.kind, seen.delivered]).toEqual(["dispatch", ["block: first", "final: answer"]]);
    expect(dispatchResult[1]).toEqual({ messageIds: ["own"], visibleReplySent: true, durable: "not_applicable" });
    expect(seen.log).toMatchObject(STAGES.map((stage) => ({ stage, event: "done", channel: "own", messageId: "m1" })));
    expect(JSON.stringify(seen.log)).not.toContain("private words");
    expect([yield* transcript(w), yield* w.gateway.intents]).toEqual([["private words", "first\n\nanswer"], []]);
  });

  onQa("reads commands from textForCommands, and acknowledges an urgent event before its turn", {}, function* (w) {
    const order = [];
    const note = (line) => Effect.sync(() => void order.push(line));
    const ingest = () => ({ id: "m1", rawText: "@bot /new", textForCommands: "/new" });
    const gates = { ingest, preflight: (_, { kind }) => note(kind), onImmediateAck: () => note("ack") };
    const classify = () => ({ kind: "interaction", canStartAgentTurn: true, requiresImmediateAck: true });
    yield* w.gateway.run(caller({ gates }).run);
    yield* w.gateway.run(caller({ gates: { ...gates, classify } }).run);
    expect(order).toEqual(["command", "ack", "interaction"]);
  });

  for (const [last, kind, parts] of [
    ["ingest", "drop", { gates: { ingest: () => null } }],
    ["classify", "handled", { gates: { classify: () => ({ kind: "lifecycle", canStartAgentTurn: false }) } }],
    ["preflight", "drop", { gates: { preflight: () => Effect.succeed({ kind: "drop", reason: "dedupe" }) } }],
    ["resolve", "handled", { resolved: { admission: { kind: "handled", reason: "a modal" } } }],
    ["authorize", "drop", { resolved: { access: { dm: { decision: "deny" } } } }],
    ["authorize", "drop", { resolved: { admission: { kind: "observeOnly" }, sender: { id: "b", isBot: true } } }],
    ["dispatch", "observeOnly", { resolved: { admission: { kind: "observeOnly" } } }],
  ]) {
    onQa(`${kind} at ${last} delivers nothing, and is finalized`, {}, function* (w) {
      const { run, seen } = caller(parts);
      expect([(yield* w.gateway.run(run)).admission.kind, seen.delivered, seen.finalized]).toEqual([
        kind,
        [],
        ["Success"],
      ]);
      expect(seen.log.slice(-2)).toMatchObject([
        { stage: last, admission: kind },
        { stage: "finalize", admission: kind },
      ]);
    });
  }

  for (const [name, stage, parts] of [
    ["a failed gate", "resolve", { gates: { resolveTurn: () => Effect.fail("no") } }],
    ["a failed agent", "dispatch", { script: [new AgentError({ message: "no" })] }],
    ["a defect", "dispatch", { delivery: { deliver: () => JSON.parse("{") } }],
    ["an interruption", "dispatch", { script: [Effect.never] }],
  ]) {
    onQa(`onFinalize follows ${name}`, {}, function* (w) {
      const { run, seen } = caller(parts);
      const fiber = yield* Effect.fork(w.gateway.call(run));
      yield* Effect.all([w.wait(1), Fiber.interrupt(fiber)]);
      expect(seen.finalized).toEqual(["Failure"]);
      expect(seen.log.slice(-2)).toMatchObject([{ stage, event: "error" }, { stage: "finalize" }]);
    });
  }

  const durably = { delivery: { durable: {} } };
  const suppressing = { provide: Layer.succeed(SendingHook, () => Effect.succeed("suppress")) };
  const loud = { adapter: { capabilities: { delivery: { silent: false } } } };
  for (const [durable, options, parts, messageIds, shown] of [
    ["handled_visible", {}, durably, ["1"], ["answer"]],
    ["handled_no_send", suppressing, durably, undefined, []],
    ["not_applicable", {}, { delivery: { durable: false } }, ["own"], []],
    ["unsupported", {}, { ...durably, accountId: "elsewhere" }, ["own"], []],
    ["unsupported", loud, { ...durably, script: [{ type: "final", text: "answer", silent: true }] }, ["own"], []],
  ]) {
    onQa(`durable delivery: ${durable}`, options, function* (w) {
      const { run, seen } = caller(parts);
      const [result] = (yield* w.gateway.run(run)).dispatchResult;
      expect([result.durable, result.messageIds, w.texts()]).toEqual([durable, messageIds, shown]);
      expect(seen.delivered).toHaveLength(Number(messageIds?.[0] === "own"));
    });
  }

  onQa("durable delivery: failed does not fall back to the callback", {}, function* (w) {
    const { run, seen } = caller(durably);
    w.fail({ answer: refusal("permission") });
    expect((yield* Effect.flip(w.gateway.run(run))).message).toContain("no: permission");
    expect([seen.delivered, seen.errors]).toEqual([[], ["DeliveryFailed"]]);
  });

  onQa("Two owners of one reply: a turn that is run again finds its first intent", {}, function* (w) {
    w.fail({ answer: refusal("rate_limit") });
    yield* Effect.all([Effect.fork(Effect.ignore(w.gateway.call(caller(durably).run))), w.wait(1), w.gateway.restart]);
    for (const script of [["answer"], ["another answer"]]) yield* w.gateway.run(caller({ ...durably, script }).run);
    expect([w.texts(), (yield* w.gateway.intents).length]).toEqual([["answer"], 1]);
  });
});

describe("turn.buildContext and turn.runPrepared", () => {
  const entry = { channel: "own", accountId: "chat" };
  const ctxPayload = turn.buildContext({ ...entry, ...FACTS, messageId: "m1" });

  it("facts give the same turn each time, less the words of strangers", () => {
    const supplemental = { quote: { text: "q", senderAllowed: true }, forwarded: { text: "f" } };
    const message = { rawBody: "@bot hi", bodyForAgent: "hi" };
    const built = turn.buildContext({ ...entry, ...FACTS, messageId: "m1", message, supplemental });
    expect(built).toMatchObject({ id: ctxPayload.id, text: "hi", quote: { text: "q" }, forwarded: undefined });
  });

  for (const [name, recordInboundSession, calls, kept] of [
    ["records, dispatches and finalizes", undefined, ["dispatch", "Success"], ["private words"]],
    ["does not dispatch what it could not record", () => Effect.fail("full"), ["full", "Failure"], []],
  ]) {
    onQa(`a prepared turn ${name}`, {}, function* (w) {
      const seen = [];
      const note = (what) => Effect.sync(() => seen.push(what));
      const hooks = {
        runDispatch: () => note("dispatch"),
        onPreDispatchFailure: note,
        onFinalize: ({ _tag }) => note(_tag),
      };
      yield* Effect.ignore(w.gateway.run(turn.runPrepared({ ...entry, ctxPayload, recordInboundSession, ...hooks })));
      expect([seen, yield* transcript(w)]).toEqual([calls, kept]);
    });
  }
});

it.scoped("the gateway's own turn has a span for each stage, in one trace across a crash, with no words in it", () =>
  Effect.gen(function* () {
    const spans = [];
    const native = yield* Effect.tracer;
    const span = (...given) => spans[spans.push(native.span(...given)) - 1];
    yield* Effect.withTracerScoped(Tracer.make({ span, context: (run) => run() }));
    const w = yield* openQa({ agent: ["private", 1000, " answer"] });
    yield* Effect.all([w.say("private words"), w.wait(100), w.gateway.restart, w.wait()]);
    const ours = spans.filter(({ name }) => name.startsWith("waybill."));
    const names = ["receive", "turn", "preview", "send", ...STAGES.map((stage) => `turn.${stage}`)];
    expect(new Set(ours.map(({ name }) => name))).toEqual(new Set(names.map((name) => `waybill.${name}`)));
    expect(new Set(ours.map(({ traceId }) => traceId)).size).toBe(1);
    expect(JSON.stringify(ours.map(({ attributes }) => [...attributes]))).not.toContain("private");
  }),
);
