// Parts for a source that holds a connection. None reconnects: when a source fails, the core starts it again.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type * as Scope from "effect/Scope";
import { type DeliveryError, maybeSent, notSent } from "../domain/message/Failure.js";
import type { Connection, ConnectionClosed } from "../services/ports/transport/Connection.js";
import { parseJson } from "./decode.js";

const ANSWER_TIMEOUT_MS = 30_000;

export interface JsonSocket {
  readonly send: (value: unknown) => Effect.Effect<void, DeliveryError>;
  /** Handles each message in order until the connection closes. Messages that are not JSON are skipped. */
  readonly run: <E, R>(
    handle: (value: unknown) => Effect.Effect<unknown, E, R>,
  ) => Effect.Effect<never, E | DeliveryError, R>;
}

/** JSON over a WebSocket, a TCP connection or a program. A close is `transient` unless `classify` knows its code. */
export const jsonSocket = (
  connection: Connection,
  classify?: (closed: ConnectionClosed) => DeliveryError | undefined,
): JsonSocket => {
  const next = Effect.mapBoth(connection.receive, {
    onFailure: (closed) => classify?.(closed) ?? notSent("transient", closed.message),
    onSuccess: parseJson,
  });
  return {
    send: (value) => connection.send(JSON.stringify(value)),
    run: (handle) =>
      Effect.forever(Effect.flatMap(next, (value) => (value === undefined ? Effect.void : handle(value)))),
  };
};

export interface Heartbeat {
  /** Run this when the platform answers a beat. */
  readonly acknowledge: Effect.Effect<void>;
  /** Fails when a heartbeat is unanswered as the next is due. Race it with the reader using `Effect.raceFirst`. */
  readonly run: (intervalMs: number, beat: Effect.Effect<void, DeliveryError>) => Effect.Effect<never, DeliveryError>;
}

export const makeHeartbeat: Effect.Effect<Heartbeat> = Effect.sync(() => {
  let answered = true;
  return {
    acknowledge: Effect.sync(() => {
      answered = true;
    }),
    run: (intervalMs, beat) =>
      Effect.suspend(() => {
        if (!answered) return Effect.fail(notSent("transient", "The connection stopped answering heartbeats"));
        answered = false;
        return beat;
      }).pipe(Effect.delay(intervalMs), Effect.forever),
  };
});

/** Matches answers to requests on one connection. */
export interface Correlator<Answer> {
  /** Runs `send` and waits for the answer with this id. Once it is written, a close or a time-out is `maybe_sent`. */
  readonly ask: (
    id: string | number,
    send: Effect.Effect<void, DeliveryError>,
    timeoutMs?: number,
  ) => Effect.Effect<Answer, DeliveryError>;
  /** For the reader. False when nobody is waiting for this id. */
  readonly answer: (id: string | number, answer: Answer) => Effect.Effect<boolean>;
}

/** Make it in the connection's scope. */
export const makeCorrelator = Effect.fnUntraced(function* <Answer>(): Effect.fn.Return<
  Correlator<Answer>,
  never,
  Scope.Scope
> {
  const waiting = new Map<string | number, Deferred.Deferred<Answer, DeliveryError>>();
  let open = true;
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      open = false;
      const lost = Exit.fail(maybeSent("The connection closed before the answer came"));
      for (const waiter of waiting.values()) Deferred.unsafeDone(waiter, lost);
    }),
  );
  return {
    ask: (id, send, timeoutMs = ANSWER_TIMEOUT_MS) =>
      Effect.acquireUseRelease(
        Effect.tap(Deferred.make<Answer, DeliveryError>(), (waiter) => void waiting.set(id, waiter)),
        (waiter) =>
          open ? Effect.zipRight(send, waiter) : Effect.fail(notSent("transient", "The connection is closed")),
        (waiter) => Effect.sync(() => waiting.get(id) === waiter && waiting.delete(id)),
      ).pipe(Effect.timeoutFail({ duration: timeoutMs, onTimeout: () => maybeSent("No answer came in time") })),
    answer: (id, answer) =>
      Effect.suspend(() => {
        const waiter = waiting.get(id);
        return waiter ? Deferred.succeed(waiter, answer) : Effect.succeed(false);
      }),
  };
});

/** How `send` reaches the source's connection. Set `send.needsSource` too. */
export interface CurrentConnection<A> {
  /** The source calls this before `ready`, to share the connection until the scope closes. */
  readonly hold: (connection: A) => Effect.Effect<void, never, Scope.Scope>;
  /** Fails as `not_sent` while there is none. */
  readonly get: Effect.Effect<A, DeliveryError>;
}

export const makeCurrentConnection = <A>(): Effect.Effect<CurrentConnection<A>> =>
  Effect.sync(() => {
    let current: A | undefined;
    return {
      hold: (connection) =>
        Effect.acquireRelease(
          Effect.sync(() => {
            current = connection;
          }),
          () =>
            Effect.sync(() => {
              if (current === connection) current = undefined;
            }),
        ),
      get: Effect.suspend(() =>
        current === undefined ? Effect.fail(notSent("transient", "Not connected")) : Effect.succeed(current),
      ),
    };
  });
