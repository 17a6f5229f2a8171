// Builds an account's actor in a scope of its own, so that each account can be stopped without the others.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { AccountSpec, ActiveConfig } from "../account/RuntimeConfig.js";
import { ChannelSetupError } from "../ports/Channel.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { makeDeadlines } from "../runtime/Deadlines.js";
import { monotonicMillis } from "../runtime/MonotonicTime.js";
import { type AccountActor, type ActorOptions, type ActorServices, makeAccountActor } from "./AccountActor.js";
import { NEVER_USED, type Usage } from "./UnloadPolicy.js";

export interface BuiltAccount {
  readonly actor: AccountActor;
  readonly scope: Scope.CloseableScope;
  spec: AccountSpec;
  usage: Usage;
}

export type BuildError = StoreError | ChannelSetupError;

export interface AccountBuilder {
  readonly build: (spec: AccountSpec) => Effect.Effect<BuiltAccount, BuildError, ActorServices>;
  /** Builds all of them or none. The error is that of the first in the list that fails. */
  readonly buildAll: (
    specs: ReadonlyArray<AccountSpec>,
  ) => Effect.Effect<Array<BuiltAccount>, BuildError, ActorServices>;
  /** How many accounts have been built and not yet stopped. */
  readonly count: () => number;
}

export const BUILDS_AT_ONCE = 32;
/** Accounts beyond this many make their queues at first use, log in one after another, and are unloaded while idle. */
export class StartedInFull extends Context.Reference<StartedInFull>()("waybill/StartedInFull", {
  defaultValue: (): number => 100,
}) {}
export const LOGIN_EVERY_MS = 2;

export const stopAccount = ({ scope }: BuiltAccount): Effect.Effect<void> => Scope.close(scope, Exit.void);

export const makeAccountBuilder = Effect.fnUntraced(function* (
  options: ActorOptions,
  config: () => ActiveConfig,
  onIdle: (id: string) => void,
): Effect.fn.Return<AccountBuilder, never, Scope.Scope> {
  // Made before the accounts' scope, so that it outlasts them.
  const deadlines = yield* makeDeadlines;
  const all = yield* Effect.scopeWith((scope) => Scope.fork(scope, ExecutionStrategy.parallel));
  const clock = yield* Effect.clock;
  const startedInFull = yield* StartedInFull;

  let [count, nextLoginAt] = [0, 0];
  const countOut = Effect.sync(() => count--);
  const loginDelay = Effect.sync(() => {
    const now = monotonicMillis(clock);
    nextLoginAt = Math.max(nextLoginAt + LOGIN_EVERY_MS, now);
    return nextLoginAt - now;
  });

  const build = Effect.fnUntraced(function* (
    spec: AccountSpec,
  ): Effect.fn.Return<BuiltAccount, BuildError, ActorServices> {
    const scope = yield* Scope.fork(all, ExecutionStrategy.sequential);
    yield* Scope.addFinalizer(scope, countOut);
    const actor = yield* makeAccountActor(
      spec,
      config,
      options,
      ++count > startedInFull ? { loginDelay, deadlines, onIdle: () => onIdle(spec.id) } : undefined,
    ).pipe(
      Scope.extend(scope),
      Effect.catchTag(
        "ChannelSetupError",
        ({ message }) => new ChannelSetupError({ message: `Account ${spec.id}: ${message}` }),
      ),
      Effect.onError(() => Scope.close(scope, Exit.void)),
    );
    return { actor, scope, spec, usage: NEVER_USED };
  });

  const buildAll: AccountBuilder["buildAll"] = (specs) =>
    Effect.flatMap(
      Effect.forEach(specs, (spec) => Effect.exit(build(spec)), {
        concurrency: specs.length > 1 ? BUILDS_AT_ONCE : undefined,
      }),
      (results) => {
        const built = results.filter(Exit.isSuccess).map(({ value }) => value);
        const failed = results.find(Exit.isFailure);
        return failed
          ? Effect.zipRight(Effect.forEach(built, stopAccount), Effect.failCause(failed.cause))
          : Effect.succeed(built);
      },
    );

  return { build, buildAll, count: () => count };
});
