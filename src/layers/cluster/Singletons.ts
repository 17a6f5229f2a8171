// Membership and placement, from @effect/cluster: nodes lease shards in the database, and a name runs where its shard is.
import { EntityId } from "@effect/cluster/EntityId";
import * as MessageStorage from "@effect/cluster/MessageStorage";
import * as RunnerAddress from "@effect/cluster/RunnerAddress";
import * as RunnerHealth from "@effect/cluster/RunnerHealth";
import { RunnerStorage } from "@effect/cluster/RunnerStorage";
import * as Runners from "@effect/cluster/Runners";
import { Sharding } from "@effect/cluster/Sharding";
import * as ShardingConfig from "@effect/cluster/ShardingConfig";
import * as SocketRunner from "@effect/cluster/SocketRunner";
import * as SqlRunnerStorage from "@effect/cluster/SqlRunnerStorage";
import * as Reactivity from "@effect/experimental/Reactivity";
import * as RpcSerialization from "@effect/rpc/RpcSerialization";
import { SqlClient } from "@effect/sql/SqlClient";
import * as PgClient from "@effect/sql-pg/PgClient";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import * as Runtime from "effect/Runtime";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { Values } from "../../services/ports/store/Values.js";
import type { ClusterConfig } from "../config/Config.js";
import type { ListenError } from "../http/Server.js";
import { postgresError } from "../storage/postgres/Connection.js";
import { type DatabaseUrl, openPool } from "../storage/postgres/Pool.js";
import { clusterSecret, secureClient, secureServer } from "./SecureSockets.js";

/** Runs `run` on one node at a time, until the scope closes. */
export type RunOnce = (name: string, run: Effect.Effect<never>) => Effect.Effect<void, never, Scope.Scope>;

interface Singleton {
  readonly name: string;
  readonly shard: string;
}

/** The fibers that are running or still stopping here. */
type RunningSingletons = Map<Fiber.RuntimeFiber<never>, Singleton>;

/** Waits for the matching fibers to end. A finalizer would not do, since a fiber's children stop after its finalizers. */
const untilStopped = (running: RunningSingletons, { name, shard }: Partial<Singleton>): Effect.Effect<unknown> =>
  Fiber.awaitAll(
    [...running].flatMap(([fiber, at]) =>
      at.name === (name ?? at.name) && at.shard === (shard ?? at.shard) ? [fiber] : [],
    ),
  );

const LEASE_MS = 4000;

const configFor = ({ host, port }: ClusterConfig): Layer.Layer<ShardingConfig.ShardingConfig> =>
  ShardingConfig.layer({
    runnerAddress: Option.some(RunnerAddress.make(host, port)),
    // Nodes of every version must agree on this number.
    shardsPerGroup: 128,
    // An advisory lock lasts as long as its connection, and so would stay with a node that is frozen.
    shardLockDisableAdvisory: true,
    shardLockExpiration: LEASE_MS,
    shardLockRefreshInterval: LEASE_MS / 3,
    refreshAssignmentsInterval: 250,
    // Also the pause after a failure to take shards.
    entityMessagePollInterval: 500,
    runnerHealthCheckInterval: 10_000,
  });

/** The library frees a shard without waiting for its singletons to stop, and ours first finish the sends in flight. */
const leases = (
  url: DatabaseUrl,
  running: RunningSingletons,
): Layer.Layer<RunnerStorage, StoreError, ShardingConfig.ShardingConfig> =>
  Layer.scoped(
    RunnerStorage,
    Effect.gen(function* () {
      // A lease lasts seconds and permits nothing by itself, so it need not wait for the disk.
      const settings = { synchronous_commit: "off" };
      const pool = yield* PgClient.fromPool({
        acquire: openPool(url, { role: "leases", size: 4, answerWithinMs: LEASE_MS, settings }),
      }).pipe(Effect.provideServiceEffect(Reactivity.Reactivity, Reactivity.make), Effect.orDie);
      const storage = yield* SqlRunnerStorage.make({}).pipe(
        Effect.provideService(SqlClient, pool),
        // Of nodes that create its tables at the same moment, all but one fail.
        Effect.retry({ times: 3, schedule: Schedule.spaced("100 millis") }),
        Effect.mapError(({ cause }) => postgresError(cause)),
      );
      // This is called from finalizers, where the library's own time limit could not end its wait for the database.
      const releaseAll: typeof storage.releaseAll = (address) =>
        untilStopped(running, {}).pipe(
          Effect.zipRight(Effect.fork(Effect.interruptible(storage.releaseAll(address)))),
          Effect.flatMap(Fiber.join),
        );
      return {
        ...storage,
        release: (address, shard) =>
          Effect.zipRight(untilStopped(running, { shard: String(shard) }), storage.release(address, shard)),
        releaseAll,
        // The others take over once a node is unregistered, and wait a second if they find its shards still leased.
        unregister: (address) => Effect.zipRight(releaseAll(address), storage.unregister(address)),
      };
    }),
  );

export const joinCluster = Effect.fnUntraced(function* (
  url: DatabaseUrl,
  node: ClusterConfig,
): Effect.fn.Return<RunOnce, StoreError | ListenError, Values | Scope.Scope> {
  const running: RunningSingletons = new Map();
  const secret = yield* clusterSecret;
  const runner = SocketRunner.layer.pipe(
    Layer.provide(Layer.provide(RunnerHealth.layerPing, Runners.layerRpc)),
    Layer.provide([secureServer(node, secret), secureClient(secret), leases(url, running), MessageStorage.layerNoop]),
    Layer.provide([configFor(node), RpcSerialization.layerNdjson]),
  );
  const sharding = Context.get(yield* Layer.build(runner), Sharding);

  return Effect.fnUntraced(function* (name, run) {
    const fork = Runtime.runFork(yield* Effect.interruptible(Effect.runtime<never>()));
    const shard = String(sharding.getShardId(EntityId.make(name), "default"));
    const start = Effect.sync(() => {
      const fiber = fork(Effect.zipRight(untilStopped(running, { name }), run));
      running.set(fiber, { name, shard });
      fiber.addObserver(() => running.delete(fiber));
      return fiber;
    });
    yield* Effect.addFinalizer(() => untilStopped(running, { name }));
    // The library stops singletons one after another. Each has its own fiber here, so they finish their sends in parallel.
    yield* sharding.registerSingleton(name, Effect.asVoid(Effect.acquireRelease(start, Fiber.interruptFork)));
  });
});
