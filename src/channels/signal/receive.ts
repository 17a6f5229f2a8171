import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  acceptOrWait,
  type CurrentConnection,
  type DeliveryError,
  drainOnStop,
  type JsonRpc,
  jsonRpc,
  type KeyValues,
  type MessageReceiveAdapter,
  type Processes,
  type RpcNotification,
  Sockets,
  spawnJsonRpc,
  withPings,
} from "../../sdk/index.js";
import type { SignalConfig } from "./config.js";
import { classify, explainExit } from "./errors.js";
import { type Revisions, toEvents } from "./inbound.js";
import { withOriginalIds } from "./revisions.js";
import { attachmentFolder, reportEarlierFiles } from "./savedFiles.js";

const DAEMON_PORT = 7583;
/** The JVM is slow to start, and waits for any other process that holds the account. */
const START_TIMEOUT_MS = 120_000;
const PING_MS = 60_000;
const UNSUBSCRIBE_MS = 1000;

const RPC = { label: "signal-cli", classify, explainExit };

export const connect = ({
  number,
  program,
  configDir,
  daemon,
}: SignalConfig): Effect.Effect<JsonRpc, DeliveryError, Processes | Sockets | Scope.Scope> => {
  if (daemon === undefined) {
    // In manual mode, messages wait at Signal's server until they are asked for.
    const args = [...(configDir ? ["--config", configDir] : []), "-a", number, "jsonRpc", "--receive-mode=manual"];
    return spawnJsonRpc({ program, args }, { ...RPC, install: "It comes from https://github.com/AsamK/signal-cli" });
  }
  const { hostname, port } = new URL(daemon);
  const peer = { host: hostname.replace(/^\[|\]$/g, ""), port: Number(port || DAEMON_PORT), tls: false };
  return Effect.flatMap(Sockets, ({ tcp }) => Effect.flatMap(tcp(peer), (socket) => jsonRpc(socket, RPC)));
};

export const makeReceive = (
  config: SignalConfig,
  open: Effect.Effect<JsonRpc, DeliveryError, Scope.Scope>,
  current: CurrentConnection<JsonRpc>,
  state: KeyValues,
): MessageReceiveAdapter => ({
  stallAfterMs: START_TIMEOUT_MS + PING_MS,
  source: Effect.fnUntraced(function* (context) {
    const { accept, ready, alive } = context;
    const [self, folder] = [config.number, attachmentFolder(config)];
    // If the store is down, the next connection tries again.
    if (folder !== undefined) yield* Effect.ignore(reportEarlierFiles(folder, context, state));
    const rpc = yield* open;
    const subscription = yield* rpc.call("subscribeReceive", { account: self }, Schema.Unknown, START_TIMEOUT_MS);
    const revisions: Revisions = new Map();
    let batch: ReadonlyArray<RpcNotification> = [];
    const storeBatch = Effect.suspend(() =>
      Effect.forEach(
        batch.flatMap((each) => toEvents(each, self, revisions, folder)),
        (event) => withOriginalIds(state, event),
      ),
    ).pipe(
      Effect.flatMap((events) => acceptOrWait({ accept }, events)),
      Effect.map(() => {
        batch = [];
      }),
    );
    const store = (more: ReadonlyArray<RpcNotification>): Effect.Effect<void> => {
      batch = [...batch, ...more];
      return storeBatch;
    };
    // signal-cli has acknowledged all that it has printed. Once unsubscribed, it leaves the rest at Signal.
    const unsubscribe = Effect.suspend(() =>
      rpc.call("unsubscribeReceive", { subscription }, Schema.Unknown, UNSUBSCRIBE_MS),
    );
    yield* drainOnStop(Effect.flatMap(Effect.ignore(unsubscribe), () => store(rpc.takeUnread())));
    yield* current.hold(rpc);
    yield* ready;
    const ping = Effect.suspend(() => Effect.zipRight(rpc.call("version", {}, Schema.Unknown), alive));
    return yield* withPings(PING_MS, ping, Effect.forever(Effect.flatMap(rpc.notifications, store)));
  }),
});
