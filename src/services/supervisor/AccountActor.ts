// One account's parts, put together, and the loop that runs them while this node owns the account.

import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { AccountSettings } from "../../domain/settings/Settings.js";
import type { AccountHandle } from "../account/Accounts.js";
import { buildAccount } from "../account/BuildAccount.js";
import { registerCommands } from "../account/CommandMenu.js";
import { keepLoggedIn, keepSourceRunning } from "../account/ConnectionLoops.js";
import { platformIdOf } from "../account/Identity.js";
import { normalizedSettings } from "../account/NormalizeIds.js";
import { type AccountSpec, type ActiveConfig, updateSettings } from "../account/RuntimeConfig.js";
import { watchRefusals } from "../inbound/RefusedWebhooks.js";
import { makeWebhook } from "../inbound/Webhook.js";
import { loadRedirects } from "../outbound/ConversationRedirects.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { ChannelSetupError } from "../ports/Channel.js";
import { Placement } from "../ports/Placement.js";
import type { Receiver } from "../ports/Receive.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import type { Transports } from "../ports/transport/Transports.js";
import type { Deadlines } from "../runtime/Deadlines.js";
import { restartBackoff, untilStored } from "../runtime/Retry.js";
import { restartOnFailure, supervise } from "../runtime/Supervisor.js";
import type { QueueServices } from "./AccountQueues.js";
import { queuesAtOnce, queuesOnDemand } from "./QueuesOnDemand.js";

export interface ActorOptions {
  /** Where adapters may keep files. */
  readonly directory?: string;
  /** How long a clean shutdown waits for requests in flight. */
  readonly graceMs: number;
}

/** Given to each account of a gateway that has very many, so that an idle one costs little. */
export interface OneOfMany {
  /** How long its login should wait, unless it gets work first. */
  readonly loginDelay: Effect.Effect<number>;
  readonly deadlines: Deadlines;
  /** Called once it has logged in, if it has had no work by then. */
  readonly onIdle: () => void;
}

export interface AccountActor extends AccountHandle {
  readonly sendQueue: SendQueue;
  /** Run this before a send that is not stored, which no later look at the store would find. */
  readonly ready: Effect.Effect<void>;
  /** Runs the account on this node until it is interrupted. */
  readonly run: Effect.Effect<never>;
  /**
   * If it only waits for a webhook or a send, so that building it again later loses nothing, this takes it offline
   * without showing a change of state and returns true. The caller then stops it.
   */
  readonly tryUnload: () => boolean;
  readonly setPaused: (paused: boolean) => void;
  /** Applies new settings while the account runs. */
  readonly setSettings: (settings: AccountSettings) => void;
}

export type ActorServices = QueueServices | Transports;

const DEPOSED = "another node took it";
const betweenRestarts = Schedule.resetAfter(restartBackoff, "5 minutes");

export const makeAccountActor = Effect.fnUntraced(function* (
  spec: AccountSpec,
  runtimeConfig: () => ActiveConfig,
  options: ActorOptions,
  oneOfMany?: OneOfMany,
): Effect.fn.Return<AccountActor, StoreError | ChannelSetupError, ActorServices | Scope.Scope> {
  const { id } = spec;
  const accountStore = yield* AccountStore;
  const { peers } = yield* Placement;
  const values = yield* Values;
  const account = yield* buildAccount(spec, runtimeConfig, options.directory, oneOfMany?.deadlines);
  const { connection, identity } = account;
  const { webhook: takesWebhooks, source } = account.adapter.receive ?? {};
  // An account that polls, or holds a socket and nothing else, uses its queues at once.
  const onDemand = oneOfMany !== undefined && (takesWebhooks !== undefined || source === undefined);
  const queues = yield* (onDemand ? queuesOnDemand : queuesAtOnce)(account, yield* loadRedirects(account));
  const receiverNow = (): Receiver => queues.get().receiverNow();
  /** A webhook account's source may only register the webhook, which needs no queues. */
  const sourceReceiver = (): Receiver =>
    queues.ifMade()?.receiverNow() ?? {
      identity: platformIdOf(identity.binding()),
      accept: (events, cursor) => Effect.suspend(() => receiverNow().accept(events, cursor)),
      cursor: Effect.suspend(() => receiverNow().cursor),
      storedBetween: (from, to) => Effect.suspend(() => receiverNow().storedBetween(from, to)),
    };
  const webhook = watchRefusals(account, values, makeWebhook(account, receiverNow));
  const findWork = (): void => {
    for (const finder of Object.values(queues.ifMade()?.finders ?? {})) finder.request();
  };
  const commandsChanged = yield* Effect.makeLatch(false);
  const keepMenuCurrent = Effect.forever(
    Effect.suspend(() => {
      commandsChanged.unsafeClose();
      return Effect.zipRight(registerCommands(account, values), commandsChanged.await);
    }),
  );
  const turnToLogIn =
    onDemand && oneOfMany
      ? Effect.flatMap(oneOfMany.loginDelay, (ms) => (ms > 0 ? Effect.timeoutOption(queues.used, ms) : Effect.void))
      : Effect.void;
  const resumed = yield* Effect.makeLatch(true);
  const paused = yield* Effect.makeLatch(false);
  let [isPaused, isUnloaded] = [false, false];

  // Finalizers run in reverse: turns stop first, then sends finish, and only then does the connection close.
  const own = Effect.gen(function* () {
    const epoch = yield* untilStored(accountStore.takeOver(id));
    const ended = connection.begin(epoch, findWork);
    yield* supervise("login", Effect.zipRight(turnToLogIn, keepLoggedIn(account)), id);
    if (source) yield* supervise("source", keepSourceRunning(account, sourceReceiver), id);
    if (account.adapter.registerCommands) yield* supervise("command menu", keepMenuCurrent, id);
    yield* queues.open(options.graceMs);
    return yield* ended;
  }).pipe(Effect.scoped);

  const park = (reason: string): Effect.Effect<never> =>
    Effect.zipRight(connection.rest("parked", reason), Effect.never);

  /** Taking the account straight back would depose its new owner. Without a cluster, nothing says when that one stops. */
  const standDown = peers
    ? Effect.zipRight(connection.rest("standby", DEPOSED), peers.untilUnowned(id))
    : park("another gateway on this store took it (stop one of the two, then reload or restart the other)");

  const serve = own.pipe(
    Effect.flatMap((end) => {
      if (end.type === "deposed") return standDown;
      return end.type === "parked" ? park(end.reason) : connection.rest("standby", end.reason);
    }),
    Effect.tapDefect(() => connection.rest("standby", "it failed, and will restart")),
    Effect.repeat(betweenRestarts),
  );

  /** With no source to run, an account needs no owner until it is used. One whose login fails is run in full at once. */
  const idleUntilUsed = Effect.gen(function* () {
    if (queues.ifMade() || source) return;
    yield* connection.rest("starting");
    yield* turnToLogIn;
    if (queues.ifMade() || account.settings.commands || !(yield* Effect.isSuccess(connection.login))) return;
    yield* connection.rest("connected");
    oneOfMany?.onIdle();
    yield* queues.used;
  });

  const run = Effect.gen(function* () {
    if (isPaused) yield* Effect.zipRight(connection.rest("paused"), resumed.await);
    yield* Effect.raceFirst(serve, paused.await);
  }).pipe(
    Effect.forever,
    (loop) => restartOnFailure("main loop", Effect.zipRight(idleUntilUsed, loop), id),
    Effect.ensuring(Effect.suspend(() => (isUnloaded ? Effect.void : connection.rest("standby")))),
    Effect.annotateLogs("account", id),
  );

  return {
    account,
    get sendQueue() {
      return queues.get().sendQueue;
    },
    ready: queues.ready,
    run,
    webhook,
    wake: (kind, conversation, priority) => {
      if (kind === "chat") return account.chats.wake(conversation);
      const { sendQueue, turns } = queues.get();
      (kind === "send" ? sendQueue.lanes : turns).wake(conversation, priority);
    },
    sweep: (lane) => queues.get().finders[lane].recheck(),
    setSettings: (given) => {
      const settings = normalizedSettings(given, account.adapter);
      if (isDeepStrictEqual(account.settings, settings)) return;
      const sameCommands = isDeepStrictEqual(account.settings.commands, settings.commands);
      updateSettings(account.settings, settings);
      if (!sameCommands) commandsChanged.unsafeOpen();
      // This makes running turns check that their senders still have access.
      queues.get().finders.turn.request();
    },
    tryUnload: () => {
      isUnloaded =
        onDemand &&
        source === undefined &&
        account.adapter.forget === undefined &&
        connection.status().state === "connected" &&
        account.rateLimiter.blockedUntil() === 0 &&
        !account.chats.isWatched() &&
        !queues.ifMade()?.holdsWork();
      if (isUnloaded) connection.setPaused(true);
      return isUnloaded;
    },
    turnWaitOf: (record) => queues.ifMade()?.turns.waitOf(record),
    setPaused: (value) => {
      isPaused = value;
      // An idle account has to leave its wait to be shown as paused.
      if (value) queues.get();
      connection.setPaused(value);
      (value ? resumed : paused).unsafeClose();
      (value ? paused : resumed).unsafeOpen();
    },
  };
});
