import { expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { isolate } from "../../src/services/runtime/Isolate.js";

const Outer = Context.GenericTag("outer");
const Inner = Context.GenericTag("inner");

it.scoped("foreign code has its caller's services and a scope of its own, and can list and extend them", () =>
  Effect.gen(function* () {
    const [callers, callersScope] = [yield* Effect.context(), yield* Effect.scope];
    const seen = yield* isolate(() =>
      Effect.all({
        context: Effect.context(),
        scope: Effect.scope,
        both: Effect.provide(
          Effect.zip(Outer, Inner),
          Layer.effect(
            Inner,
            Effect.map(Outer, (n) => n + 1),
          ),
        ),
      }),
    );
    expect(seen.scope).not.toBe(callersScope);
    expect(seen.both).toEqual([1, 2]);
    const [actual, expected] = [seen.context.unsafeMap, Context.add(callers, Scope.Scope, seen.scope).unsafeMap];
    expect(new Map(actual)).toEqual(expected);
    expect([actual.size, [...actual.keys()], [...actual.values()]]).toEqual([
      expected.size,
      [...expected.keys()],
      [...expected.values()],
    ]);
  }).pipe(Effect.provideService(Outer, 1)),
);
