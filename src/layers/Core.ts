import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import { Accounts } from "../services/account/Accounts.js";
import { isolatedCodec, makeOriginCodec, OriginCodec } from "../services/account/OriginCodec.js";
import type { RuntimeConfig } from "../services/account/RuntimeConfig.js";
import { makeOutbox, Outbox } from "../services/outbound/Outbox.js";
import type { ChannelSetupError } from "../services/ports/Channel.js";
import { localPlacement, Placement } from "../services/ports/Placement.js";
import type { Storage } from "../services/ports/store/Storage.js";
import type { StoreError } from "../services/ports/store/StoreError.js";
import type { Transports } from "../services/ports/transport/Transports.js";
import { mapEager } from "../services/runtime/Eager.js";
import { Events, makeEvents } from "../services/runtime/Events.js";
import { makeSupervisor, Supervisor } from "../services/runtime/Supervisor.js";
import { type AccountRegistry, makeAccountRegistry } from "../services/supervisor/AccountRegistry.js";
import { startChainWorker } from "../services/supervisor/ChainWorker.js";
import { startSweep } from "../services/supervisor/Sweep.js";
import { AgentResources, makeAgentResources } from "../services/turn/agent/AgentResources.js";
import { CrashIsolation, makeCrashIsolation } from "../services/turn/CrashIsolation.js";
import { AccountDirectory } from "../services/turn/people/Directory.js";
import { startHandoffTimer } from "../services/turn/people/Handoffs.js";

export interface CoreOptions {
  /** Where adapters may keep files. */
  readonly directory?: string;
  /** How long a clean shutdown waits for requests in flight. */
  readonly graceMs?: number;
}

export type CoreServices = Accounts | Outbox | Events | Supervisor;

const DEFAULT_GRACE_MS = 10_000;

/** The service if the caller provided one, and otherwise ours. */
const unlessProvided = <I, S, R>(
  tag: Context.Tag<I, S>,
  ours: Effect.Effect<S, never, R>,
): Effect.Effect<S, never, R> =>
  Effect.flatMap(Effect.serviceOption(tag), Option.match({ onNone: () => ours, onSome: Effect.succeed }));

/** The core's services are made in one effect, since a layer for each would cost more to build than they do. */
export const makeCore = Effect.fnUntraced(function* (
  runtimeConfig: RuntimeConfig,
  { directory, graceMs = DEFAULT_GRACE_MS }: CoreOptions = {},
): Effect.fn.Return<Context.Context<CoreServices>, StoreError | ChannelSetupError, Storage | Transports | Scope.Scope> {
  const events = Context.make(Events, yield* unlessProvided(Events, Effect.sync(makeEvents))).pipe(
    Context.add(Supervisor, yield* unlessProvided(Supervisor, makeSupervisor)),
  );
  const parts = events.pipe(
    Context.add(Placement, yield* unlessProvided(Placement, Effect.succeed(localPlacement))),
    Context.add(OriginCodec, isolatedCodec(yield* unlessProvided(OriginCodec, makeOriginCodec))),
    Context.add(CrashIsolation, makeCrashIsolation()),
    // Made before the accounts, so that their turns end before the servers that those turns use.
    Context.add(AgentResources, yield* makeAgentResources),
    Context.add(AccountDirectory, (id) => accounts.find(id)),
  );
  const accounts: AccountRegistry = yield* Effect.provide(makeAccountRegistry({ directory, graceMs }), parts);
  const running = Context.add(events, Accounts, accounts);
  yield* accounts.apply(runtimeConfig);
  const outbox = makeOutbox((id) =>
    Effect.flatMap(accounts.get(id), (actor) => mapEager(actor.ready, () => actor.sendQueue)),
  );
  const start = Effect.zipRight(
    Effect.all([startSweep, startChainWorker, startHandoffTimer], { discard: true }),
    outbox,
  );
  return Context.add(running, Outbox, yield* Effect.provide(start, Context.merge(parts, running)));
});

/**
 * Accounts, lanes and the outbox, on whatever storage and transports are provided. `Placement`, `Events`,
 * `OriginCodec` and `SendingHook` may be provided too.
 */
export const coreLayer = (
  runtimeConfig: RuntimeConfig,
  options?: CoreOptions,
): Layer.Layer<CoreServices, StoreError | ChannelSetupError, Storage | Transports> =>
  Layer.provide(Layer.scopedContext(makeCore(runtimeConfig, options)), Supervisor.layer);
