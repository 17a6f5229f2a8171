import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { scene } from "./world.js";

const waitOf = (w, { id }) => Effect.map(w.call("showIntent", { id }), ({ waitingFor }) => waitingFor);
const refusal = (kind, more) => ({ answer: { kind, certainty: "not_sent", message: `no: ${kind}`, ...more } });

scene("a send says which limit, retry, schedule or record it waits for", function* (w) {
  const now = w.gateway.time.now();
  w.room.fail(refusal("rate_limit", { retryAfterMs: 60_000 }));
  const [first, second] = [yield* w.submit("first"), yield* w.submit("second")];
  const scheduled = yield* w.submit("later", { sendAt: now + 90_000 });
  w.room.fail(refusal("transient"));
  const retried = yield* w.submit("again", { to: "other" });
  yield* w.gateway.advance(0);
  expect(yield* Effect.forEach([first, second, scheduled, retried], (intent) => waitOf(w, intent))).toMatchObject([
    { reason: "rate_limit", until: now + 60_000 },
    { reason: "record_ahead", id: first.id },
    { reason: "schedule", until: now + 90_000 },
    { reason: "retry", message: expect.stringContaining("no: transient") },
  ]);
  expect(yield* waitOf(w, yield* w.held("doubt", { to: "third" }))).toMatchObject({ reason: "operator" });
  yield* w.gateway.settled(second.id);
  expect(yield* waitOf(w, second)).toBeUndefined();
});

scene("sends and events name the pause or the parked account, in lists and in the trace", function* (w) {
  yield* w.call("pauseAccount", { id: "a" });
  const { id } = yield* w.submit("waits");
  yield* w.say("hi");
  const paused = { waitingFor: { reason: "paused" } };
  expect((yield* w.call("trace", { id })).stories[0].intents).toMatchObject([paused]);
  expect((yield* w.call("listInbox")).items).toMatchObject([paused]);

  w.other.fail(refusal("auth"));
  yield* w.submit("refused", { account: "b" });
  yield* w.gateway.advance("1 second");
  expect((yield* w.call("listIntents", { account: "b" })).items).toMatchObject([
    { waitingFor: { reason: "parked", message: expect.stringContaining("no: auth") } },
  ]);
});
