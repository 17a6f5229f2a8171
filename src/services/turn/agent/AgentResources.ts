// The processes and connections that agents keep between turns, such as MCP servers. They end with the gateway.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import type { AgentHost, SharedResource } from "../../ports/AgentHost.js";

export class AgentResources extends Context.Tag("waybill/AgentResources")<AgentResources, AgentHost["use"]>() {}

/** This is also how the resources of an agent that a reload has removed come to an end. */
const IDLE_LIFE = "6 hours";

interface Entry<A, E> {
  readonly version: string;
  readonly scope: Scope.CloseableScope;
  readonly opening: Fiber.RuntimeFiber<A, E>;
  users: number;
  idleTimer?: Fiber.RuntimeFiber<void>;
}

export const makeAgentResources: Effect.Effect<AgentHost["use"], never, Scope.Scope> = Effect.gen(function* () {
  const all = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.parallel));
  const entries = new Map<string, Entry<unknown, unknown>>();
  const lock = Effect.unsafeMakeSemaphore(1).withPermits(1);
  const inBackground = (work: Effect.Effect<void>): Effect.Effect<Fiber.RuntimeFiber<void>> =>
    Effect.forkIn(Effect.interruptible(work), all);

  const isUsable = <A, E>(entry: Entry<A, E>, { version, isAlive }: SharedResource<A, E>): boolean => {
    const opened = entry.opening.unsafePoll();
    return entry.version === version && (opened === null || (Exit.isSuccess(opened) && isAlive(opened.value)));
  };

  const acquire = Effect.fnUntraced(function* <A, E>(resource: SharedResource<A, E>): Effect.fn.Return<Entry<A, E>> {
    const known = entries.get(resource.name) as Entry<A, E> | undefined;
    if (known?.idleTimer) yield* Fiber.interruptFork(known.idleTimer);
    if (known && isUsable(known, resource)) {
      known.users++;
      return known;
    }
    const scope = yield* Scope.fork(all, ExecutionStrategy.sequential);
    // An unused predecessor ends first, because it may hold a port or a lock.
    const replaced = known?.users === 0 ? Effect.uninterruptible(Scope.close(known.scope, Exit.void)) : Effect.void;
    const open = Effect.zipRight(replaced, Scope.extend(resource.open, scope));
    const opening = yield* Effect.forkIn(Effect.interruptible(open), scope);
    const entry = { version: resource.version, scope, opening, users: 1 };
    entries.set(resource.name, entry);
    return entry;
  });

  const release = Effect.fnUntraced(function* (name: string, entry: Entry<unknown, unknown>): Effect.fn.Return<void> {
    if (--entry.users > 0) return;
    const close = Effect.suspend(() => {
      if (entry.users > 0) return Effect.void;
      if (entries.get(name) === entry) entries.delete(name);
      return Effect.uninterruptible(Scope.close(entry.scope, Exit.void));
    });
    const keeps = entries.get(name) === entry && entry.opening.unsafePoll()?._tag !== "Failure";
    entry.idleTimer = yield* inBackground(keeps ? Effect.delay(close, IDLE_LIFE) : close);
  });

  return (resource) =>
    Effect.flatMap(
      Effect.acquireRelease(lock(acquire(resource)), (entry) => release(resource.name, entry)),
      ({ opening }) => Effect.flatten(Fiber.await(opening)),
    );
});
