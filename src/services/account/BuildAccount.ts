import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { AccountHost } from "../ports/AccountHost.js";
import { Adapter } from "../ports/Adapter.js";
import type { ChannelSetupError } from "../ports/Channel.js";
import { Placement } from "../ports/Placement.js";
import { Secrets } from "../ports/Secrets.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import type { Transports } from "../ports/transport/Transports.js";
import { clockWatchOf } from "../runtime/ClockWatch.js";
import { type Deadlines, makeDeadlines } from "../runtime/Deadlines.js";
import { Events } from "../runtime/Events.js";
import { isolate } from "../runtime/Isolate.js";
import { makeRateLimiter } from "../runtime/RateLimiter.js";
import { makeTracing } from "../runtime/Tracing.js";
import { type Account, makeIds } from "./Account.js";
import { makeHost } from "./AccountHost.js";
import { makeAdapterCalls } from "./AdapterCalls.js";
import { type ConnectionState, makeConnectionState } from "./ConnectionState.js";
import { loadIdentity } from "./Identity.js";
import { normalizedSettings, withNormalizedRoutes } from "./NormalizeIds.js";
import { proxiedTransports } from "./ProxiedTransports.js";
import { type AccountSpec, type ActiveConfig, buildVersionOf, makeScrubber } from "./RuntimeConfig.js";

/** Builds the channel's adapter and what surrounds it. Nothing is started, and the platform is not contacted. */
export const buildAccount = Effect.fnUntraced(function* (
  spec: AccountSpec,
  runtimeConfig: () => ActiveConfig,
  dataDirectory: string | undefined,
  sharedDeadlines?: Deadlines,
): Effect.fn.Return<Account, StoreError | ChannelSetupError, Values | Events | Placement | Transports | Scope.Scope> {
  const scope = yield* Effect.scope;
  const clock = yield* Effect.clock;
  const now = (): number => clock.unsafeCurrentTimeMillis();
  const placement = yield* Placement;
  const identity = yield* loadIdentity(spec);
  // The adapter needs its host, and the connection needs the adapter.
  let connection: ConnectionState | undefined;
  const host = makeHost({
    accountId: spec.id,
    identity,
    values: yield* Values,
    secrets: yield* Secrets,
    directory: dataDirectory && join(dataDirectory, "accounts", encodeURIComponent(spec.id)),
    now,
    tellOtherNodes: (chatId) => placement.signal(spec.id, "chat", chatId),
    isPaused: () => {
      const here = connection?.status();
      return (here && (placement.peers?.statusOf(here) ?? here))?.state === "paused";
    },
    connection: () => connection,
  });
  const { proxy } = spec.settings;
  const transports = proxy && proxiedTransports(yield* Effect.context<Transports>(), proxy);
  const adapterLayer = (): ReturnType<typeof spec.channel.layer> => {
    const layer = spec.channel.layer(spec.config);
    return transports ? Layer.provide(layer, Layer.succeedContext(transports)) : layer;
  };
  const built = yield* isolate(() =>
    Effect.provideService(Layer.buildWithScope(adapterLayer(), scope), AccountHost, host),
  );
  const adapter = Context.get(built, Adapter);
  const deadlines = sharedDeadlines ?? (yield* makeDeadlines);
  const calls = yield* Effect.annotateLogs(makeAdapterCalls(makeScrubber(spec.config), deadlines), "account", spec.id);
  connection = makeConnectionState(spec, adapter, identity, calls, yield* Events, now);
  const settings = { ...normalizedSettings(spec.settings, adapter) };
  return {
    ...calls,
    id: spec.id,
    channel: spec.channel.id,
    settings,
    buildVersion: buildVersionOf(spec),
    adapter,
    identity,
    chats: host.chats,
    runtimeConfig: withNormalizedRoutes(runtimeConfig, adapter),
    temporaryDirectory: dataDirectory ?? tmpdir(),
    deadlines,
    now,
    connection,
    rateLimiter: makeRateLimiter(
      (target) => (settings.pacing === "platform" && adapter.budgets?.(target)) || [],
      clock,
      deadlines,
    ),
    clockWatch: clockWatchOf(clock),
    tracing: yield* makeTracing,
    nextId: yield* makeIds(now),
  };
});
