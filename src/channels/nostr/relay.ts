// One connection to one relay (NIP-01), with authentication (NIP-42).

import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type Filter, matchFilter } from "nostr-tools/filter";
import type { NostrEvent } from "nostr-tools/pure";
import {
  type DeliveryError,
  type DeliveryFailureKind,
  type EventQueue,
  estimateBytes,
  jsonSocket,
  makeCorrelator,
  makeEventQueue,
  makeMutex,
  maybeSent,
  notSent,
  type SocketsService,
} from "../../sdk/index.js";
import { isEvent, Kind, type Signer } from "./envelope.js";

const ANSWER_TIMEOUT_MS = 10_000;
const CHALLENGE_TIMEOUT_MS = 3000;
const RATE_LIMIT_MS = 10_000;
/** The answer to a query is cut off here, as a relay may cut it off itself. */
const MAX_ANSWER_BYTES = 8 * 1024 * 1024;

const REFUSALS: Readonly<Record<string, DeliveryFailureKind>> = {
  "rate-limited": "rate_limit",
  error: "transient",
  invalid: "invalid_payload",
};

/** Events come as the relay sent them: their signatures are not checked yet. */
export interface Relay {
  /** A relay that already has the event counts as having taken it. */
  readonly publish: (event: NostrEvent) => Effect.Effect<void, DeliveryError>;
  readonly query: (filter: Filter & { limit: number }) => Effect.Effect<Array<NostrEvent>, DeliveryError>;
  /** Subscribes, and returns an effect that takes the next live event. */
  readonly follow: (filter: Filter) => Effect.Effect<Effect.Effect<NostrEvent, DeliveryError>, DeliveryError>;
  /** Authenticates (NIP-42), if the relay has sent a challenge. */
  readonly authenticate: Effect.Effect<void, DeliveryError>;
  readonly closed: Effect.Effect<never, DeliveryError>;
}

interface Subscription {
  readonly filter: Filter;
  readonly stored: Array<NostrEvent>;
  /** While it is full, the relay has to wait. A string is the reason for which the relay has ended it. */
  readonly live: EventQueue<NostrEvent | string> | undefined;
  storedBytes: number;
  caughtUp: boolean;
}

/** The reason for a refusal, or undefined for a success. */
type RejectReason = string | undefined;

export const connect = Effect.fnUntraced(function* (
  sockets: SocketsService,
  signer: Signer,
  url: string,
): Effect.fn.Return<Relay, DeliveryError, Scope.Scope> {
  const { host } = new URL(url);
  // One relay's refusal says nothing about the account's key, so it is only transient.
  const connection = yield* Effect.mapError(sockets.webSocket({ url }), ({ message }) => notSent("transient", message));
  const socket = jsonSocket(connection);
  const answers = yield* makeCorrelator<RejectReason>();
  const challenged = yield* Effect.makeLatch();
  const authLock = makeMutex();
  const ended = yield* Deferred.make<never, DeliveryError>();
  const subscriptions = new Map<string, Subscription>();
  let challenge: string | undefined;
  let lastId = 0;

  const refusal = (reason: string): DeliveryError => {
    const kind = REFUSALS[/^[a-z-]+(?=:)/.exec(reason)?.[0] ?? "error"];
    const details = kind === "rate_limit" ? { retryAfterMs: RATE_LIMIT_MS } : undefined;
    return notSent(typeof kind === "string" ? kind : "permission", `${host} refused: ${reason.slice(0, 200)}`, details);
  };

  const handle = (frame: unknown): Effect.Effect<unknown> => {
    const [type, id, value, reason] = Array.isArray(frame) ? (frame as Array<unknown>) : [];
    if (typeof id !== "string") return Effect.void;
    const subscription = subscriptions.get(id);
    if (type === "AUTH") {
      challenge = id;
      return challenged.open;
    }
    if (type === "OK") {
      const said = typeof reason === "string" ? reason : "";
      return answers.answer(id, value === true || said.startsWith("duplicate:") ? undefined : said);
    }
    if (subscription === undefined) return Effect.void;
    const { filter, stored, live, caughtUp } = subscription;
    if (type === "CLOSED") {
      const said = typeof value === "string" ? value : "";
      return caughtUp && live ? live.offer(said) : answers.answer(id, said);
    }
    if (type === "EOSE") {
      subscription.caughtUp = true;
      return answers.answer(id, undefined);
    }
    if (type !== "EVENT" || !isEvent(value) || !matchFilter(filter, value)) return Effect.void;
    if (caughtUp) return live?.offer(value) ?? Effect.void;
    if (stored.length >= (filter.limit ?? 0) || subscription.storedBytes >= MAX_ANSWER_BYTES) return Effect.void;
    subscription.storedBytes += estimateBytes(value);
    return Effect.sync(() => stored.push(value));
  };
  yield* Effect.forkScoped(Effect.intoDeferred(socket.run(handle), ended));

  const lost = Effect.mapError(ended, () => maybeSent(`${host} closed the connection before it answered`));
  const ask = (id: string, frame: ReadonlyArray<unknown>): Effect.Effect<RejectReason, DeliveryError> =>
    Effect.flatMap(Deferred.isDone(ended), (gone) =>
      gone ? ended : Effect.raceFirst(answers.ask(id, socket.send(frame), ANSWER_TIMEOUT_MS), lost),
    );

  const authenticate = Effect.gen(function* () {
    if (challenge === undefined) return;
    const proof = yield* signer.sign(Kind.auth, [
      ["relay", url],
      ["challenge", challenge],
    ]);
    yield* Effect.mapError(ask(proof.id, ["AUTH", proof]), ({ message }) => notSent("transient", message));
  }).pipe(authLock);

  /** Retries once after authenticating, if the relay requires that. */
  const request = Effect.fnUntraced(function* (
    id: string,
    frame: ReadonlyArray<unknown>,
  ): Effect.fn.Return<void, DeliveryError> {
    let rejection = yield* ask(id, frame);
    if (rejection !== undefined && /^(auth-required|restricted):/.test(rejection)) {
      yield* Effect.timeoutOption(challenged.await, CHALLENGE_TIMEOUT_MS);
      if (challenge !== undefined) rejection = yield* Effect.zipRight(authenticate, ask(id, frame));
    }
    if (rejection !== undefined) return yield* refusal(rejection);
  });

  const subscribe = (filter: Filter, live?: Subscription["live"]): readonly [string, Subscription] => {
    const entry = [String(++lastId), { filter, live, stored: [], storedBytes: 0, caughtUp: false }] as [
      string,
      Subscription,
    ];
    subscriptions.set(...entry);
    return entry;
  };

  return {
    authenticate,
    closed: ended,
    publish: (event) => request(event.id, ["EVENT", event]),
    query: (filter) =>
      Effect.acquireUseRelease(
        Effect.sync(() => subscribe(filter)),
        ([id, { stored }]) =>
          request(id, ["REQ", id, filter]).pipe(Effect.zipRight(socket.send(["CLOSE", id])), Effect.as(stored)),
        ([id]) => Effect.sync(() => subscriptions.delete(id)),
      ),
    follow: Effect.fnUntraced(function* (filter) {
      const live = makeEventQueue<NostrEvent | string>();
      const [id] = subscribe(filter, live);
      // Some relays take a limit of 0 for none.
      yield* request(id, ["REQ", id, { ...filter, limit: 1 }]);
      return Effect.flatMap(live.take, (next) => (typeof next === "string" ? refusal(next) : Effect.succeed(next)));
    }),
  };
});
