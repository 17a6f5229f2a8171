// The two loops that keep an account connected to its platform: one logs in, the other runs the source.
import * as Effect from "effect/Effect";
import { type DeliveryError, notSent } from "../../domain/message/Failure.js";
import type { Receiver, SourceContext } from "../ports/Receive.js";
import { connectionBackoff, delayAfter } from "../runtime/Retry.js";
import type { Account } from "./Account.js";

/** Only a connection that lasted this long, or brought events, resets the backoff. Merely opening one does not. */
const STEADY_AFTER_MS = 30_000;
const REFRESH_TIMEOUT_MS = 30_000;

export const refreshCredentials = (account: Account): Effect.Effect<void> =>
  Effect.ignore(account.callWithin(REFRESH_TIMEOUT_MS, () => account.adapter.refreshCredentials ?? Effect.void));

export const park = (account: Account, cause: string): Effect.Effect<void> =>
  account.connection.end({ type: "parked", reason: `${cause} (its work is kept until the config is fixed)` });

interface Reconnection {
  /** Shows the failure in status, and sleeps before the next try. */
  readonly backOff: (error: DeliveryError) => Effect.Effect<void>;
  readonly reset: () => void;
}

/** Backs off after a loop's failures. Refused credentials get one refresh, and then park the account. */
const makeReconnection = (account: Account, part: "login" | "source"): Reconnection => {
  let failures = 0;
  let refreshed = false;
  return {
    reset: () => {
      failures = 0;
      refreshed = false;
    },
    backOff: Effect.fnUntraced(function* (error) {
      if (error.kind === "auth") {
        if (refreshed || !account.adapter.refreshCredentials) {
          return yield* Effect.zipRight(park(account, error.message), Effect.never);
        }
        yield* refreshCredentials(account);
      }
      refreshed = error.kind === "auth";
      yield* account.connection.report(part, error.message);
      yield* Effect.sleep(Math.max(yield* delayAfter(connectionBackoff, ++failures), error.retryAfterMs ?? 0));
    }),
  };
};

export const keepLoggedIn = (account: Account): Effect.Effect<never> => {
  const { connection } = account;
  const reconnection = makeReconnection(account, "login");
  return connection.login.pipe(
    Effect.matchEffect({
      onFailure: reconnection.backOff,
      onSuccess: () => {
        reconnection.reset();
        return Effect.zipRight(connection.report("login", undefined), connection.untilLoggedOut);
      },
    }),
    Effect.forever,
  );
};

export const keepSourceRunning = (account: Account, receiverNow: () => Receiver): Effect.Effect<never> => {
  const { connection, now } = account;
  const { source, stallAfterMs } = account.adapter.receive ?? {};
  if (source === undefined) return Effect.never;
  const reconnection = makeReconnection(account, "source");

  const runSource = Effect.suspend(() => {
    const receiver = receiverNow();
    let readyAt = Number.POSITIVE_INFINITY;
    let aliveAt = now();
    const alive = Effect.sync(() => {
      aliveAt = now();
    });
    const context: SourceContext = {
      ...receiver,
      alive,
      ready: Effect.suspend(() => {
        readyAt = Math.min(readyAt, now());
        return Effect.zipRight(alive, connection.report("source", undefined));
      }),
      accept: (events, cursor) =>
        Effect.tap(Effect.zipRight(alive, receiver.accept(events, cursor)), () => {
          aliveAt = now();
          if (events.some((event) => event.kind !== "ignored")) reconnection.reset();
        }),
    };
    const run = Effect.match(
      account.call(() => source(context)),
      { onSuccess: () => notSent("transient", "The connection closed"), onFailure: (error) => error },
    );
    const untilStalled = (ms: number): Effect.Effect<DeliveryError> =>
      Effect.suspend(() =>
        now() < aliveAt + ms
          ? Effect.zipRight(Effect.sleep(aliveAt + ms - now()), untilStalled(ms))
          : Effect.succeed(notSent("transient", `The source gave no sign of life for ${ms / 1000} s`)),
      );
    return Effect.tap(stallAfterMs === undefined ? run : Effect.raceFirst(run, untilStalled(stallAfterMs)), () => {
      if (now() - readyAt >= STEADY_AFTER_MS) reconnection.reset();
    });
  });

  return connection.untilLoggedIn.pipe(
    Effect.zipRight(runSource),
    Effect.flatMap(reconnection.backOff),
    Effect.forever,
  );
};
