// `turn.step`: work that is stored before it starts and after it ends, so that a rerun replays its result.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { AgentError } from "../../../domain/turn/AgentEvent.js";
import { MAX_STEP_VALUE_LENGTH, MAX_STEPS, type Step, withStep } from "../../../domain/turn/Journal.js";
import type { Account } from "../../account/Account.js";
import type { PreviewServices } from "../../live/Preview.js";
import type { StepOptions, Turn } from "../../ports/Agent.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { reportProblem } from "../../runtime/ReportedProblems.js";
import type { TurnJournal } from "./TurnJournal.js";

const MAX_NAME_LENGTH = 200;
const MAX_ERROR_LENGTH = 2000;
const REPORTED_FOR_MS = 24 * 60 * 60 * 1000;

export interface StepServices extends Pick<PreviewServices, "critical"> {
  readonly account: Account;
  readonly values: ValuesService;
}

/** Tells the operator, through the log, status and alerts. It names the step and never its input. */
export const reportUnknownStep = ({ account, values }: StepServices, turnId: string, step: Step): Effect.Effect<void> =>
  Effect.zipRight(
    Effect.logWarning(`Step "${step.name}" of turn ${turnId} began, and its outcome is unknown. It is not repeated`),
    reportProblem(
      values,
      {
        kind: "step_unknown",
        account: account.id,
        summary: "has a tool call whose outcome is unknown",
        cause: `Step "${step.name}" began, and gave no result`,
        remedy: `Check whether it took effect. See: waybill trace ${turnId}`,
        at: account.now(),
      },
      REPORTED_FOR_MS,
    ),
  );

/** The value as a rerun will get it, or why it cannot be stored. */
const asStored = (value: unknown): Either.Either<{ readonly value: unknown; readonly length: number }, string> =>
  Either.flatMap(Either.try({ try: () => JSON.stringify(value) ?? "", catch: () => "is not JSON" }), (json) =>
    json.length > MAX_STEP_VALUE_LENGTH
      ? Either.left(`is longer than ${MAX_STEP_VALUE_LENGTH} characters as JSON`)
      : Either.right({ value: json === "" ? undefined : JSON.parse(json), length: json.length }),
  );

export const makeStep = (services: StepServices, turnId: string, journal: TurnJournal): Turn["step"] => {
  const { now } = services.account;
  const store = (step: Step): Effect.Effect<void> => journal.write((before) => withStep(before, step));
  let begun = journal.read().steps.length;

  const unknownOutcome = Effect.fnUntraced(function* (step: Step): Effect.fn.Return<never, AgentError> {
    if (step.status !== "unknown") {
      yield* reportUnknownStep(services, turnId, step);
      yield* store({ ...step, status: "unknown", endedAt: now() });
    }
    const message = `Step "${step.name}" began, and its outcome is unknown`;
    return yield* new AgentError({ message, outcomeUnknown: true });
  });

  const perform = Effect.fnUntraced(function* (
    step: Step,
    work: Effect.Effect<unknown, AgentError>,
  ): Effect.fn.Return<unknown, AgentError> {
    yield* store(step);
    const outcome = Either.flatMap(yield* Effect.either(work), (result) =>
      Either.mapLeft(
        asStored(result),
        (why) => new AgentError({ message: `Step "${step.name}" ran, but its result ${why}` }),
      ),
    );
    if (Either.isRight(outcome)) {
      yield* store({ ...step, status: "done", result: outcome.right.value, endedAt: now() });
      // The journal keeps the result, so the agent gets a copy that it may change.
      return structuredClone(outcome.right.value);
    }
    const error = outcome.left;
    if (error.outcomeUnknown && !step.idempotent) return yield* unknownOutcome(step);
    yield* store({ ...step, status: "failed", error: error.message.slice(0, MAX_ERROR_LENGTH), endedAt: now() });
    return yield* error;
  });

  const run = Effect.fnUntraced(function* (
    name: string,
    work: Effect.Effect<unknown, AgentError>,
    { idempotent, input: given }: StepOptions = {},
  ): Effect.fn.Return<unknown, AgentError> {
    if (typeof name !== "string" || name === "" || name.length > MAX_NAME_LENGTH)
      return yield* new AgentError({ message: `A step needs a name of 1 to ${MAX_NAME_LENGTH} characters` });
    const { value: input, length } = yield* Either.mapLeft(
      asStored(given),
      (why) => new AgentError({ message: `The input of step "${name}" ${why}` }),
    );
    const key = journal.nextKey(["step", name, input]);
    const earlier = journal.read().steps.find((step) => step.key === key);
    if (earlier?.status === "done") return structuredClone(earlier.result);
    if (earlier && !idempotent) {
      return yield* earlier.status === "failed"
        ? new AgentError({ message: earlier.error ?? "" })
        : unknownOutcome(earlier);
    }
    if (!earlier && ++begun > MAX_STEPS)
      return yield* new AgentError({ message: `The agent took more than ${MAX_STEPS} steps in one turn` });
    // Room for the result is made sure of first, because afterwards it is too late to refuse.
    yield* journal.requireRoom(length + MAX_STEP_VALUE_LENGTH);
    // A clean shutdown waits for the step, so that its outcome is known.
    return yield* services.critical(
      perform({ key, name, status: "started", idempotent, input, startedAt: now() }, work),
    );
  });
  return run as Turn["step"];
};
