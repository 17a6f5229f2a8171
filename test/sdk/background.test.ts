import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Logger from "effect/Logger";
import * as Schema from "effect/Schema";
import * as TestClock from "effect/TestClock";
import { jsonRpc, notSent, runInBackground, withPings } from "../../src/sdk/index.js";

describe("an adapter's background work", () => {
  it.effect("keeps pinging after a failed ping, and fails the reader on a defect", () =>
    Effect.gen(function* () {
      let pings = 0;
      const ping = Effect.suspend(() => (++pings < 3 ? notSent("transient", "closed") : Effect.die("bug")));
      const reader = yield* Effect.fork(withPings(1000, ping, Effect.never));
      yield* TestClock.adjust(3000);
      expect(Exit.isFailure(yield* Fiber.await(reader))).toBe(true);
      expect(pings).toBe(3);
    }),
  );

  it.scoped("logs a defect without its message, and ignores an expected failure", () =>
    Effect.gen(function* () {
      const lines = [];
      const logger = Logger.make(({ message }) => lines.push(String(message)));
      const scope = yield* Effect.scope;
      yield* Effect.forEach([notSent("transient", "closed"), Effect.die(new TypeError("s3cret"))], (task) =>
        runInBackground("The task", task, scope),
      ).pipe(Effect.provide(Logger.replace(Logger.defaultLogger, logger)));
      yield* TestClock.adjust(1);
      expect(lines).toEqual([expect.stringMatching(/^The task failed: TypeError\n.*background.test/)]);
      expect(lines[0]).not.toContain("s3cret");
    }),
  );

  it.scoped("passes a defect in the JSON-RPC reader on to the source", () =>
    Effect.gen(function* () {
      const rpc = yield* jsonRpc({ receive: Effect.die("bug"), send: () => Effect.void }, { label: "peer" });
      expect(yield* Effect.exit(rpc.notifications)).toEqual(Exit.die("bug"));
      expect(yield* Effect.exit(rpc.call("version", {}, Schema.Unknown))).toEqual(Exit.die("bug"));
    }),
  );
});
