// How `waybill start` sets up V8. A program that embeds Waybill keeps its own settings.
import { setFlagsFromString } from "node:v8";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";

/** Optimising undici's WebAssembly HTTP parser takes 40 MB, and more CPU than it saves. */
const NO_WASM_OPTIMISATION = { flags: "--no-wasm-dynamic-tiering --no-wasm-tier-up", unless: /wasm|liftoff/ };

/** Each is left alone if Node was started with a flag that `unless` matches. docs/deployment.md lists them. */
const SETTINGS = [
  // With plenty of memory free, V8 lets the heap grow to four times what is live before it collects.
  { flags: "--heap-growing-percent=50", unless: /heap.growing/ },
  // V8 would allocate straight into the old generation whatever outlived a burst, and with it all that it points at.
  { flags: "--no-allocation-site-pretenuring", unless: /pretenuring/ },
  NO_WASM_OPTIMISATION,
  // Most of a gateway's functions run once for each message, and Node 20 would optimise them only after thousands.
  // Later versions have no such flag.
  ...(process.versions.node.startsWith("20.")
    ? [{ flags: "--interrupt-budget=20000", unless: /interrupt.budget/ }]
    : []),
];

const apply = ({ flags, unless }: (typeof SETTINGS)[number]): void => {
  if (!unless.test(process.execArgv.join(" "))) setFlagsFromString(flags);
};

/** A command makes a few requests and ends, so it would never gain from an optimised HTTP parser. */
export const skipWasmOptimisation: Effect.Effect<void> = Effect.sync(() => apply(NO_WASM_OPTIMISATION));

/** Loading leaves about 25 MB of garbage, and an idle gateway never allocates enough to cause a collection. */
const collectGarbage: Effect.Effect<void> = Effect.ignore(
  Effect.tryPromise(async () => {
    const session = new (await import("node:inspector/promises")).Session();
    session.connect();
    await session.post("HeapProfiler.collectGarbage");
    // V8 reports the collection while it holds a lock that disconnecting needs.
    setImmediate(() => session.disconnect());
  }),
);

/** Build this last: once a flag has changed, Node compiles its own modules afresh and not from its cache. */
export const V8Settings: Layer.Layer<never> = Layer.scopedDiscard(
  Effect.suspend(() => {
    SETTINGS.forEach(apply);
    return Effect.forkScoped(Effect.interruptible(Effect.delay(collectGarbage, "1 second")));
  }),
);
