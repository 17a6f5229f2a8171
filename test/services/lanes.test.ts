import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { makeLanes } from "../../src/services/runtime/Lanes.js";

it.live("a clean stop waits for a claim whose lane has not taken its first step", () =>
  Effect.gen(function* () {
    const sent = [];
    const request = (claimed) => Effect.map(Effect.sleep(20), () => void sent.push(claimed));
    const drain = (_key, claimed) => Effect.as(lanes.critical(request(claimed)), "idle");
    const lanes = makeLanes({ capacity: 1, drain, elsewhere: () => {} });
    const claim = () =>
      lanes.leave(
        "chat",
        lanes.enter("chat", () => true),
        "hello",
      );

    yield* Effect.scoped(Effect.map(lanes.open(10_000), claim));
    expect(sent).toEqual(["hello"]);
  }),
);
