import * as Effect from "effect/Effect";
import { describe, expect, it } from "vitest";
import { hasChains, runEpisode } from "../simulation/Episode.js";
import { MUTATIONS } from "../simulation/Mutations.js";
import { makeRandom } from "../simulation/Random.js";
import { hasSteps } from "../simulation/Steps.js";
import { drawSetup } from "../simulation/World.js";

const run = (seed, provide?) => Effect.runPromise(runEpisode(seed, provide));

/** The first seeds of a kind. Episodes with few crashes and no chains are the quick ones. */
const seedsWhere = (suits, count, crashRate = 0.1, chains = false) => {
  const seeds = [];
  for (let seed = 1; seeds.length < count; seed++) {
    const setup = drawSetup(makeRandom(seed));
    const isOfKind =
      setup.crashRate === crashRate && (setup.defectRate === 0) === crashRate > 0 && hasChains(seed) === chains;
    if (isOfKind && suits(setup)) seeds.push(seed);
  }
  return seeds;
};

describe("the simulation", () => {
  it.each(["key", "lookup", "neither"])("finds no broken promise on a platform with %s", async (recovery) => {
    let [crashes, asked, delivered] = [0, 0, 0];
    for (const seed of seedsWhere((setup) => setup.recovery === recovery, 2)) {
      const episode = await run(seed);
      expect(episode.violations, `seed ${seed}`).toEqual([]);
      [crashes, asked, delivered] = [crashes + episode.crashes, asked + episode.asked, delivered + episode.delivered];
    }
    expect(crashes).toBeGreaterThan(30);
    // A gateway could keep every promise by refusing everything.
    expect(delivered / asked).toBeGreaterThan(0.75);
  });

  it("finds that defects, throwing listeners and unstorable values stop nothing else", async () => {
    const history = [];
    for (const seed of seedsWhere((setup) => setup.defectRate === 0.05, 6, 0)) {
      const episode = await run(seed);
      expect(episode.violations, `seed ${seed}`).toEqual([]);
      history.push(...episode.history);
    }
    const places = ["adapter", "source", "agent", "sending hook", "store's", "listener", "raw", "state key", "values"];
    for (const place of places) expect(history.join("\n")).toMatch(new RegExp(`DEFECT in .*${place}`));
  });

  it("finds that fallback chains, updates and callbacks keep their promises", async () => {
    const [seed] = seedsWhere((setup) => setup.platformFaultRate > 0, 1, 0.03, true);
    const { violations, history } = await run(seed);
    expect(violations, `seed ${seed}`).toEqual([]);
    for (const sign of [/shows "chain/, /shows "update/, /callback that .*: 500/])
      expect(history.join("\n")).toMatch(sign);
  });

  it("finds that a step with a result never runs again", async () => {
    const history = [];
    for (const seed of seedsWhere(() => true, 12)
      .filter(hasSteps)
      .slice(0, 2)) {
      const episode = await run(seed);
      expect(episode.violations, `seed ${seed}`).toEqual([]);
      history.push(...episode.history);
    }
    for (const sign of [/step .* is replayed/, /step .* is in doubt/]) expect(history.join("\n")).toMatch(sign);
  });

  it("gives the same history for the same seed, and another for another", async () => {
    const [seed, other] = seedsWhere((setup) => setup.platformFaultRate > 0 && setup.commitFailureRate > 0, 2);
    const { history } = await run(seed);
    expect((await run(other)).history).not.toEqual(history);
    expect((await run(seed)).history).toEqual(history);
    expect(history.filter((line) => line.includes("CRASH")).length).toBeGreaterThan(5);
  });

  it.each(MUTATIONS)("catches it when $name", async ({ breaks, showsIn, needsChains, layer }) => {
    const broken = new Set();
    for (const seed of seedsWhere(showsIn, 30, needsChains ? 0.03 : 0.1, needsChains)) {
      for (const { rule } of (await run(seed, layer)).violations) broken.add(rule);
      if (broken.has(breaks)) break;
    }
    expect([...broken]).toContain(breaks);
  });
});
