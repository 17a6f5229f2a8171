import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { estimateBytes, makeEventQueue } from "../../src/sdk/index.js";

const LARGE = "x".repeat(6 * 2 ** 20);

it.effect("pauses a library's socket while 16 MiB wait, and drops nothing", () =>
  Effect.gen(function* () {
    const queue = makeEventQueue();
    const calls = [];
    const socket = { pause: () => calls.push("pause"), resume: () => calls.push("resume") };
    for (const n of [1, 2]) queue.push({ n, text: LARGE }, socket);
    expect(calls).toEqual([]);
    queue.push({ n: 3, text: LARGE }, socket);
    expect(calls).toEqual(["pause"]);
    expect([(yield* queue.take).n, calls]).toEqual([1, ["pause", "resume"]]);
    expect((yield* queue.takeBatch).map(({ n }) => n)).toEqual([2, 3]);
  }),
);

it.effect("makes a reader of a connection wait for room", () =>
  Effect.gen(function* () {
    const queue = makeEventQueue();
    const reader = yield* Effect.fork(Effect.forEach([LARGE, LARGE, LARGE, "last"], queue.offer));
    yield* Effect.repeatN(Effect.yieldNow(), 10);
    expect(queue.takeRest()).toHaveLength(3);
    yield* Fiber.join(reader);
    expect(yield* queue.take).toBe("last");
  }),
);

it("measures a value that is deeply nested or has a cycle", () => {
  const deep = JSON.parse(`${"[".repeat(50_000)}${"]".repeat(50_000)}`);
  deep.push(deep);
  expect(estimateBytes(deep)).toBe(50_000 * 32);
});
