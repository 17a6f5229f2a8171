import * as Effect from "effect/Effect";
import type { ScheduleServices } from "../services/automation/Schedule.js";
import { keepCursorsOf } from "../services/automation/ScheduleCursor.js";
import { untilStored } from "../services/runtime/Retry.js";
import { ConfigService } from "./config/ConfigService.js";

/** Runs the schedules of the current config, afresh after each reload. With none, it loads nothing and sets no timer. */
export const scheduler: Effect.Effect<never, never, ScheduleServices | ConfigService> = Effect.gen(function* () {
  const configService = yield* ConfigService;
  const config = configService.config();
  const names = Object.keys(config.schedules);
  yield* untilStored(keepCursorsOf(names));
  if (names.length > 0) {
    const { superviseSchedules } = yield* Effect.promise(() => import("./config/Schedules.js"));
    yield* superviseSchedules(config.schedules);
  }
  yield* configService.replaced(config);
}).pipe(Effect.scoped, Effect.forever);
