// Reports a run of requests that failed authentication. They come either from the real sender with the wrong secret, or
// from a stranger, and nothing in a request tells which. So the run is a problem only if the secret has never been seen
// to work. Otherwise it is a warning, which raises an alert too, and no stranger can turn a working gateway's status red.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Finding } from "../../domain/admin/Finding.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { clearProblem, reportProblem } from "./ReportedProblems.js";
import { shortHash } from "./ShortHash.js";

const REFUSALS_IN_A_ROW = 5;
const REPORT_EVERY_MS = 60_000;
const SHOWN_FOR_MS = 60 * 60_000;
/** Enough to notice a change of secret, and too short to confirm a guess at it. */
const DIGEST_LENGTH = 4;

/** By account and kind: a digest of the secret with which a request was last accepted. */
const WorkingSecrets = valueTable("working secret", Schema.String);

export interface RefusalCounter {
  /** `describe` is called when it is time to report, with the number of refusals in a row. */
  readonly refused: (describe: (count: number) => Pick<Finding, "summary" | "cause" | "remedy">) => Effect.Effect<void>;
  /** Starts the count again. After the first time, it uses the store only to clear a report. */
  readonly accepted: () => Effect.Effect<void>;
}

/** `secretVersion` is any text that changes with the secret. */
export const makeRefusalCounter = (
  values: ValuesService,
  subject: Pick<Finding, "kind" | "account">,
  secretVersion: string,
): RefusalCounter => {
  let [count, since] = [0, 0];
  let reportedAt = Number.NEGATIVE_INFINITY;
  // True at first, since an earlier process may have reported it.
  let mayBeShown = true;
  const table = (): typeof WorkingSecrets => WorkingSecrets.partition(subject.account ?? "");
  const digest = (): string => shortHash([secretVersion], DIGEST_LENGTH);
  const hasWorked = (): Effect.Effect<boolean> =>
    Effect.orElseSucceed(
      Effect.map(table().get(values, subject.kind), (stored) => stored === digest()),
      () => false,
    );

  return {
    refused: Effect.fnUntraced(function* (describe) {
      const now = yield* Clock.currentTimeMillis;
      if (++count === 1) since = now;
      if (count < REFUSALS_IN_A_ROW || Math.abs(now - reportedAt) < REPORT_EVERY_MS) return;
      [reportedAt, mayBeShown] = [now, true];
      const finding = { ...subject, ...describe(count), at: since };
      const advice = "Its secret has worked before, so these may come from a stranger";
      const warning = { ...finding, warning: true, remedy: `${advice}. ${finding.remedy}` };
      const shown = (yield* hasWorked()) ? warning : finding;
      yield* Effect.logWarning(
        `${subject.account ? `Account ${subject.account} ` : ""}${shown.summary}: ${shown.cause}`,
      );
      yield* reportProblem(values, shown, SHOWN_FOR_MS);
    }),
    accepted: () => {
      count = 0;
      if (!mayBeShown) return Effect.void;
      mayBeShown = false;
      const remember = Effect.flatMap(hasWorked(), (known) =>
        known ? Effect.void : Effect.ignore(table().set(values, subject.kind, digest())),
      );
      return Effect.zipRight(remember, clearProblem(values, subject));
    },
  };
};
