// Uses croner because effect/Cron skips the repeated hour at the end of summer time, and during it returns a past time.
import { Cron } from "croner";
import * as Either from "effect/Either";
import type { ScheduleSettings } from "../../domain/settings/AutomationSettings.js";
import type { Timing } from "../../services/automation/Schedule.js";

/** The key that is wrong, and how. */
export type KeyProblem = readonly [key: keyof ScheduleSettings, problem: string];

const SHORTEST_INTERVAL_MS = 1000;
const FIVE_FIELDS = 'expected five fields (minute, hour, day, month, weekday) such as "0 9 * * MON-FRI", or @daily';

const interval = (every: number): Either.Either<Timing, KeyProblem> =>
  every < SHORTEST_INTERVAL_MS
    ? Either.left(["every", "must be at least 1s"])
    : Either.right({
        version: `every ${every}`,
        next: (time, since) => since + (Math.floor((time - since) / every) + 1) * every,
      });

/** Intl takes abbreviations too, but its BST is Bangladesh, and its EST has no summer time. */
const isZone = (timeZone: string): boolean =>
  /^(UTC|GMT)$|\//i.test(timeZone) && Either.isRight(Either.try(() => new Intl.DateTimeFormat("en", { timeZone })));

const cronLine = (line: string, timezone: string | undefined): Either.Either<Timing, KeyProblem> => {
  if (timezone === undefined) return Either.left(["timezone", "is required with `cron`, such as Europe/Paris or UTC"]);
  if (!isZone(timezone)) return Either.left(["timezone", "expected an IANA time zone, such as Europe/Paris or UTC"]);
  // croner would read a sixth field as seconds, and anything with a colon as one date.
  if (!/^(@\w+|[^\s:]+(\s+[^\s:]+){4})$/.test(line)) return Either.left(["cron", FIVE_FIELDS]);
  return Either.try({
    try: () => new Cron(line, { timezone }),
    catch: (cause): KeyProblem => [
      "cron",
      `${(cause as Error).message.replace(/^CronPattern: |\.$/g, "")}; ${FIVE_FIELDS}`,
    ],
  }).pipe(
    Either.map((cron) => ({
      version: `cron ${line} ${timezone}`,
      byCalendar: true,
      next: (time: number) => cron.nextRun(new Date(time))?.getTime() ?? Number.POSITIVE_INFINITY,
    })),
    Either.filterOrLeft(
      ({ next }) => Number.isFinite(next(0)),
      (): KeyProblem => ["cron", "names a day that never comes"],
    ),
  );
};

export const timingOf = ({ cron, timezone, every }: ScheduleSettings): Either.Either<Timing, KeyProblem> => {
  if (every === undefined) {
    return cron === undefined ? Either.left(["cron", "is required, or else `every`"]) : cronLine(cron, timezone);
  }
  if (cron !== undefined) return Either.left(["every", "cannot go with `cron`"]);
  return timezone === undefined ? interval(every) : Either.left(["timezone", "is for `cron`, and not for `every`"]);
};
