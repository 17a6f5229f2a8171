import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import type { AccountState, AccountStatus } from "../../domain/AccountStatus.js";
import { guaranteeOf, type MessageCapabilities } from "../../domain/message/Capabilities.js";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type { ChannelMessageAdapter, Login } from "../ports/Adapter.js";
import type { Changes } from "../ports/store/Change.js";
import type { EventsService } from "../runtime/Events.js";
import { makeMutex } from "../runtime/Mutex.js";
import type { AdapterCalls } from "./AdapterCalls.js";
import { type Identity, platformIdOf } from "./Identity.js";
import type { AccountSpec } from "./RuntimeConfig.js";

/** Why this node has stopped running the account. */
export type OwnershipEnd =
  | { readonly type: "parked"; readonly reason: string }
  | { readonly type: "restart"; readonly reason: string }
  | { readonly type: "deposed" };

/** Whether this node owns an account, and whether it is connected. The account's actor drives it, and lanes read it. */
export interface ConnectionState {
  readonly status: () => AccountStatus;
  readonly capabilities: () => MessageCapabilities;
  /** Whether a request to the platform may be made now. */
  readonly online: () => boolean;
  /**
   * Add this to every write that only the owner may make. It is never empty: it names the last epoch that this node
   * held, so the store refuses it once another node has taken over, and also if this node never held one.
   */
  readonly fence: () => Changes;
  /** Run this when the store has refused the fence. */
  readonly deposed: Effect.Effect<void>;
  readonly hasOwned: () => boolean;
  readonly hasLoggedIn: () => boolean;
  readonly login: Effect.Effect<void, DeliveryError>;
  /** Whether the platform answers at all, judged by a login that begins after this is called. */
  readonly probe: Effect.Effect<boolean>;
  /** Ends this node's ownership, if it has one. */
  readonly end: (end: OwnershipEnd) => Effect.Effect<void>;
  /** Takes the account offline at once, although stopping it takes a while. */
  readonly setPaused: (paused: boolean) => void;
  readonly noteReceive: () => void;

  /** Begins this node's ownership. The effect waits for its end. */
  readonly begin: (epoch: number, onOnline: () => void) => Effect.Effect<OwnershipEnd>;
  /** Shows the account's state while this node does not own it. */
  readonly rest: (state: Exclude<AccountState, "reconnecting">, reason?: string) => Effect.Effect<void>;
  /** Records why the login or the source is failing, or with `undefined` that it works. */
  readonly report: (part: "login" | "source", problem: string | undefined) => Effect.Effect<void>;
  readonly untilLoggedIn: Effect.Effect<void>;
  readonly untilLoggedOut: Effect.Effect<void>;
}

/** No store gives this epoch. */
const NO_EPOCH = -1;
const LOGIN_TIMEOUT_MS = 30_000;
const STARTING = "starting";

export const makeConnectionState = (
  spec: AccountSpec,
  adapter: ChannelMessageAdapter,
  identity: Identity,
  calls: AdapterCalls,
  events: EventsService,
  now: () => number,
): ConnectionState => {
  const loggedIn = Effect.unsafeMakeLatch(false);
  const loggedOut = Effect.unsafeMakeLatch(true);
  const oneProbe = makeMutex();
  const problems: Record<"login" | "source", string | undefined> = { login: STARTING, source: STARTING };
  const neverOwned: Changes = [{ _tag: "Fence", accountId: spec.id, epoch: NO_EPOCH }];
  let fence = neverOwned;
  let ownership: { ended: Deferred.Deferred<OwnershipEnd>; onOnline: () => void } | undefined;
  let shown: { state: AccountState; reason?: string; since: number } = { state: "standby", since: now() };
  let granted: Login | undefined;
  let lastReceiveAt: number | undefined;
  let probes = 0;
  let paused = false;

  const capabilities = (): MessageCapabilities =>
    granted?.capabilities ?? adapter.capabilities ?? spec.channel.capabilities;

  const online = (): boolean =>
    ownership !== undefined &&
    !paused &&
    problems.login === undefined &&
    !(adapter.send.needsSource && problems.source !== undefined);

  const status = (): AccountStatus => {
    const current = identity.current();
    return {
      id: spec.id,
      channel: spec.channel.id,
      ...shown,
      identity: current && platformIdOf(current),
      guarantee: guaranteeOf(capabilities()),
      warnings: granted?.warnings ?? [],
      lastReceiveAt,
      lastSendAt: events.lastSendAt(spec.id),
    };
  };

  const show = (state: AccountState, reason: string | undefined): Effect.Effect<void> => {
    if (state === shown.state && reason === shown.reason) return Effect.void;
    shown = { state, reason, since: state === shown.state ? shown.since : now() };
    events.publish({ type: "account", status: status() });
    const log = state === "parked" ? Effect.logError : state === "reconnecting" ? Effect.logWarning : Effect.logInfo;
    const line = `Account ${spec.id} is ${state}${reason === undefined ? "" : `: ${reason}`}`;
    return state === "starting" || state === "standby" ? Effect.logDebug(line) : log(line);
  };

  const setLogin = (problem: string | undefined): void => {
    problems.login = problem;
    (problem === undefined ? loggedOut : loggedIn).unsafeClose();
    (problem === undefined ? loggedIn : loggedOut).unsafeOpen();
  };

  const report: ConnectionState["report"] = (part, problem) =>
    Effect.suspend(() => {
      if (ownership === undefined) return Effect.void;
      const wasOnline = online();
      if (part === "login") setLogin(problem);
      else problems.source = problem;
      if (online() && !wasOnline) ownership.onOnline();
      const worst = problems.login ?? problems.source;
      if (worst === STARTING) return show("starting", undefined);
      return show(worst === undefined ? "connected" : "reconnecting", worst);
    });

  const end: ConnectionState["end"] = (reason) =>
    Effect.sync(() => {
      if (ownership) Deferred.unsafeDone(ownership.ended, Effect.succeed(reason));
      ownership = undefined;
    });

  const askPlatform: Effect.Effect<Login, DeliveryError> =
    adapter.login === undefined
      ? Effect.succeed({ identity: "default" })
      : calls.callWithin(LOGIN_TIMEOUT_MS, () => adapter.login as NonNullable<typeof adapter.login>);

  const login: ConnectionState["login"] = Effect.gen(function* () {
    const result = yield* askPlatform;
    const before = granted?.identity;
    yield* calls.call(() => identity.adopt(result.identity));
    for (const warning of result.warnings ?? []) {
      if (!granted?.warnings?.includes(warning)) yield* Effect.logWarning(`Account ${spec.id}: ${warning}`);
    }
    granted = result;
    if (before !== undefined && before !== result.identity)
      yield* end({ type: "restart", reason: "its identity changed" });
  });

  return {
    status,
    capabilities,
    online,
    login,
    end,
    report,
    hasLoggedIn: () => granted !== undefined,
    hasOwned: () => fence !== neverOwned,
    fence: () => fence,
    deposed: end({ type: "deposed" }),
    untilLoggedIn: loggedIn.await,
    untilLoggedOut: loggedOut.await,
    setPaused: (value) => {
      paused = value;
    },
    noteReceive: () => {
      lastReceiveAt = now();
    },
    probe: Effect.suspend(() => {
      const asked = probes;
      const once = Effect.suspend(() => {
        if (probes > asked || !online()) return Effect.void;
        probes++;
        return Effect.catchAll(login, (error) =>
          error.kind === "rate_limit" ? Effect.void : report("login", error.message),
        );
      });
      return Effect.map(oneProbe(once), online);
    }),
    begin: (epoch, onOnline) => {
      const ended = Deferred.unsafeMake<OwnershipEnd>(FiberId.none);
      fence = [{ _tag: "Fence", accountId: spec.id, epoch }];
      ownership = { ended, onOnline };
      setLogin(STARTING);
      problems.source = adapter.receive?.source ? STARTING : undefined;
      return Effect.zipRight(show("starting", undefined), Deferred.await(ended));
    },
    rest: (state, reason) =>
      Effect.suspend(() => {
        ownership = undefined;
        return show(state, reason);
      }),
  };
};
