import * as Effect from "effect/Effect";
import { afterAll, describe, expect, it } from "vitest";
import { runEpisode } from "../simulation/Episode.js";
import { MUTATIONS } from "../simulation/Mutations.js";
import { makeRandom } from "../simulation/Random.js";
import { ALL_FEATURES, drawSetup } from "../simulation/World.js";
import { BUILT_IN_CHANNELS } from "../src/layers/config/Channels.js";

// An episode replaces `fetch` and some built-in channels, and later test files run in the same process.
const [realFetch, realChannels] = [globalThis.fetch, [...BUILT_IN_CHANNELS]];
afterAll(() => {
  globalThis.fetch = realFetch;
  BUILT_IN_CHANNELS.clear();
  for (const [id, load] of realChannels) BUILT_IN_CHANNELS.set(id, load);
});

/** Half as long as the simulator's own episodes, and with only the features that are asked for. */
const run = (seed, options?) => Effect.runPromise(runEpisode(seed, { features: {}, steps: 30, ...options }));

/** The first seeds of a kind. Episodes with few crashes are the quick ones. */
const seedsWhere = (suits, count, crashRate = 0.1) => {
  const seeds = [];
  for (let seed = 1; seeds.length < count; seed++) {
    const setup = drawSetup(makeRandom(seed));
    if (setup.crashRate === crashRate && (setup.defectRate === 0) === crashRate > 0 && suits(setup)) seeds.push(seed);
  }
  return seeds;
};

/** Runs seeds, which must break no rule, until their histories show all the signs. */
const expectSigns = async (seeds, options, signs) => {
  let history = "";
  for (const seed of seeds) {
    const episode = await run(seed, options);
    expect(episode.violations, `seed ${seed}`).toEqual([]);
    history += episode.history.join("\n");
    if (signs.every((sign) => sign.test(history))) break;
  }
  expect(signs.filter((sign) => !sign.test(history))).toEqual([]);
};

describe("the simulation", () => {
  it.each(["key", "lookup", "neither"])("finds no broken promise on a platform with %s", async (recovery) => {
    let [crashes, asked, delivered] = [0, 0, 0];
    for (const seed of seedsWhere((setup) => setup.recovery === recovery, 2)) {
      const episode = await run(seed);
      expect(episode.violations, `seed ${seed}`).toEqual([]);
      [crashes, asked, delivered] = [crashes + episode.crashes, asked + episode.asked, delivered + episode.delivered];
    }
    expect(crashes).toBeGreaterThan(15);
    // A gateway could keep every promise by refusing everything.
    expect(delivered / asked).toBeGreaterThan(0.75);
  });

  it("finds that defects, throwing listeners and unstorable values stop nothing else", async () => {
    const places = ["adapter", "source", "agent", "sending hook", "store's", "listener", "raw", "state key", "values"];
    const signs = places.map((place) => new RegExp(`DEFECT in .*${place}`));
    await expectSigns(
      seedsWhere((setup) => setup.defectRate === 0.05, 20, 0),
      {},
      signs,
    );
  });

  it("finds that a step with a result never runs again", async () => {
    const signs = [/step .* is replayed/, /step .* is in doubt/];
    await expectSigns(
      seedsWhere(() => true, 10),
      { features: { steps: true } },
      signs,
    );
  });

  it("finds no broken promise with every feature at once", async () => {
    const signs = [
      ...[/shows "chain/, /shows "update/, /callback that .*: 500/, /webhook with .*: 200/, /reads the file/],
      ...[/is revoked/, /presses/, /the clock steps/, /shows "low"/],
      ...[/clerk writes .*\/release/, /has submitted the form/, /is erased/, /notification .* is accepted/],
      ...[/follows the events after \d/, /the agent hears/, /answers [2-4] messages/, /the account is removed/],
      ...[/staff's answer .* is answered/, /server is down/],
      ...[/told of refund .*: result/, /ag-ui server is asked/, /DELETE .v1.keys/, /secrets.rotate: 200/],
      ...[/web chat shows .*You wrote/, /Slack app is uninstalled/],
    ];
    await expectSigns(
      seedsWhere((setup) => setup.platformFaultRate > 0, 10, 0.03),
      { features: ALL_FEATURES },
      signs,
    );
  });

  it("gives the same history for the same seed, and another for another", async () => {
    const [seed, other] = seedsWhere((setup) => setup.platformFaultRate > 0 && setup.commitFailureRate > 0, 2, 0.03);
    // Adding an account imports a module, which takes real time under vitest.
    const options = { features: { ...ALL_FEATURES, runtimeAccounts: false }, steps: 10 };
    const { history } = await run(seed, options);
    expect((await run(other, { steps: 10 })).history).not.toEqual(history);
    expect((await run(seed, options)).history).toEqual(history);
    expect(history.filter((line) => line.includes("CRASH")).length).toBeGreaterThan(1);
  });

  it.each(MUTATIONS)("catches it when $name", async ({ breaks, showsIn = () => true, ...mutation }) => {
    const broken = new Set();
    for (const seed of seedsWhere(showsIn, 40, mutation.features ? 0.03 : 0.1)) {
      for (const { rule } of (await run(seed, mutation)).violations) broken.add(rule);
      if (broken.has(breaks)) break;
    }
    expect([...broken]).toContain(breaks);
  });
});
