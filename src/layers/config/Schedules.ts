// Loaded only by a gateway that has schedules.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import type { ScheduleSettings } from "../../domain/settings/AutomationSettings.js";
import { runSchedule, type Scheduled, type ScheduleServices } from "../../services/automation/Schedule.js";
import { supervise } from "../../services/runtime/Supervisor.js";
import { type ConfigError, configError } from "./decode.js";
import { type KeyProblem, timingOf } from "./ScheduleTiming.js";

/** A name is part of each firing's idempotency key. */
const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_. -]{0,63}$/u;
/** Any less, and a restart or a move between nodes would lose firings. */
const SHORTEST_CATCH_UP_MS = 60_000;

const contentProblem = (settings: ScheduleSettings): KeyProblem | undefined => {
  const { text, prompt, agent, catchUp } = settings;
  if (catchUp < SHORTEST_CATCH_UP_MS) return ["catchUp", "must be at least 1m"];
  if (prompt === undefined && text === undefined) return ["text", "is required, or else `prompt`"];
  if (prompt === undefined) return agent === undefined ? undefined : ["agent", "is for `prompt`, and not for `text`"];
  const stray = (["text", "format", "silent"] as const).find((key) => settings[key] !== undefined);
  return stray && [stray, "cannot go with `prompt`"];
};

export const scheduleOf = (name: string, settings: ScheduleSettings): Either.Either<Scheduled, ConfigError> => {
  const at = ["schedules", name];
  if (!NAME.test(name)) return Either.left(configError(at, "expected a name of up to 64 letters, digits, _ or -"));
  const problem = contentProblem(settings);
  return Either.mapBoth(problem ? Either.left(problem) : timingOf(settings), {
    onLeft: ([key, words]) => configError([...at, key], words),
    onRight: (timing) => ({ ...settings, name, timing }),
  });
};

/** Each runs on a fiber of its own. They were already checked with the rest of the config. */
export const superviseSchedules = (
  schedules: Readonly<Record<string, ScheduleSettings>>,
): Effect.Effect<unknown, never, ScheduleServices | Scope.Scope> =>
  Effect.forEach(Object.entries(schedules), ([name, settings]) =>
    supervise(`schedule ${name}`, Effect.flatMap(scheduleOf(name, settings), runSchedule)),
  );
