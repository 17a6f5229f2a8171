import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as FiberRef from "effect/FiberRef";
import * as LogLevel from "effect/LogLevel";
import * as Runtime from "effect/Runtime";
import type { ChannelTurnAdmission } from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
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
}

export const makeStages = (
  label: () => TurnLabel,
  tracing: Tracing,
  log: ((event: StageEvent) => void) | undefined,
): Stages => ({
  run: (stage, work, admissionOf) => {
    const traced = tracing.span(`turn.${stage}`, {}, work);
    if (log === undefined) return traced;
    return Effect.onExit(traced, (exit) =>
      Effect.sync(() => {
        const admission = Exit.isSuccess(exit) ? admissionOf?.(exit.value) : undefined;
        const event = Exit.isSuccess(exit) ? "done" : "error";
        log({ ...label(), stage, event, admission: admission?.kind, reason: admission?.reason });
      }),
    );
  },
});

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
