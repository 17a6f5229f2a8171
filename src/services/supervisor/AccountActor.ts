// One account's parts, put together, and the loop that runs them while this node owns the account.

import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { AccountSettings } from "../../domain/settings/Settings.js";
import { onAnyNode } from "../account/AccountHost.js";
import type { AccountHandle } from "../account/Accounts.js";
import { buildAccount } from "../account/BuildAccount.js";
import { registerCommands } from "../account/CommandMenu.js";
import { keepLoggedIn, keepSourceRunning } from "../account/ConnectionLoops.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import { type AccountSpec, type RuntimeConfig, updateSettings } from "../account/RuntimeConfig.js";
import { makeReceivers } from "../inbound/Receiver.js";
import { watchRefusals } from "../inbound/RefusedWebhooks.js";
import { makeWebhook } from "../inbound/Webhook.js";
import { removeLeftPreviews } from "../outbound/LeftPreviews.js";
import { makeSendQueue, type SendQueue } from "../outbound/SendQueue.js";
import type { ChannelSetupError } from "../ports/Channel.js";
import { Placement } from "../ports/Placement.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import type { Transports } from "../ports/transport/Transports.js";
import { makeLaneFinder } from "../runtime/LaneFinder.js";
import { restartBackoff, untilStored } from "../runtime/Retry.js";
import { restartOnFailure, supervise } from "../runtime/Supervisor.js";
import type { CrashIsolation } from "../turn/CrashIsolation.js";
import { makeTurnQueue } from "../turn/TurnQueue.js";
import type { TurnRunnerNeeds } from "../turn/TurnRunner.js";

export interface ActorOptions {
  /** Where adapters may keep files. */
  readonly directory?: string;
  /** How long a clean shutdown waits for requests in flight. */
  readonly graceMs: number;
}

export interface AccountActor extends AccountHandle {
  readonly sendQueue: SendQueue;
  /** Runs the account on this node until it is interrupted. */
  readonly run: Effect.Effect<never>;
  readonly setPaused: (paused: boolean) => void;
  /** Applies new settings while the account runs. */
  readonly setSettings: (settings: AccountSettings) => void;
}

export type ActorServices = TurnRunnerNeeds | Placement | OriginCodec | CrashIsolation | Transports;

const DEPOSED = "another node took it";
const betweenRestarts = Schedule.resetAfter(restartBackoff, "5 minutes");

export const makeAccountActor = Effect.fnUntraced(function* (
  spec: AccountSpec,
  runtimeConfig: () => RuntimeConfig,
  options: ActorOptions,
): Effect.fn.Return<AccountActor, StoreError | ChannelSetupError, ActorServices | Scope.Scope> {
  const { id } = spec;
  const accountStore = yield* AccountStore;
  const { peers } = yield* Placement;
  const values = yield* Values;
  const account = yield* buildAccount(spec, runtimeConfig, options.directory);
  const { connection, identity } = account;
  const sendQueue = yield* makeSendQueue(account);
  const turns = yield* makeTurnQueue(account, sendQueue);
  const receiverNow = yield* makeReceivers(account, sendQueue, turns);
  const webhook = watchRefusals(account, yield* Values, makeWebhook(account, receiverNow));
  const woken = { send: sendQueue.lanes, turn: turns, chat: account.chats };
  const finders = {
    send: makeLaneFinder(id, yield* IntentStore, sendQueue.lanes, connection.online),
    turn: makeLaneFinder(id, yield* Inbox, turns, () => identity.current() !== undefined),
  };
  const findWork = (): void => {
    finders.send.request();
    finders.turn.request();
  };
  const leftPreviewsRemoved = Effect.provideService(removeLeftPreviews(sendQueue), Values, yield* Values);
  const commandsChanged = yield* Effect.makeLatch(false);
  const keepMenuCurrent = Effect.forever(
    Effect.all([commandsChanged.close, registerCommands(account, values), commandsChanged.await]),
  );
  const resumed = yield* Effect.makeLatch(true);
  const paused = yield* Effect.makeLatch(false);
  let isPaused = false;

  // Finalizers run in reverse: turns stop first, then sends finish, and only then does the connection close.
  const own = Effect.gen(function* () {
    const epoch = yield* untilStored(accountStore.takeOver(id));
    const ended = connection.begin(epoch, findWork);
    yield* supervise("login", keepLoggedIn(account), id);
    if (account.adapter.receive?.source) yield* supervise("source", keepSourceRunning(account, receiverNow), id);
    if (account.adapter.registerCommands) yield* supervise("command menu", keepMenuCurrent, id);
    yield* sendQueue.lanes.open(options.graceMs);
    yield* turns.open(options.graceMs);
    yield* supervise("send finder", finders.send.run, id);
    yield* supervise("turn finder", finders.turn.run, id);
    finders.turn.request();
    if (connection.capabilities().live?.delete) yield* supervise("preview clean-up", leftPreviewsRemoved, id);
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

  const run = Effect.gen(function* () {
    if (isPaused) yield* Effect.zipRight(connection.rest("paused"), resumed.await);
    yield* Effect.raceFirst(serve, paused.await);
  }).pipe(
    Effect.forever,
    (loop) => restartOnFailure("main loop", loop, id),
    Effect.ensuring(connection.rest("standby")),
    Effect.annotateLogs("account", id),
  );

  return {
    account,
    sendQueue,
    run,
    webhook: (request) => onAnyNode(webhook(request)),
    wake: (kind, conversation, priority) => woken[kind].wake(conversation, priority),
    sweep: (lane) => finders[lane].recheck(),
    setSettings: (settings) => {
      if (isDeepStrictEqual(account.settings, settings)) return;
      const sameCommands = isDeepStrictEqual(account.settings.commands, settings.commands);
      updateSettings(account.settings, settings);
      if (!sameCommands) commandsChanged.unsafeOpen();
      // This makes running turns check that their senders still have access.
      finders.turn.request();
    },
    turnWaitOf: turns.waitOf,
    setPaused: (value) => {
      isPaused = value;
      connection.setPaused(value);
      (value ? resumed : paused).unsafeClose();
      (value ? paused : resumed).unsafeOpen();
    },
  };
});
