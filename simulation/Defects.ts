// Bugs in code that the gateway calls, and values that it cannot store. None of them may stop other work.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as FiberRef from "effect/FiberRef";
import type * as Scope from "effect/Scope";
import type { KeyValues, PartReceipt } from "../src/sdk/index.js";
import { SendingHook } from "../src/services/outbound/SendingHook.js";
import { Inbox } from "../src/services/ports/store/Inbox.js";
import { IntentStore } from "../src/services/ports/store/IntentStore.js";
import { Sessions } from "../src/services/ports/store/Sessions.js";
import type { Storage } from "../src/services/ports/store/Storage.js";
import { Events } from "../src/services/runtime/Events.js";
import { type World, wordsIn } from "./World.js";

export class InjectedDefect extends Error {}

export interface Defects {
  /** Whether to inject a defect now. It is noted in the history. */
  readonly strikes: (where: string) => boolean;
  /** Sometimes throws. */
  readonly maybeThrow: (where: string) => void;
  /** Runs an adapter's send, which may misuse its fiber and its state, and return a receipt that is not JSON. */
  readonly aroundSend: <E>(state: KeyValues, send: Effect.Effect<PartReceipt, E>) => Effect.Effect<PartReceipt, E>;
  /** Words in a message whose sending hook threw. Such a message may be refused, with a reason. */
  readonly refusedByHook: ReadonlySet<string>;
  /** A sending hook and store reads that sometimes throw. */
  readonly services: (real: Context.Context<Storage>) => Context.Context<never>;
  /** Adds an event listener that sometimes throws. */
  readonly listen: Effect.Effect<void, never, Events | Scope.Scope>;
  readonly count: () => number;
}

const cyclic = (): object => {
  const value: { self?: object } = {};
  value.self = value;
  return value;
};

/** `onDefect` is told of each one, since it can cost the gateway an attempt just as a crash does. */
export const makeDefects = (world: World, onDefect: () => void): Defects => {
  const { random, setup, note } = world;
  const leaked = FiberRef.unsafeMake(false);
  const refusedByHook = new Set<string>();
  let count = 0;

  const strikes: Defects["strikes"] = (where) => {
    if (!world.injectingFaults || setup.defectRate === 0 || !random.happens(setup.defectRate)) return false;
    note(`DEFECT in ${where}`);
    count++;
    onDefect();
    return true;
  };
  const maybeThrow: Defects["maybeThrow"] = (where) => {
    if (strikes(where)) throw new InjectedDefect(`A bug in ${where}`);
  };

  const withFaultyReads = <Service extends object>(
    service: Service,
    reads: ReadonlyArray<keyof Service & string>,
  ): Service => {
    const faulty = (name: keyof Service & string): readonly [string, unknown] => {
      const read = service[name] as (...args: Array<unknown>) => Effect.Effect<unknown, unknown>;
      const fail = Effect.sync(() => maybeThrow(`the store's ${name}`));
      return [name, (...args: Array<unknown>) => Effect.zipRight(fail, read(...args))];
    };
    return { ...service, ...Object.fromEntries(reads.map(faulty)) };
  };

  const services: Defects["services"] = (real) => {
    const [intents, inbox, sessions] = [
      Context.get(real, IntentStore),
      Context.get(real, Inbox),
      Context.get(real, Sessions),
    ];
    return Context.make(
      IntentStore,
      withFaultyReads(intents, ["get", "findByKey", "due", "waiting", "conversationsWithWork"]),
    ).pipe(
      Context.add(Inbox, withFaultyReads(inbox, ["get", "findByKey", "history", "waiting", "conversationsWithWork"])),
      Context.add(Sessions, withFaultyReads(sessions, ["transcript"])),
      Context.add(SendingHook, ({ message }) => {
        if (!strikes("the sending hook")) return Effect.succeed(message.body);
        for (const word of wordsIn(message.body.text)) refusedByHook.add(word);
        throw new InjectedDefect("A bug in the sending hook");
      }),
    );
  };
  const listen = Effect.flatMap(Events, (events) => events.listen(() => maybeThrow("a listener")));

  return {
    strikes,
    maybeThrow,
    refusedByHook,
    count: () => count,
    services: setup.defectRate === 0 ? Context.empty : services,
    listen: setup.defectRate === 0 ? Effect.void : listen,
    aroundSend: Effect.fnUntraced(function* (state, send) {
      if (yield* FiberRef.getAndSet(leaked, true)) world.violate("shared fiber", "a send saw another's FiberRef");
      if (strikes("a state key")) yield* Effect.exit(Effect.suspend(() => state.set(12345 as never, "x")));
      if (strikes("a state value")) yield* Effect.exit(Effect.suspend(() => state.set("key", cyclic())));
      const receipt = yield* send;
      return strikes("a receipt's raw") ? { ...receipt, raw: random.oneOf([{ id: 1n }, cyclic()]) } : receipt;
    }),
  };
};
