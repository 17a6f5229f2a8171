// The gateway's background jobs. They are placed as accounts are, so they run once in a cluster and never in a command.

import type * as Context from "effect/Context";
import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Option from "effect/Option";
import type { AlertSettings } from "../domain/settings/AutomationSettings.js";
import type { AdminEffect, AdminServices } from "../services/admin/AdminContext.js";
import { localPlacement, Placement } from "../services/ports/Placement.js";
import { isStoreOutage } from "../services/ports/store/StoreError.js";
import type { Http } from "../services/ports/transport/Http.js";
import { monotonicMillis } from "../services/runtime/MonotonicTime.js";
import { startSignal } from "../services/runtime/StartGate.js";
import { restartOnFailure } from "../services/runtime/Supervisor.js";
import { callbacksJob, registerReceivers } from "./CallbacksJob.js";
import type { CoreServices } from "./Core.js";
import { ConfigService } from "./config/ConfigService.js";
import { scheduler } from "./Scheduler.js";
import type { SqlServices } from "./storage/Sqlite.js";

/** The config is read again at each tick, since a reload may have changed it. */
const TICK_MS = 3000;
const SLOW_CHECK_MS = 20;
const LONGEST_ALERTS_PAUSE_MS = 10_000;
const AFTER_FAILURE_MS = 60_000;
const RETENTION_FIRST_AFTER_MS = 60_000;
const RETENTION_EVERY_MS = 60 * 60_000;

type Services = CoreServices | SqlServices | ConfigService | Http;

export const adminContext: Effect.Effect<Context.Context<AdminServices>, never, AdminServices> = Effect.gen(
  function* () {
    const { withAdminServices } = yield* Effect.promise(() => import("./admin/AdminServices.js"));
    return yield* withAdminServices(yield* Effect.context<AdminServices>());
  },
);

const alerts: Effect.Effect<never, never, Services> = Effect.gen(function* () {
  const clock = yield* Effect.clock;
  let outageToldAt = Number.NEGATIVE_INFINITY;
  const check = Effect.fnUntraced(function* (config: AlertSettings) {
    const { raiseAlerts, alertOfStoreOutage } = yield* Effect.promise(() => import("../services/admin/Alerts.js"));
    const tellOfOutage = (error: unknown): AdminEffect<void> => {
      if (!isStoreOutage(error) || monotonicMillis(clock) - outageToldAt < config.every) return Effect.void;
      outageToldAt = monotonicMillis(clock);
      return alertOfStoreOutage(config);
    };
    const raise = Effect.provide(Effect.tapError(raiseAlerts(config), tellOfOutage), yield* adminContext);
    const tookMs = Duration.toMillis((yield* Effect.timed(raise))[0]);
    // Counting a very large backlog is slow, so it is done less often.
    if (tookMs > SLOW_CHECK_MS) yield* Effect.sleep(Math.min(tookMs * 100, LONGEST_ALERTS_PAUSE_MS));
  });
  while (true) {
    yield* Effect.sleep(TICK_MS);
    const config = (yield* ConfigService).config().alerts;
    if (config === undefined) continue;
    yield* Effect.catchAll(check(config), ({ message }) =>
      Effect.zipRight(Effect.logWarning(`An alert could not be sent: ${message}`), Effect.sleep(AFTER_FAILURE_MS)),
    );
  }
});

const retention: Effect.Effect<never, never, Services> = Effect.gen(function* () {
  const { config } = yield* ConfigService;
  const clock = yield* Effect.clock;
  for (let pause = RETENTION_FIRST_AFTER_MS; ; pause = RETENTION_EVERY_MS) {
    const since = monotonicMillis(clock);
    do yield* Effect.sleep(TICK_MS);
    while (monotonicMillis(clock) - since < Math.min(pause, config().retention));
    const { applyRetention } = yield* Effect.promise(() => import("../services/admin/Retention.js"));
    yield* Effect.provide(applyRetention(config().retention), yield* adminContext);
  }
});

const JOBS = [
  ["/schedules", "scheduler", scheduler],
  ["/callbacks", "callbacks job", callbacksJob],
  ["/alerts", "alerts job", alerts],
  ["/retention", "retention job", retention],
] as const;

export const Jobs: Layer.Layer<never, never, Services> = Layer.scopedDiscard(
  Effect.gen(function* () {
    const placement = Option.getOrElse(yield* Effect.serviceOption(Placement), () => localPlacement);
    const runtime = yield* Effect.runtime<Services>();
    const started = yield* startSignal;
    yield* registerReceivers;
    for (const [placedAs, name, job] of JOBS) {
      const run = Effect.zipRight(started, restartOnFailure<never, never, Services>(name, job));
      yield* placement.place(placedAs, Effect.provide(run, runtime));
    }
  }),
);
