// Problems that leave no record of their own, such as refused webhooks. They are stored, so that status and alerts on
// any node see them.
import * as Effect from "effect/Effect";
import { Finding } from "../../domain/admin/Finding.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { timeLimitedTable } from "./TimeLimitedTable.js";

const Problems = timeLimitedTable("problem", Finding);
const MAX_LISTED = 10_000;

type Subject = Pick<Finding, "kind" | "account">;

const keyOf = ({ kind, account }: Subject): string => JSON.stringify([account ?? null, kind]);

/**
 * Shows a problem in status for `lastsMs`, in place of any earlier one of its kind and account. Each call is a commit.
 * It never fails: a store that is down is itself shown in status.
 */
export const reportProblem = (values: ValuesService, finding: Finding, lastsMs: number): Effect.Effect<void> =>
  Effect.ignore(Problems.set(values, keyOf(finding), finding, lastsMs));

/** It writes only if the problem is there. */
export const clearProblem = (values: ValuesService, subject: Subject): Effect.Effect<void> =>
  Effect.ignore(
    Effect.flatMap(Problems.get(values, keyOf(subject)), (found) =>
      found ? Problems.delete(values, keyOf(subject)) : Effect.void,
    ),
  );

export const reportedProblems = (values: ValuesService): Effect.Effect<ReadonlyArray<Finding>, StoreError> =>
  Effect.map(Problems.list(values, MAX_LISTED), (stored) => stored.map(({ value }) => value));
