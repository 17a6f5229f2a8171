import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { closed, sender } from "../../layers/transport/connection.js";
import { type Inbound, makeInbound } from "../../layers/transport/inbound.js";
import type { Connection, ConnectionClosed } from "../../services/ports/transport/Connection.js";
import type { FakeSession } from "./FakePlatform.js";

/** Starts a session in the platform's scope, and gives the caller the other end of its connection. */
export const connectTo = Effect.fnUntraced(function* (
  session: FakeSession,
  platformScope: Scope.Scope,
  options: { readonly peer: string; readonly defaultCode?: number },
): Effect.fn.Return<Connection, never, Scope.Scope> {
  const near = yield* makeInbound<ConnectionClosed>();
  const far = yield* makeInbound<ConnectionClosed>();
  const close = (code = options.defaultCode): Effect.Effect<void> =>
    Effect.sync(() => {
      const end = closed(options.peer, code === undefined ? undefined : `code ${code}`, code);
      near.end(end);
      far.end(end);
    });
  const endOf = (own: Inbound<ConnectionClosed>, other: Inbound<ConnectionClosed>): Connection => ({
    receive: own.take,
    close,
    send: sender(options.peer, own.isOpen, (message, done) => {
      other.push(Buffer.from(message));
      done();
    }),
  });
  yield* Effect.addFinalizer(() => close());
  yield* Effect.scoped(session(endOf(far, near))).pipe(
    Effect.ignore,
    Effect.tapDefect(Effect.logError),
    Effect.ensuring(close()),
    Effect.interruptible,
    Effect.forkIn(platformScope),
  );
  return endOf(near, far);
});
