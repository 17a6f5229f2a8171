import * as Effect from "effect/Effect";
import { registerReceiver } from "../services/automation/callbacks/CallbackStore.js";
import type { EventLog } from "../services/ports/store/EventLog.js";
import type { Values } from "../services/ports/store/Values.js";
import type { Http } from "../services/ports/transport/Http.js";
import type { Events } from "../services/runtime/Events.js";
import { untilStored } from "../services/runtime/Retry.js";
import { ConfigService } from "./config/ConfigService.js";

/** Must run before work is accepted, so that a new receiver misses no outcome. */
export const registerReceivers: Effect.Effect<void, never, Values | EventLog | ConfigService> = Effect.flatMap(
  ConfigService,
  ({ config }) => untilStored(Effect.forEach(Object.keys(config().callbacks), registerReceiver, { discard: true })),
);

/** Posts the callbacks of the current config, afresh after each reload. With none, it sets no timer. */
export const callbacksJob: Effect.Effect<never, never, Values | EventLog | Events | Http | ConfigService> = Effect.gen(
  function* () {
    const configService = yield* ConfigService;
    const config = configService.config();
    yield* registerReceivers;
    for (const [name, settings] of Object.entries(config.callbacks)) {
      const { superviseCallbacks } = yield* Effect.promise(
        () => import("../services/automation/callbacks/SendCallbacks.js"),
      );
      yield* superviseCallbacks(name, settings);
    }
    yield* configService.replaced(config);
  },
).pipe(Effect.scoped, Effect.forever);
