// Keeps accounts and jobs from running until the whole gateway is built, so that a start that fails has done nothing.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";

class StartGate extends Context.Tag("waybill/StartGate")<StartGate, Effect.Latch>() {}

/** Gives an effect that waits until the gateway has started. Outside `startWhenBuilt`, it does not wait. */
export const startSignal: Effect.Effect<Effect.Effect<void>> = Effect.map(
  Effect.serviceOption(StartGate),
  Option.match({ onNone: () => Effect.void, onSome: (gate) => gate.await }),
);

/** What waits for `startSignal` inside this layer starts once all of it is built. Of nested uses, the outermost decides. */
export const startWhenBuilt = <A, E, R>(layer: Layer.Layer<A, E, R>): Layer.Layer<A, E, R> =>
  Layer.unwrapEffect(
    Effect.map(Effect.serviceOption(StartGate), (outer) => {
      if (Option.isSome(outer)) return layer;
      const gate = Effect.unsafeMakeLatch(false);
      return Layer.provide(
        Layer.tap(layer, () => gate.open),
        Layer.succeed(StartGate, gate),
      );
    }),
  );
