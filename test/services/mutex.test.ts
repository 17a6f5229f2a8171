import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import { makeMutex } from "../../src/sdk/index.js";

it.effect("a mutex runs one at a time and in order, and is free again wherever an interruption strikes", () =>
  Effect.gen(function* () {
    for (let steps = 10; steps < 40; steps++) {
      for (let pauses = 0; pauses < 12; pauses++) {
        const alone = makeMutex();
        const seen = [];
        const job = (name) =>
          alone(
            Effect.ensuring(
              Effect.zipRight(
                Effect.sync(() => seen.push(name)),
                Effect.yieldNow(),
              ),
              Effect.sync(() => seen.push("end")),
            ),
          );
        const [first, struck, last] = yield* Effect.forEach(["first", "struck", "last"], (name) =>
          Effect.fork(Effect.withMaxOpsBeforeYield(job(name), steps)),
        );
        yield* Effect.repeatN(Effect.yieldNow(), pauses);
        yield* Fiber.interrupt(struck);
        yield* Fiber.joinAll([first, last]);
        expect(seen.join(" ")).toMatch(/^first end (struck )?(end )?last end$/);
      }
    }
  }),
);

it.effect("a mutex lets no newcomer ahead of a waiter, which Effect's semaphore does", () =>
  Effect.gen(function* () {
    const order = Effect.fnUntraced(function* (lock) {
      const seen = [];
      const job = (name) => lock(Effect.sync(() => seen.push(name)));
      const waiter = yield* lock(Effect.zipLeft(Effect.fork(job("waiter")), Effect.yieldNow()));
      yield* job("newcomer");
      yield* Fiber.join(waiter);
      return seen;
    });
    expect(yield* order(makeMutex())).toEqual(["waiter", "newcomer"]);
    expect(yield* order(Effect.unsafeMakeSemaphore(1).withPermits(1))).toEqual(["newcomer", "waiter"]);
  }),
);
