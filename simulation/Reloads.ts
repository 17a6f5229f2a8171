// An operator who reloads the config: to take access away or give it back, to change a limit, or to restart the accounts.
import * as Effect from "effect/Effect";
import type { TestConfig, TestGateway } from "../src/testing/Gateway.js";
import { LONG_TURN_MS, PEOPLE, type People, type Person } from "./People.js";
import type { World } from "./World.js";

/** The account keys that reloads change. */
export interface Reloadable {
  readonly people: ReadonlyArray<Person>;
  /** A key of the channel's own, so a change restarts the account. */
  readonly server: number;
  readonly maxConcurrentTurns: number;
}

export const FIRST_CONFIG: Reloadable = { people: PEOPLE, server: 1, maxConcurrentTurns: 256 };

export interface Reloads {
  /** Makes some change, and reloads until that succeeds. */
  readonly change: Effect.Effect<void>;
  readonly restore: Effect.Effect<void>;
  /** With no faults: a revocation stops its sender's running turn, and disturbs no other. */
  readonly judgeRevocation: Effect.Effect<void>;
}

interface ReloadedGateway {
  readonly gateway: TestGateway;
  readonly configOf: (keys: Reloadable) => TestConfig;
  /** Told when accounts begin to restart, and when they have. */
  readonly onRestart: (restarting: boolean) => void;
}

export const makeReloads = (
  { random, note, violate }: World,
  people: People,
  { gateway, configOf, onRestart }: ReloadedGateway,
): Reloads => {
  const oneAtATime = Effect.unsafeMakeSemaphore(1).withPermits(1);
  let current = FIRST_CONFIG;

  const reload = Effect.fnUntraced(function* (change: () => Partial<Reloadable>) {
    const next = { ...current, ...change() };
    const restarts = next.server !== current.server;
    note(`a reload to [${next.people}], ${next.maxConcurrentTurns} turns at once${restarts ? ", another server" : ""}`);
    for (const person of next.people) people.setRevoked(person, false);
    if (restarts) onRestart(true);
    while (!(yield* Effect.isSuccess(Effect.sandbox(gateway.reload(configOf(next))))))
      yield* Effect.sleep(random.between(1, 1000));
    if (restarts) onRestart(false);
    for (const person of PEOPLE) people.setRevoked(person, !next.people.includes(person));
    current = next;
  }, oneAtATime);

  return {
    change: reload(() => ({
      people: PEOPLE.filter(() => random.happens(0.65)),
      maxConcurrentTurns: random.oneOf([1, 2, 256, 256]),
      ...(random.happens(0.2) && { server: current.server + 1 }),
    })),
    restore: reload(() => ({ ...FIRST_CONFIG, server: current.server })),
    judgeRevocation: Effect.gen(function* () {
      const [kept, revoked] = [people.askForLongAnswer("cat"), people.askForLongAnswer("dan")];
      yield* gateway.advance(random.between(1, LONG_TURN_MS / 2));
      yield* Effect.fork(reload(() => ({ people: ["cat"] })));
      yield* gateway.advance(2 * LONG_TURN_MS);
      if (kept.runs !== 1 || !kept.finished) violate("disturbed by a reload", `a turn ran ${kept.runs} times`);
      if (revoked.finished) violate("revoked turn went on", "dan's long answer");
    }),
  };
};
