import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type CurrentConnection,
  type DeliveryError,
  type JsonRpc,
  jsonRpc,
  type KeyValues,
  type MessageReceiveAdapter,
  type Processes,
  Sockets,
  spawnJsonRpc,
  withPings,
} from "../../sdk/index.js";
import type { SignalConfig } from "./config.js";
import { classify, explainExit } from "./errors.js";
import { type Revisions, toEvents } from "./inbound.js";
import { withOriginalIds } from "./revisions.js";

const DAEMON_PORT = 7583;
/** The JVM is slow to start, and waits for any other process that holds the account. */
const START_TIMEOUT_MS = 120_000;
const PING_MS = 60_000;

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
  self: string,
  open: Effect.Effect<JsonRpc, DeliveryError, Scope.Scope>,
  current: CurrentConnection<JsonRpc>,
  state: KeyValues,
): MessageReceiveAdapter => ({
  stallAfterMs: START_TIMEOUT_MS + PING_MS,
  source: Effect.fnUntraced(function* ({ accept, ready, alive }) {
    const rpc = yield* open;
    yield* rpc.call("subscribeReceive", { account: self }, Schema.Unknown, START_TIMEOUT_MS);
    yield* current.hold(rpc);
    yield* ready;
    const ping = Effect.suspend(() => Effect.zipRight(rpc.call("version", {}, Schema.Unknown), alive));
    const revisions: Revisions = new Map();
    const read = Effect.flatMap(rpc.notifications, (batch) =>
      Effect.forEach(
        batch.flatMap((each) => toEvents(each, self, revisions)),
        (event) => withOriginalIds(state, event),
      ).pipe(Effect.flatMap((events) => accept(events))),
    );
    return yield* withPings(PING_MS, ping, Effect.forever(read));
  }),
});
