import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Mailbox from "effect/Mailbox";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  AccountHost,
  beforeSend,
  type DeliveryError,
  makeLoginCodeDisplay,
  notSent,
  type StoreError,
} from "../../sdk/index.js";
import { type Api, call, type LoginEvent, QrEvent, type ZaloClient } from "./library.js";

const CREDENTIALS = "credentials";
const Credentials = Schema.Struct({
  imei: Schema.String,
  userAgent: Schema.String,
  cookie: Schema.Array(Schema.Unknown),
});
const hasImage = Schema.is(Schema.Struct({ image: Schema.String }));

export interface Session {
  /** Logs in if need be. While a QR code waits to be scanned, it fails with where to find the code. */
  readonly api: Effect.Effect<Api, DeliveryError>;
  /** Makes the next call log in again. */
  readonly drop: Effect.Effect<void>;
}

export const makeSession = Effect.fnUntraced(function* (
  client: ZaloClient,
): Effect.fn.Return<Session, never, AccountHost | Scope.Scope> {
  const host = yield* AccountHost;
  const scope = yield* Effect.scope;
  let api: Api | undefined;
  /**
   * The result of the login in progress. It outlives its callers, since scanning a code takes longer than they wait.
   */
  let attempt: Deferred.Deferred<Api, DeliveryError> | undefined;

  const scan = (tell: (notice: string) => Effect.Effect<unknown>): Effect.Effect<Api, DeliveryError | StoreError> =>
    Effect.gen(function* () {
      const show = yield* makeLoginCodeDisplay("the Zalo app");
      const events = yield* Mailbox.make<LoginEvent>();
      let actions: LoginEvent["actions"] = null;
      yield* Effect.addFinalizer(() => Effect.sync(() => actions?.abort()));
      const follow = Effect.gen(function* () {
        while (true) {
          const { type, data } = yield* Effect.orDie(events.take);
          if (type === QrEvent.expired || type === QrEvent.declined) {
            return yield* notSent("transient", "The QR code expired or was declined. A new one follows.");
          }
          if (type === QrEvent.generated && hasImage(data))
            yield* Effect.flatMap(show({ png: Buffer.from(data.image, "base64") }), tell);
        }
      });
      let credentials: unknown;
      const linked = yield* Effect.raceFirst(
        call(() =>
          client.loginQR({}, (event) => {
            actions = event.actions;
            if (event.type === QrEvent.credentials) credentials = event.data;
            events.unsafeOffer(event);
          }),
        ),
        follow,
      );
      yield* host.loginState.set(CREDENTIALS, credentials);
      return linked;
    }).pipe(Effect.scoped, Effect.provideService(AccountHost, host));

  const logIn = (loginResult: Deferred.Deferred<Api, DeliveryError>): Effect.Effect<unknown> =>
    Effect.gen(function* () {
      const byScan = scan((notice) => Deferred.fail(loginResult, notSent("transient", notice)));
      const stored = yield* host.loginState.get(CREDENTIALS, Credentials);
      // Refused credentials are kept until a scan replaces them, since the refusal may pass.
      const linked = yield* stored
        ? Effect.catchIf(
            call(() => client.login(stored)),
            ({ kind }) => kind !== "transient" && kind !== "rate_limit",
            () => byScan,
          )
        : byScan;
      // An error with no listener would end the process, and one can come after the source has stopped.
      linked.listener.on("error", () => {});
      api = linked;
      return linked;
    }).pipe(
      Effect.mapError((error) =>
        error._tag === "StoreError" ? notSent("transient", error.message) : beforeSend(error),
      ),
      Effect.ensuring(
        Effect.sync(() => {
          attempt = undefined;
        }),
      ),
      Effect.intoDeferred(loginResult),
    );

  return {
    api: Effect.gen(function* () {
      if (api) return api;
      const loginResult = yield* Deferred.make<Api, DeliveryError>();
      if (attempt) return yield* attempt;
      attempt = loginResult;
      yield* Effect.forkIn(Effect.interruptible(logIn(loginResult)), scope);
      return yield* loginResult;
    }),
    drop: Effect.sync(() => {
      api = undefined;
    }),
  };
});
