// Runs an agent for one turn, with its previews, until it answers, fails, runs out of time or is stopped.

import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import type * as Scope from "effect/Scope";
import type { InvalidMessage, ReplyPayload } from "../../domain/intent/SendRequest.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import { type LatestOutput, makeLatestOutput } from "../live/LatestOutput.js";
import {
  type PreviewListeners,
  type PreviewServices,
  QUICK_ANSWER_MS,
  showPreviews,
  showTyping,
} from "../live/Preview.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { afterExit } from "../runtime/Finally.js";
import { inFiberScope } from "../runtime/Isolate.js";
import { uninterruptibleMask } from "../runtime/Regions.js";
import { type Dialogue, type DialogueServices, runDialogue, unsendable } from "./agent/Dialogue.js";
import type { TurnWaits } from "./Waiting.js";

export type AgentOutcome =
  | { readonly type: "answered"; readonly payload: ReplyPayload | undefined; readonly answerId?: string }
  | { readonly type: "stopped"; readonly reason: string }
  /** The message was withdrawn, so the turn leaves no trace in the transcript. */
  | { readonly type: "dropped"; readonly reason: string }
  /** It has done nothing yet, and starts again with the messages that have joined it. */
  | { readonly type: "requeued"; readonly reason: string }
  | { readonly type: "failed"; readonly error: AgentError }
  /** The agent threw. The turn is tried again. */
  | { readonly type: "crashed"; readonly reason: string }
  /** The record was changed elsewhere, so this run may write no more. */
  | { readonly type: "lost"; readonly conflict: Conflict };

/** What a running turn waits for. */
export interface TurnSignals {
  /** The first outcome ends the turn, whatever the agent is doing. Later ones are dropped. */
  readonly end: (outcome: AgentOutcome) => void;
  readonly outcome: () => AgentOutcome | undefined;
  /** Waits for the outcome, or gives nothing once `wake` is called. Only the turn's own fiber may wait. */
  readonly next: Effect.Effect<AgentOutcome | undefined>;
  readonly wake: () => void;
}

export const makeTurnSignals = (): TurnSignals => {
  let first: AgentOutcome | undefined;
  let resume: ((result: Effect.Effect<AgentOutcome | undefined>) => void) | undefined;
  const wake = (): void => resume?.(Effect.succeed(first));
  return {
    wake,
    next: Effect.async((waiter) => {
      resume = waiter;
      if (first) wake();
    }),
    outcome: () => first,
    end: (outcome) => {
      first ??= outcome;
      wake();
    },
  };
};

/** How the turn queue reaches a running turn. */
export interface TurnControl {
  readonly signals: TurnSignals;
  readonly waits: TurnWaits;
}

const MAX_ANSWER_ID_LENGTH = 200;

type Problem = AgentError | InvalidMessage | Conflict;

export const outcomeOfFailure = (cause: Cause.Cause<Problem>): AgentOutcome => {
  const problem = Option.getOrUndefined(Cause.failureOption(cause));
  switch (problem?._tag) {
    case "AgentError":
      return { type: "failed", error: problem };
    case "InvalidMessage":
      return { type: "failed", error: unsendable(problem) };
    case "Conflict":
      return { type: "lost", conflict: problem };
    default:
      return { type: "crashed", reason: String(Cause.squash(cause)).slice(0, 500) };
  }
};

export interface AgentRun extends TurnControl, Dialogue {}

export type AgentServices = PreviewServices & DialogueServices;

/** Shows typing and previews until the scope closes. */
const showActivity = Effect.fnUntraced(function* (
  services: PreviewServices,
  { turn, writer, signals, waits }: AgentRun,
  latest: LatestOutput,
  scope: Scope.Scope,
): Effect.fn.Return<void> {
  // Nobody is waiting for a triggered turn, and if it stays silent it must leave no trace.
  if (turn.observeOnly || turn.trigger) return;
  const reply = writer.reply();
  const { live: mode } = services.account.settings;
  // Another bot would take a draft's first words for the answer.
  const hasPreviews = mode !== "off" && mode !== "block" && !turn.sender.isBot;
  const draftIsGrowing = (): boolean =>
    hasPreviews && mode !== "progress" && latest.hasGrown() && writer.drafts().usable();
  yield* showTyping(services.account, reply, () => waits.reason() !== undefined || draftIsGrowing(), scope);
  if (!hasPreviews) return;
  const preview = { reply, mode, latest, drafts: writer.drafts(), exclusive: writer.exclusive };
  const listeners: PreviewListeners = {
    onLost: (conflict) => signals.end({ type: "lost", conflict }),
    onCancelled: () => signals.end({ type: "stopped", reason: "stopped" }),
  };
  yield* showPreviews(services, preview, listeners, scope);
});

/** Runs the agent, and signals its outcome from inside its scope, so that a slow finalizer delays no answer. */
const agentFiber = (services: AgentServices, run: AgentRun, latest: LatestOutput): Effect.Effect<unknown> => {
  const { end } = run.signals;
  let answerId: string | undefined;
  const setAnswerId = (id: string): void => {
    answerId = id.slice(0, MAX_ANSWER_ID_LENGTH);
  };
  const onLost = (conflict: Conflict): Effect.Effect<never> => {
    end({ type: "lost", conflict });
    return Effect.interrupt;
  };
  const hooks = { latest, onLost, setAnswerId };
  const dialogue = Effect.matchCause(runDialogue(services, run, hooks), {
    onSuccess: (payload) => end({ type: "answered", payload, answerId }),
    onFailure: (cause) => end(outcomeOfFailure(cause)),
  });
  return inFiberScope(() => dialogue);
};

const awaitOutcome = (services: AgentServices, run: AgentRun, latest: LatestOutput): Effect.Effect<AgentOutcome> =>
  Effect.flatMap(run.signals.next, (outcome) => {
    // A preview in flight must finish before its fiber is interrupted, or its draft would be left behind unrecorded.
    if (outcome) return Effect.as(run.writer.seal, outcome);
    return Effect.scopedWith((scope) =>
      Effect.zipRight(showActivity(services, run, latest, scope), awaitOutcome(services, run, latest)),
    );
  });

/** After this returns, the agent and preview fibers can no longer write or send. */
export const runAgent = (services: AgentServices, run: AgentRun): Effect.Effect<AgentOutcome> =>
  uninterruptibleMask((restore) => {
    const { deadlines, settings } = services.account;
    const { signals, waits } = run;
    // The turn may have been stopped while its context was being fetched.
    const early = signals.outcome();
    if (early) return Effect.succeed(early);
    const latest = makeLatestOutput();
    return Effect.flatMap(Effect.forkDaemon(agentFiber(services, run, latest)), (fiber) => {
      waits.startTimeout(settings.turnTimeout, () => {
        const message = `The turn took longer than ${settings.turnTimeout / 1000} s`;
        signals.end({ type: "failed", error: new AgentError({ message }) });
      });
      const cancelSlow = deadlines.after(QUICK_ANSWER_MS, signals.wake);
      return afterExit(restore(awaitOutcome(services, run, latest)), () => {
        waits.close();
        cancelSlow();
        // The agent is not waited for, because it may ignore interruption.
        if (fiber.unsafePoll() === null) fiber.unsafeInterruptAsFork(FiberId.none);
      });
    });
  });
