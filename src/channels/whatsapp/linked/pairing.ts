// Login and pairing. Pairing needs a person and some minutes, so it runs in the background across login attempts.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import { AccountHost, type AdapterError, type Login, makeLoginCodeDisplay, notSent } from "../../../sdk/index.js";
import { digitsOf } from "../people.js";
import type { Device, Devices } from "./device.js";
import { closeFailure, type OpenSession, type Session } from "./session.js";

export interface DevicePairing {
  readonly login: Effect.Effect<Login, AdapterError>;
  /** A session of the paired device, for as long as the scope lasts. */
  readonly connect: Effect.Effect<Session, AdapterError, Scope.Scope>;
}

const LOGIN_WAIT_MS = 3000;

const loginOf = ({ auth }: Device): Login => {
  const jid = auth.creds.me?.id ?? "";
  return { identity: digitsOf(jid) ?? jid };
};

export const makePairing = Effect.fnUntraced(function* (
  devices: Devices,
  open: OpenSession,
): Effect.fn.Return<DevicePairing, never, AccountHost | Scope.Scope> {
  const host = yield* AccountHost;
  const adapterScope = yield* Effect.scope;
  let attempt: Fiber.RuntimeFiber<Device, AdapterError> | undefined;
  let notice = "";
  let opened: { readonly session: Session; readonly scope: Scope.CloseableScope } | undefined;

  /** WhatsApp closes the socket once a code has been scanned, or when it has no more codes to offer. */
  const showCodes = Effect.gen(function* () {
    // A crash or a late write may have left keys from the previous device.
    yield* devices.forget;
    const show = yield* makeLoginCodeDisplay("WhatsApp, under Linked devices");
    const { device, socketEvents } = yield* open(devices.create(yield* Clock.currentTimeMillis));
    while (true) {
      const socketEvent = yield* socketEvents.take;
      if (socketEvent.type === "qr") notice = yield* show(socketEvent);
      if (socketEvent.type === "credentials") yield* device.save;
      if (socketEvent.type !== "close") continue;
      return device.auth.creds.me
        ? device
        : yield* notSent("transient", `Not paired. ${closeFailure(socketEvent.code).message}`);
    }
  }).pipe(Effect.scoped, Effect.provideService(AccountHost, host));

  /** The phone waits for the new device to connect, so connect now and not at the core's next attempt. */
  const connectAtOnce = Effect.fnUntraced(function* (device: Device): Effect.fn.Return<void> {
    const scope = yield* Scope.fork(adapterScope, ExecutionStrategy.sequential);
    opened = { scope, session: yield* Scope.extend(open(device), scope) };
  });

  const awaitPairing = Effect.gen(function* () {
    if (attempt === undefined) {
      notice = "Waiting for a QR code from WhatsApp";
      attempt = yield* showCodes.pipe(Effect.tap(connectAtOnce), Effect.interruptible, Effect.forkIn(adapterScope));
    }
    const outcome = yield* Effect.timeoutOption(Fiber.await(attempt), LOGIN_WAIT_MS);
    if (outcome._tag === "None") return yield* notSent("transient", notice);
    attempt = undefined;
    return yield* outcome.value;
  });

  return {
    login: Effect.suspend(() => (attempt ? Effect.succeed(undefined) : devices.paired)).pipe(
      Effect.flatMap((device) => (device ? Effect.succeed(device) : awaitPairing)),
      Effect.map(loginOf),
    ),
    connect: Effect.gen(function* () {
      if (opened === undefined) return yield* open((yield* devices.paired) ?? (yield* closeFailure(401)));
      const { session, scope } = opened;
      opened = undefined;
      yield* Effect.addFinalizer(() => Scope.close(scope, Exit.void));
      return session;
    }),
  };
});
