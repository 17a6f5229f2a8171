import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { type Account, makeIds } from "../account/Account.js";
import { makeHost } from "../account/AccountHost.js";
import type { AccountHandle } from "../account/Accounts.js";
import { makeAdapterCalls } from "../account/AdapterCalls.js";
import { keepLoggedIn, keepSourceRunning } from "../account/ConnectionLoops.js";
import { type ConnectionState, makeConnectionState } from "../account/ConnectionState.js";
import { loadIdentity } from "../account/Identity.js";
import type { OriginCodec } from "../account/OriginCodec.js";
import { type AccountSpec, makeScrubber, type RuntimeConfig } from "../account/RuntimeConfig.js";
import { makeReceivers } from "../inbound/Receiver.js";
import { makeWebhook } from "../inbound/Webhook.js";
import { makeSendQueue, type SendQueue } from "../outbound/SendQueue.js";
import { AccountHost } from "../ports/AccountHost.js";
import { Adapter } from "../ports/Adapter.js";
import type { ChannelSetupError } from "../ports/Channel.js";
import type { Placement } from "../ports/Placement.js";
import { AccountStore } from "../ports/store/AccountStore.js";
import type { Changes } from "../ports/store/Change.js";
import { Inbox } from "../ports/store/Inbox.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import type { Storage } from "../ports/store/Storage.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import type { Transports } from "../ports/transport/Transports.js";
import { makeDeadlines } from "../runtime/Deadlines.js";
import { Events } from "../runtime/Events.js";
import { makeLaneFinder } from "../runtime/LaneFinder.js";
import { makeRateLimiter } from "../runtime/RateLimiter.js";
import { untilStored } from "../runtime/Retry.js";
import { makeTracing } from "../runtime/Tracing.js";
import { makeWorkers } from "../runtime/Workers.js";
import { makeTurnQueue, type Quarantine } from "../turn/TurnQueue.js";

export interface ActorOptions {
  /** Where adapters may keep files. */
  readonly directory?: string;
  /** How long a clean shutdown waits for requests in flight. */
  readonly graceMs: number;
}

export interface AccountActor extends AccountHandle {
  readonly sendQueue: SendQueue;
  readonly run: Effect.Effect<never>;
  readonly setPaused: (paused: boolean) => void;
}

export type ActorServices = Storage | Events | Placement | OriginCodec | Quarantine | Transports;

const RESTART_AFTER_MS = 2000;

const buildAccount = Effect.fnUntraced(function* (
  spec: AccountSpec,
  runtimeConfig: () => RuntimeConfig,
  { directory }: ActorOptions,
): Effect.fn.Return<Account, StoreError | ChannelSetupError, ActorServices | Scope.Scope> {
  const clock = yield* Effect.clock;
  const now = (): number => clock.unsafeCurrentTimeMillis();
  const identity = yield* loadIdentity(spec);
  const folder = directory && join(directory, "accounts", encodeURIComponent(spec.id));
  let connection: ConnectionState | undefined;
  const fence = (): Changes => connection?.fence() ?? [];
  const host = makeHost({ accountId: spec.id, identity, values: yield* Values, directory: folder, now, fence });
  // Interruptible, or every fiber that the adapter starts would inherit that it is not.
  const building = Effect.interruptible(Layer.build(spec.channel.layer(spec.config)));
  const built = yield* Effect.provideService(building, AccountHost, host);
  const adapter = Context.get(built, Adapter);
  const workers = yield* Effect.annotateLogs(makeWorkers, "account", spec.id);
  const deadlines = makeDeadlines(workers, clock);
  const guard = makeAdapterCalls(makeScrubber(spec.config), workers, deadlines);
  connection = makeConnectionState(spec, adapter, identity, guard, yield* Events, now);
  const budgets = spec.settings.pacing === "platform" ? adapter.budgets : undefined;
  return {
    ...guard,
    id: spec.id,
    channel: spec.channel.id,
    settings: spec.settings,
    adapter,
    identity,
    runtimeConfig,
    clock,
    workers,
    deadlines,
    now,
    connection,
    rateLimiter: makeRateLimiter(budgets ?? (() => []), clock),
    tracing: yield* makeTracing,
    nextId: yield* makeIds(now),
  };
});

export const makeAccountActor = Effect.fnUntraced(function* (
  spec: AccountSpec,
  runtimeConfig: () => RuntimeConfig,
  options: ActorOptions,
): Effect.fn.Return<AccountActor, StoreError | ChannelSetupError, ActorServices | Scope.Scope> {
  const accountStore = yield* AccountStore;
  const account = yield* buildAccount(spec, runtimeConfig, options);
  const { connection, identity } = account;
  const sendQueue = yield* makeSendQueue(account);
  const turns = yield* makeTurnQueue(account, sendQueue);
  const receiverNow = yield* makeReceivers(account, sendQueue, turns);
  const lanes = { send: sendQueue.lanes, turn: turns };
  const finders = {
    send: makeLaneFinder(spec.id, yield* IntentStore, sendQueue.lanes, connection.online),
    turn: makeLaneFinder(spec.id, yield* Inbox, turns, () => identity.current() !== undefined),
  };
  const sweepAll = (): void => {
    finders.send.request();
    finders.turn.request();
  };
  const resumed = yield* Effect.makeLatch(true);
  const paused = yield* Effect.makeLatch(false);
  let resting = false;

  // Finalizers run in reverse: turns stop first, then sends finish, and only then does the connection close.
  const ownership = Effect.gen(function* () {
    const epoch = yield* untilStored(accountStore.takeOver(spec.id));
    const ended = connection.begin(epoch, sweepAll);
    yield* Effect.forkScoped(keepLoggedIn(account));
    yield* Effect.forkScoped(keepSourceRunning(account, receiverNow));
    yield* sendQueue.lanes.open(options.graceMs);
    yield* turns.open(options.graceMs);
    yield* Effect.forkScoped(finders.send.run);
    yield* Effect.forkScoped(finders.turn.run);
    finders.turn.request();
    return yield* ended;
  }).pipe(Effect.scoped);

  const serve = Effect.gen(function* () {
    const ending = yield* ownership;
    if (ending.type === "parked") return yield* Effect.zipRight(connection.rest("parked", ending.reason), Effect.never);
    yield* connection.rest("standby", ending.reason);
    yield* Effect.sleep(RESTART_AFTER_MS);
  }).pipe(
    Effect.catchAllDefect((defect) =>
      Effect.zipRight(Effect.logError("The account failed, and will restart", defect), Effect.sleep(RESTART_AFTER_MS)),
    ),
    Effect.forever,
  );

  const run = Effect.gen(function* () {
    if (resting) yield* Effect.zipRight(connection.rest("paused"), resumed.await);
    yield* Effect.raceFirst(serve, paused.await);
  }).pipe(Effect.forever, Effect.ensuring(connection.rest("standby")), Effect.annotateLogs("account", spec.id));

  return {
    account,
    sendQueue,
    run,
    webhook: makeWebhook(account, receiverNow),
    wake: (lane, conversation) => lanes[lane].wake(conversation),
    sweep: (lane) => finders[lane].request(),
    setPaused: (value) => {
      resting = value;
      (value ? resumed : paused).unsafeClose();
      (value ? paused : resumed).unsafeOpen();
    },
  };
});
