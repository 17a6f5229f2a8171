// One account with all that is outside it: its platform, the platform's events, and the people and callers who use it.
import type { AnyChannel } from "../src/sdk/index.js";
import { type Feed, makeChannel, type OnLogin } from "./Channel.js";
import type { Defects } from "./Defects.js";
import type { Platform } from "./Platform.js";
import { makeTraffic, type Traffic } from "./Traffic.js";
import { drawSetup, type World } from "./World.js";

export interface SimulatedAccount {
  readonly id: string;
  readonly world: World;
  readonly platform: Platform;
  readonly feed: Feed;
  readonly traffic: Traffic;
  readonly channel: AnyChannel;
}

export const makeAccount = (
  id: string,
  world: World,
  platform: Platform,
  feed: Feed,
  defects: Defects,
  onLogin?: OnLogin,
): SimulatedAccount => ({
  ...{ id, world, platform, feed },
  traffic: makeTraffic(world, id, feed, defects),
  channel: makeChannel(world, platform, feed, defects, onLogin),
});

/** Another kind of platform under the same faults. Its chats and message ids repeat those of the first. */
export const worldOfAnotherAccount = (world: World, id: string): World => {
  const { recovery, keyWindowMs, maxLength, edits, paced, settings } = drawSetup(world.random);
  const setup = { ...world.setup, recovery, keyWindowMs, maxLength, edits, paced, settings };
  world.note(`${id} has ${JSON.stringify(setup)}`);
  return {
    ...world,
    setup,
    expectedMessages: [],
    note: (line) => world.note(`${id}: ${line}`),
    violate: (rule, detail) => world.violate(rule, `${id}: ${detail}`),
    get injectingFaults() {
      return world.injectingFaults;
    },
  };
};
