import { describe, expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { broadcast } from "../../src/services/automation/Broadcast.js";
import { faultAt } from "../../src/testing/index.js";
import { withChat } from "./world.js";

const targetsOf = (count) => Array.from({ length: count }, (_, index) => ({ account: "a", to: `user${index}` }));

describe("broadcasts", () => {
  withChat("each target has a result of its own, and one named twice is sent to once", {}, function* (w) {
    const answer = { kind: "permission", certainty: "not_sent", message: "blocked" };
    w.room.fail({ conversation: "user1", answer });
    const targets = [...targetsOf(2), { account: "b", to: "x" }, { account: "a", to: "user0", threadId: "7" }];
    const request = { targets: [...targets, targets[0]], text: "news", reason: "release", wait: true };
    expect(yield* w.gateway.run(broadcast(request))).toMatchObject([
      { to: "user0", intent: { outcome: "sent" } },
      { to: "user1", intent: { outcome: "failed", failure: answer } },
      { to: "x", refusal: { _tag: "NotFound" } },
      { to: "user0", threadId: "7", intent: { outcome: "sent" } },
    ]);
    expect(w.room.texts()).toEqual(["news", "news"]);
    expect(yield* w.relations).toEqual(Array(3).fill({ kind: "broadcast", reason: "release" }));
  });

  withChat("repeated with its key after a crash, it reaches only those that it had not", {}, function* (w) {
    yield* w.gateway.advance("1 second");
    const request = { targets: targetsOf(100), text: "news", idempotencyKey: "k", wait: true };
    w.gateway.inject(faultAt({ at: "commit", phase: "after" }, "crash"));
    expect((yield* Effect.flip(w.gateway.run(broadcast(request))))._tag).toBe("GatewayDown");
    yield* w.gateway.advance("1 second");
    expect((yield* w.gateway.intents).length).toSatisfy((stored) => stored > 0 && stored < 100);

    const results = yield* w.gateway.run(broadcast({ ...request, targets: request.targets.toReversed() }));
    expect(results.filter(({ intent }) => intent.outcome === "sent")).toHaveLength(100);
    const other = { ...request, targets: targetsOf(101), text: "other news" };
    expect((yield* Effect.flip(w.gateway.run(broadcast(other))))._tag).toBe("KeyReused");
    expect(
      w.room
        .visible()
        .map(({ conversation }) => conversation)
        .sort(),
    ).toEqual(request.targets.map(({ to }) => to).sort());
  });

  withChat("it can be put off until a time", {}, function* (w) {
    yield* w.gateway.run(broadcast({ targets: targetsOf(2), text: "later", sendAt: w.gateway.time.now() + 60_000 }));
    yield* w.gateway.advance("59 seconds");
    yield* w.gateway.restart;
    expect(w.room.texts()).toEqual([]);
    yield* w.gateway.advance("3 seconds");
    expect(w.room.texts()).toEqual(["later", "later"]);
  });

  withChat("what no target could take is refused whole", {}, function* (w) {
    const refusal = (fields) => Effect.flip(w.gateway.run(broadcast({ targets: targetsOf(3), text: "x", ...fields })));
    for (const [fields, words] of [
      [{ targets: [] }, '"targets" is empty'],
      [{ targets: targetsOf(1001) }, "more than 1000"],
      [{ targets: targetsOf(300), attachments: [{ content: new Uint8Array(2 ** 20) }] }, "more than 250 MB"],
      [{ targets: [{ account: "a", to: "x", thread: "7" }] }, '"targets.0.thread" is not a known key'],
      [{ text: "" }, "nothing to send"],
      [{ idempotencyKey: "" }, '"idempotencyKey" is empty'],
      [{ sendAt: w.gateway.time.now() / 1000 }, "milliseconds"],
    ]) {
      expect((yield* refusal(fields)).message).toContain(words);
    }
    w.gateway.setStoreDown(true);
    expect((yield* refusal({}))._tag).toBe("StoreError");
    expect(yield* w.gateway.intents).toEqual([]);
  });
});
