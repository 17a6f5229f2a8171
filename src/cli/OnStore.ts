// Runs operations in this process, on the store of a gateway that is not listening here.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Predicate from "effect/Predicate";
import * as Schedule from "effect/Schedule";
import type * as Scope from "effect/Scope";
import type { Config } from "../layers/config/Config.js";
import { type GatewayError, openGateway } from "../layers/Gateway.js";
import { ApiError, asApiError } from "../layers/http/ApiError.js";
import { runOperation } from "../layers/http/v1/Handlers.js";
import { Admin } from "../services/admin/Admin.js";
import { Placement } from "../services/ports/Placement.js";
import { StoreError } from "../services/ports/store/StoreError.js";
import type { Backend } from "./Client.js";
import { checkOwner } from "./Owner.js";

const CHECK_EVERY_MS = 1000;

/** Accounts are built, so that messages can be rendered, but never run. */
const NoPlacement = Layer.succeed(Placement, { place: () => Effect.void, signal: () => {} });

const isRunning = Effect.flatMap(Admin, (admin) => Effect.map(admin.runningAccounts(), Predicate.isNotUndefined));

/** A wait for a gateway on another machine ends when that gateway stops, as a wait over HTTP does. */
const untilStopped: Effect.Effect<never, ApiError, Admin> = isRunning.pipe(
  Effect.repeat({ while: (running) => running, schedule: Schedule.spaced(CHECK_EVERY_MS) }),
  Effect.mapError(asApiError),
  Effect.zipRight(
    new ApiError({
      error: "unavailable",
      message: "The gateway has stopped, and will continue with this at its next start",
    }),
  ),
  Effect.delay(CHECK_EVERY_MS),
);

export const onStore = Effect.fnUntraced(function* (
  config: Config,
  storeOnly: boolean,
): Effect.fn.Return<Backend, GatewayError, Scope.Scope> {
  yield* checkOwner(config, storeOnly);
  const services = yield* Layer.build(Layer.provide(openGateway(config, storeOnly ? "store" : "command"), NoPlacement));
  return {
    online: yield* isRunning.pipe(
      Effect.provide(services),
      Effect.mapError(({ message }) => new StoreError({ message })),
    ),
    run: (name, input) => {
      const work = runOperation(name, input);
      const { wait } = input as { readonly wait?: boolean };
      return Effect.provide(wait ? Effect.raceFirst(work, untilStopped) : work, services);
    },
  };
});
