// A pool of relays. An event is sent once any one of them accepts it.
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import type { NostrEvent } from "nostr-tools/pure";
import { type DeliveryError, notSent, Sockets } from "../../sdk/index.js";
import type { Signer } from "./envelope.js";
import { connect, type Relay } from "./relay.js";

export interface Pool {
  /** Opens a connection that `use` shares until the scope closes. */
  readonly hold: (url: string) => Effect.Effect<Relay, DeliveryError, Scope.Scope>;
  /** Uses the shared connection if there is one, and otherwise a temporary one. */
  readonly use: <A>(
    url: string,
    work: (relay: Relay) => Effect.Effect<A, DeliveryError>,
  ) => Effect.Effect<A, DeliveryError>;
  /** Succeeds with the first relay that does. The others carry on. */
  readonly anyOf: (
    urls: ReadonlyArray<string>,
    work: (relay: Relay) => Effect.Effect<unknown, DeliveryError>,
  ) => Effect.Effect<void, DeliveryError>;
  /** Publishes in the background, where a failure costs no message. */
  readonly offer: (urls: ReadonlyArray<string>, event: NostrEvent) => Effect.Effect<unknown>;
}

/** Picks the failure to report: an ambiguous one first, then one that a retry may fix. */
const worstFailure = (failures: ReadonlyArray<DeliveryError>): DeliveryError =>
  failures.find(({ certainty }) => certainty === "maybe_sent") ??
  failures.find(({ kind }) => kind === "rate_limit") ??
  failures.find(({ kind }) => kind === "transient") ??
  failures[0] ??
  notSent("unknown", "There is no relay to use");

export const makePool = Effect.fnUntraced(function* (
  signer: Signer,
): Effect.fn.Return<Pool, never, Sockets | Scope.Scope> {
  const sockets = yield* Sockets;
  const scope = yield* Effect.scope;
  const held = new Map<string, Relay>();

  const use: Pool["use"] = (url, work) =>
    Effect.suspend(() => {
      const relay = held.get(url);
      return relay ? work(relay) : Effect.scoped(Effect.flatMap(connect(sockets, signer, url), work));
    });
  const start = (
    urls: ReadonlyArray<string>,
    work: Parameters<Pool["anyOf"]>[1],
  ): Effect.Effect<Array<Fiber.Fiber<unknown, DeliveryError>>> =>
    Effect.forEach(urls, (url) => Effect.forkIn(Effect.interruptible(use(url, work)), scope));

  return {
    use,
    hold: (url) =>
      Effect.tap(connect(sockets, signer, url), (relay) =>
        Effect.acquireRelease(
          Effect.sync(() => held.set(url, relay)),
          () => Effect.sync(() => held.delete(url)),
        ),
      ),
    anyOf: (urls, work) =>
      Effect.flatMap(start(urls, work), (fibers) =>
        Effect.orElse(Effect.raceAll(fibers.map(Fiber.join)), () =>
          Effect.flatMap(Effect.partition(fibers, Fiber.join), ([failures]) => worstFailure(failures)),
        ),
      ),
    offer: (urls, event) => start(urls, (relay) => relay.publish(event)),
  };
});
