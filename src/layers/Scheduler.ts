import * as Effect from "effect/Effect";
import type { ScheduleServices } from "../services/automation/Schedule.js";
import { keepCursorsOf } from "../services/automation/ScheduleCursor.js";
import { untilStored } from "../services/runtime/Retry.js";
import { supervise } from "../services/runtime/Supervisor.js";
import { ConfigService } from "./config/ConfigService.js";

/** Keeps the schedules of the config in force. With none, it loads nothing and sets no timer. */
export const scheduler: Effect.Effect<never, never, ScheduleServices | ConfigService> = Effect.gen(function* () {
  const configService = yield* ConfigService;
  const config = configService.config();
  const names = Object.keys(config.schedules);
  yield* untilStored(keepCursorsOf(names));
  if (names.length > 0) {
    const { keepSchedules } = yield* Effect.promise(() => import("./config/Schedules.js"));
    yield* supervise("schedules", keepSchedules(config.schedules));
  }
  yield* configService.replaced(config);
}).pipe(Effect.scoped, Effect.forever);
