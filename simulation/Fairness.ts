// Bulk and urgent sends to many chats under one rate limit. Fairness is counted in posts, not in time.
import * as Effect from "effect/Effect";
import type { SendPriority } from "../src/domain/intent/Priority.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { CROWD } from "./Channel.js";

/** This person's chat shares the rate limit, and the agent answers them at once. */
export const WAITING_PERSON = `${CROWD}-eve`;

const BULK = 14;
const URGENT = 20;
/** One that has its permit already, and one whose priority has been passed over too often. */
const MAX_BULK_AHEAD = 2;
/** Requests that were made earlier, and that the platform is slow to show. */
const MAX_IN_FLIGHT = 3;
/** The manual promises `low` about one request in ten. */
const MAX_URGENT_IN_A_ROW = 10 + 2 * MAX_IN_FLIGHT;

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
  /** The texts that have appeared since there were so many posts. */
  const shownSince = (start: number): ReadonlyArray<string> => platform.posts.slice(start).map(({ text }) => text);

  yield* submit("low", BULK);
  if (random.happens(0.5)) {
    note("CRASH");
    yield* Effect.orDie(gateway.restart);
  }
  yield* gateway.advance(random.between(0, 200));

  const written = platform.posts.length;
  const target = { kind: "direct", id: WAITING_PERSON } as const;
  feed.publish({ kind: "message", key: "eve", message: { id: "eve", target, sender: { id: target.id }, text: "Hi" } });
  yield* gateway.until(() => platform.posts.some(({ chat }) => chat === WAITING_PERSON));
  const ahead = shownSince(written).filter((text) => text === "low").length;
  if (ahead > MAX_BULK_AHEAD + MAX_IN_FLIGHT) violate("reply behind bulk", `${ahead} bulk sends went first`);

  const flooded = platform.posts.length;
  yield* submit("high", URGENT);
  yield* gateway.until(() => shownSince(flooded).filter((text) => text === "high").length === URGENT);
  const order = shownSince(flooded).filter((text) => text === "low" || text === "high");
  const isBulkLeft = platform.posts.filter(({ text }) => text === "low").length < BULK;
  if (isBulkLeft && !order.slice(-MAX_URGENT_IN_A_ROW).includes("low")) violate("bulk starved", `${order}`);
});
