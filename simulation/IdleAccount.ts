// An account that is seldom used, in a gateway that starts only its other accounts in full.
import * as Effect from "effect/Effect";
import type { SimulatedAccount } from "./Account.js";
import type { Scenario } from "./Scenario.js";
import { CHATS } from "./World.js";

/** Longer than an account stays loaded after its last use. */
const IDLE_MS = 310_000;

/** Its messages are judged as any account's are, so one that an unloaded account leaves unsent is a loss. */
export const makeIdleAccount = ({ id, world, traffic, feed }: SimulatedAccount): Scenario => {
  const { random, note, violate } = world;
  // With `debounce`, one turn would answer several messages that each have a script.
  const use: Scenario["act"] = (gateway) =>
    Effect.suspend(() => {
      const chat = random.oneOf(CHATS);
      note(`the account is used while it is ${gateway.status(id) ? "loaded" : "not loaded"}`);
      return world.features.merging || random.happens(0.5)
        ? traffic.send(gateway, chat)
        : Effect.sync(() => traffic.write(chat));
    });
  return {
    chance: 0.04,
    act: use,
    whenQuiet: Effect.fnUntraced(function* (gateway) {
      const postedBefore = feed.posted?.();
      yield* gateway.time.leap(IDLE_MS);
      yield* gateway.advance("4 seconds");
      // A late repeat of a webhook can arrive after the leap, and it counts as a use.
      const isIdle =
        feed.posted?.() === postedBefore &&
        (yield* gateway.intents).every(({ accountId, status }) => accountId !== id || status === "sent");
      if (isIdle && gateway.status(id)?.state === "connected") violate("idle account stayed loaded", id);
      yield* Effect.fork(use(gateway));
    }),
  };
};
