// Whatever people may see twice is flagged.
import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { withSendContext } from "../../src/index.js";
import { faultAt } from "../../src/testing/index.js";
import { ask } from "../layers/admin/world.js";
import { onQa, refusal } from "./harness.js";

const streaming = { recovery: "none", agent: ["half", 2000, " whole"] };
const call = (w, name, input) => w.gateway.run(ask(name, input));

for (const [recovery, texts, flagged] of [
  ["none", ["half", "half whole"], true],
  ["key", ["half whole"], undefined],
]) {
  onQa(`a draft whose creation had no answer, with recovery ${recovery}`, { ...streaming, recovery }, function* (w) {
    w.fail({ answer: "reset", accepted: true });
    yield* w.say("hi");
    yield* w.wait();
    const [{ id, possibleDuplicate }] = yield* w.gateway.intents;
    const [{ timeline, events }] = (yield* call(w, "trace", { id })).stories;
    expect([w.texts(), possibleDuplicate]).toEqual([texts, flagged]);
    expect([events[0].strayDrafts, timeline.some(({ event }) => event === "stray draft")]).toEqual(
      flagged ? [1, true] : [undefined, false],
    );
  });
}

onQa("a draft that the platform will not delete is flagged", streaming, function* (w) {
  w.fail({ operation: "delete", answer: refusal("permission") });
  yield* w.say("hi");
  yield* w.wait(1000);
  yield* w.send("between");
  yield* w.wait();
  expect(w.texts()).toEqual(["half whole", "between", "half whole"]);
  expect((yield* w.gateway.intents).at(-1).possibleDuplicate).toBe(true);
});

onQa("a send context flags a preview that it may have posted twice", { recovery: "none" }, function* (w) {
  w.fail({ answer: "reset", accepted: true });
  const final = yield* w.gateway.run(
    withSendContext(w.request("done"), (context) => Effect.zipRight(context.previewUpdate("working"), context.send)),
  );
  expect([w.texts(), final.possibleDuplicate]).toEqual([["working", "done"], true]);
});

onQa("a crash leaves no preview of a send context, and deletes no final", {}, function* (w) {
  const previewThen = (text, last) =>
    withSendContext(w.request(text), (context) =>
      Effect.flatMap(Effect.flatMap(context.render, context.previewUpdate), (preview) => last(context, preview)),
    );
  yield* w.gateway.run(previewThen("sent", (context) => context.send));
  yield* w.gateway.run(previewThen("edited", (context, preview) => context.edit(preview.receipt)));
  yield* Effect.fork(w.gateway.call(previewThen("unfinished", () => Effect.never)));
  yield* w.wait();
  expect(w.texts()).toEqual(["sent", "edited", "unfinished"]);
  yield* Effect.zipRight(w.gateway.restart, w.wait());
  expect(w.texts()).toEqual(["sent", "edited"]);
});

for (const [recovery, phase, left] of [
  ["none", "after", ["working"]],
  ["key", "after", []],
  ["lookup", "after", []],
  ["lookup", "before", []],
]) {
  onQa(`a crash ${phase} a send context posts its preview, with recovery ${recovery}`, { recovery }, function* (w) {
    const job = withSendContext(w.request("done"), (it) => Effect.zipRight(it.previewUpdate("working"), it.send));
    yield* w.wait(100);
    w.gateway.inject(faultAt({ at: "send", phase }, "crash"));
    yield* Effect.flip(w.gateway.run(job));
    yield* w.wait("1 minute");
    const traces = (yield* w.gateway.intents).filter(({ possibleDuplicate }) => possibleDuplicate);
    expect([w.texts(), traces.map(({ trail }) => trail.at(-1).detail)]).toEqual([
      left,
      left.map(() => expect.stringContaining("stray draft")),
    ]);
    const [again, later] = [yield* w.gateway.run(job), yield* w.gateway.run(job)];
    expect([again.possibleDuplicate, later.possibleDuplicate]).toEqual([left.length > 0 || undefined, undefined]);
  });
}

onQa("a crash leaves no preview of a send context whose message is scheduled", {}, function* (w) {
  const request = w.request("tomorrow", { sendAt: w.gateway.time.now() + 86_400_000 });
  yield* w.wait(100);
  yield* Effect.fork(
    w.gateway.call(withSendContext(request, (it) => Effect.zipRight(it.previewUpdate("working"), it.send))),
  );
  yield* w.wait(1000);
  expect(w.texts()).toEqual(["working"]);
  yield* Effect.zipRight(w.gateway.restart, w.wait());
  expect(w.texts()).toEqual([]);
});

const cancelAndRetry = (w, { id }) =>
  Effect.all([call(w, "cancelIntent", { id }), call(w, "retryIntent", { id }), w.wait()]);

for (const [what, more] of [
  ["send", {}],
  ["chain", { fallback: [{ account: "chat", to: "other" }] }],
]) {
  onQa(`a cancelled ${what} that is retried keeps its schedule`, {}, function* (w) {
    yield* cancelAndRetry(w, yield* w.submit("next week", { sendAt: w.gateway.time.now() + 7 * 86_400_000, ...more }));
    expect(w.texts()).toEqual([]);
    yield* Effect.zipRight(w.gateway.time.leap("7 days"), w.wait());
    expect([w.texts(), w.texts("other")]).toEqual([["next week"], []]);
  });
}

onQa("a cancelled send that is retried keeps its doubt", { recovery: "none", onUnknown: "hold" }, function* (w) {
  w.fail({ answer: "reset", accepted: true });
  const held = yield* w.send("once");
  yield* cancelAndRetry(w, held);
  expect([w.texts(), (yield* w.settled(held)).held]).toEqual([["once"], true]);
});
