// Bulk and urgent sends to many chats under one rate limit. Fairness is counted in requests, not in time.
import * as Effect from "effect/Effect";
import type { SendPriority } from "../src/domain/intent/Priority.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { CROWD } from "./Channel.js";

/** This person's chat shares the rate limit, and the agent answers them at once. */
export const WAITING_PERSON = `${CROWD}-eve`;

const BULK = 14;
const URGENT = 14;
/** One that has its permit already, and one whose priority has been passed over too often. */
const MAX_BULK_AHEAD = 2;
/** The manual promises `low` about one request in ten. */
const MAX_URGENT_IN_A_ROW = 11;

const isIn = (priority: SendPriority, chat: string): boolean => chat.startsWith(`${CROWD}-${priority}`);

/** Run it when there are no faults and no other work. */
export const judgeFairness = Effect.fnUntraced(function* (
  gateway: TestGateway,
  { id: account, world, platform, feed }: SimulatedAccount,
) {
  const { random, note, violate } = world;
  const submit = (priority: SendPriority, count: number): Effect.Effect<void> =>
    Effect.forEach(
      Array.from({ length: count }, (_, index) => `${CROWD}-${priority}-${index}`),
      (to) => Effect.orDie(gateway.submit({ account, to, text: priority, priority })),
      { discard: true },
    );

  yield* submit("low", BULK);
  if (random.happens(0.5)) {
    note("CRASH with bulk sends waiting");
    yield* Effect.orDie(gateway.restart);
  }
  yield* gateway.advance(random.between(0, 200));

  const written = platform.requests.length;
  const target = { kind: "direct", id: WAITING_PERSON } as const;
  feed.publish({ kind: "message", key: "eve", message: { id: "eve", target, sender: { id: target.id }, text: "Hi" } });
  yield* gateway.until(() => platform.requests.includes(WAITING_PERSON));
  const ahead = platform.requests.slice(written).filter((chat) => isIn("low", chat)).length;
  if (ahead > MAX_BULK_AHEAD) violate("reply behind bulk", `${ahead} bulk sends went first`);

  const flooded = platform.requests.length;
  yield* submit("high", URGENT);
  const sinceFlood = (): ReadonlyArray<string> => platform.requests.slice(flooded);
  yield* gateway.until(() => sinceFlood().filter((chat) => isIn("high", chat)).length > MAX_URGENT_IN_A_ROW);
  if (!sinceFlood().some((chat) => isIn("low", chat))) violate("bulk starved", `${sinceFlood()}`);
});
