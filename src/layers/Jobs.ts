// The gateway's own chores. They are placed as accounts are, so they run once in a cluster and never in a command.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import { localPlacement, Placement } from "../services/ports/Placement.js";
import type { CoreServices } from "./Core.js";
import { ConfigService } from "./config/ConfigService.js";
import { scheduler } from "./Scheduler.js";
import type { SqlServices } from "./storage/Sqlite.js";

/** Each tick reads the config afresh, since a reload may have changed it. */
const TICK_MS = 3000;
const AFTER_FAILURE_MS = 60_000;
const RETENTION_FIRST_AFTER_MS = 60_000;
const RETENTION_EVERY_MS = 60 * 60_000;

type Services = CoreServices | SqlServices | ConfigService;

const alerts: Effect.Effect<never, never, Services> = Effect.gen(function* () {
  yield* Effect.sleep(TICK_MS);
  const config = (yield* ConfigService).config().alerts;
  if (config) yield* (yield* Effect.promise(() => import("../services/admin/Alerts.js"))).raiseAlerts(config);
}).pipe(
  Effect.catchAll(({ message }) =>
    Effect.zipRight(Effect.logWarning(`An alert could not be sent: ${message}`), Effect.sleep(AFTER_FAILURE_MS)),
  ),
  Effect.forever,
);

const retention: Effect.Effect<never, never, Services> = Effect.gen(function* () {
  const { config } = yield* ConfigService;
  for (let pause = RETENTION_FIRST_AFTER_MS; ; pause = RETENTION_EVERY_MS) {
    const since = yield* Clock.currentTimeMillis;
    do yield* Effect.sleep(TICK_MS);
    while ((yield* Clock.currentTimeMillis) - since < Math.min(pause, config().retention));
    yield* (yield* Effect.promise(() => import("../services/admin/Retention.js"))).applyRetention(config().retention);
  }
});

export const Jobs: Layer.Layer<never, never, Services> = Layer.scopedDiscard(
  Effect.gen(function* () {
    const placement = Option.getOrElse(yield* Effect.serviceOption(Placement), () => localPlacement);
    const runtime = yield* Effect.runtime<Services>();
    yield* placement.place("/schedules", Effect.provide(scheduler, runtime));
    yield* placement.place("/alerts", Effect.provide(alerts, runtime));
    yield* placement.place("/retention", Effect.provide(retention, runtime));
  }),
);
