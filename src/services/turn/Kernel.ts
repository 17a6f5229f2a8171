// The nine stages of a turn, in two halves. The gateway stores the event between them; `turn.run` runs both at once.
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberRef from "effect/FiberRef";
import * as LogLevel from "effect/LogLevel";
import * as Runtime from "effect/Runtime";
import { authorize } from "../../domain/access/Access.js";
import { parseCommand } from "../../domain/inbox/InboxRecord.js";
import type {
  AccessFacts,
  ChannelEventClass,
  ChannelTurnAdmission,
  NormalizedTurnInput,
  SenderFacts,
} from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
import type { Turn } from "../ports/Agent.js";
import { flatMapEager } from "../runtime/Eager.js";
import { onExit } from "../runtime/Finally.js";
import type { Tracing } from "../runtime/Tracing.js";

export type Stage =
  "ingest" | "classify" | "preflight" | "resolve" | "authorize" | "assemble" | "record" | "dispatch" | "finalize";

export interface TurnLabel {
  readonly channel: string;
  readonly accountId: string;
  readonly messageId?: string;
  readonly sessionKey?: string;
}

/** What each stage reports. It never holds a message's text. */
export interface StageEvent extends TurnLabel {
  readonly stage: Stage;
  readonly event: "done" | "error";
  readonly admission?: ChannelTurnAdmission["kind"];
  readonly reason?: string;
}

export interface Stages {
  /** Runs one stage in its span, and reports it with the admission that it led to, if any. */
  readonly run: <A, E, R>(
    stage: Stage,
    work: Effect.Effect<A, E, R>,
    admissionOf?: (result: A) => ChannelTurnAdmission | undefined,
  ) => Effect.Effect<A, E, R>;
  /** The same, for a stage that only computes. Call it inside a running effect. */
  readonly compute: <A>(
    stage: Stage,
    work: () => A,
    admissionOf: (result: A) => ChannelTurnAdmission | undefined,
  ) => Effect.Effect<A>;
}

export const makeStages = (
  label: () => TurnLabel,
  tracing: Tracing,
  log: ((event: StageEvent) => void) | undefined,
): Stages => {
  const run: Stages["run"] = (stage, work, admissionOf) => {
    const traced = tracing.span(`turn.${stage}`, {}, work);
    if (log === undefined) return traced;
    return Effect.onExit(traced, (exit) =>
      Effect.sync(() => {
        const admission = Exit.isSuccess(exit) ? admissionOf?.(exit.value) : undefined;
        const event = Exit.isSuccess(exit) ? "done" : "error";
        log({ ...label(), stage, event, admission: admission?.kind, reason: admission?.reason });
      }),
    );
  };
  const isWatched = log !== undefined || tracing.isOn;
  return {
    run,
    compute: (stage, work, admissionOf) =>
      isWatched ? run(stage, Effect.sync(work), admissionOf) : Effect.succeed(work()),
  };
};

/** Stages for the gateway's own turns, which report to the debug log when that is on. */
export const makeAccountStages = (
  account: Account,
): Effect.Effect<(messageId?: string, sessionKey?: string) => Stages> =>
  Effect.zipWith(FiberRef.get(FiberRef.currentMinimumLogLevel), Effect.runtime<never>(), (level, runtime) => {
    const log = LogLevel.lessThanEqual(level, LogLevel.Debug)
      ? (event: StageEvent): void =>
          void Runtime.runFork(runtime, Effect.annotateLogs(Effect.logDebug(`turn.${event.stage}`), { ...event }))
      : undefined;
    return (messageId, sessionKey) =>
      makeStages(
        () => ({ channel: account.channel, accountId: account.id, messageId, sessionKey }),
        account.tracing,
        log,
      );
  });

export interface Resolution {
  readonly sender: SenderFacts;
  readonly access?: AccessFacts;
  /** Left out, it is `dispatch`, if the sender is authorised. */
  readonly admission?: ChannelTurnAdmission;
}

/** The callbacks of the first five stages. */
export interface AdmissionSteps<Raw, Resolved extends Resolution, E, R = never> {
  readonly ingest: (raw: Raw) => NormalizedTurnInput | null;
  readonly classify?: (input: NormalizedTurnInput) => ChannelEventClass;
  /** Runs straight after `classify` for an event that `requiresImmediateAck`. */
  readonly onImmediateAck?: (input: NormalizedTurnInput) => Effect.Effect<void, E, R>;
  readonly preflight?: (
    input: NormalizedTurnInput,
    eventClass: ChannelEventClass,
  ) => Effect.Effect<ChannelTurnAdmission | undefined, E, R>;
  readonly resolveTurn: (input: NormalizedTurnInput, eventClass: ChannelEventClass) => Effect.Effect<Resolved, E, R>;
}

export interface AdmissionResult<Resolved> {
  readonly admission: ChannelTurnAdmission;
  /** Given if the event got as far as that stage. */
  readonly resolved?: Resolved;
}

const UNREADABLE: ChannelTurnAdmission = { kind: "drop", reason: "unreadable" };
const DISPATCH: ChannelTurnAdmission = { kind: "dispatch" };

const classByText = ({ textForCommands, textForAgent, rawText }: NormalizedTurnInput): ChannelEventClass => ({
  kind: parseCommand(textForCommands ?? textForAgent ?? rawText) ? "command" : "message",
  canStartAgentTurn: true,
});

export const isAdmitted = ({ kind }: ChannelTurnAdmission): boolean => kind === "dispatch" || kind === "observeOnly";

const handledIfNoTurn = (eventClass: ChannelEventClass): ChannelTurnAdmission | undefined =>
  eventClass.canStartAgentTurn ? undefined : { kind: "handled", reason: `${eventClass.kind}_starts_no_turn` };

/** Ingest, classify, preflight, resolve and authorize. */
export const admit = Effect.fnUntraced(function* <Raw, Resolved extends Resolution, E, R>(
  stages: Stages,
  steps: AdmissionSteps<Raw, Resolved, E, R>,
  raw: Raw,
): Effect.fn.Return<AdmissionResult<Resolved>, E, R> {
  const input = yield* stages.compute(
    "ingest",
    () => steps.ingest(raw),
    (read) => (read ? undefined : UNREADABLE),
  );
  if (!input) return { admission: UNREADABLE };

  const eventClass = yield* stages.compute(
    "classify",
    () => steps.classify?.(input) ?? classByText(input),
    handledIfNoTurn,
  );
  if (eventClass.requiresImmediateAck && steps.onImmediateAck) yield* steps.onImmediateAck(input);
  const handled = handledIfNoTurn(eventClass);
  if (handled) return { admission: handled };

  const early = yield* stages.run(
    "preflight",
    steps.preflight?.(input, eventClass) ?? Effect.succeed(undefined),
    (given) => given,
  );
  if (early && !isAdmitted(early)) return { admission: early };

  const resolved = yield* stages.run("resolve", steps.resolveTurn(input, eventClass), (given) => given.admission);
  const wanted = resolved.admission ?? early ?? DISPATCH;
  if (!isAdmitted(wanted)) return { admission: wanted, resolved };

  const authorized = (): ChannelTurnAdmission => authorize(resolved.sender, resolved.access ?? {}) ?? wanted;
  return { admission: yield* stages.compute("authorize", authorized, (given) => given), resolved };
});

export interface Execution<A, E, R = never> {
  readonly admission: ChannelTurnAdmission;
  readonly assemble: Effect.Effect<Turn, E, R>;
  readonly record: (turn: Turn) => Effect.Effect<void, E, R>;
  readonly dispatch: (turn: Turn) => Effect.Effect<A, E, R>;
}

/** Assemble, record and dispatch. */
export const execute = <A, E, R>(stages: Stages, execution: Execution<A, E, R>): Effect.Effect<A, E, R> =>
  Effect.flatMap(stages.run("assemble", execution.assemble), (turn) =>
    flatMapEager(stages.run("record", execution.record(turn)), () =>
      stages.run("dispatch", execution.dispatch(turn), () => execution.admission),
    ),
  );

/** The last stage runs on every outcome: a result, a failure, a defect or an interruption. */
export const withFinalizeStage = <A, E, R, R2 = never>(
  stages: Stages,
  pipeline: Effect.Effect<A, E, R>,
  admission: () => ChannelTurnAdmission | undefined,
  onFinalize?: (exit: Exit.Exit<A, E>) => Effect.Effect<void, never, R2>,
): Effect.Effect<A, E, R | R2> =>
  onExit(pipeline, (exit) => stages.run("finalize", onFinalize?.(exit) ?? Effect.void, admission));
