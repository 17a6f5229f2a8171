// Runs an agent for one turn, with its previews, until it answers, fails, runs out of time or is stopped.

import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import * as Queue from "effect/Queue";
import * as Scope from "effect/Scope";
import type { InvalidMessage, ReplyPayload } from "../../domain/intent/SendRequest.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import { type LatestOutput, makeLatestOutput } from "../live/LatestOutput.js";
import { type PreviewServices, QUICK_ANSWER_MS, showPreviews, showTyping } from "../live/Preview.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { type Dialogue, type DialogueServices, runDialogue, unsendable } from "./agent/Dialogue.js";
import { CurrentTurnWaits, type TurnWaits } from "./Waiting.js";

export type AgentOutcome =
  | { readonly type: "answered"; readonly payload: ReplyPayload | undefined; readonly answerId?: string }
  | { readonly type: "stopped"; readonly reason: string }
  /** The message was withdrawn, so the turn leaves no trace in the transcript. */
  | { readonly type: "dropped"; readonly reason: string }
  | { readonly type: "failed"; readonly error: AgentError }
  /** The agent threw. The turn is tried again. */
  | { readonly type: "crashed"; readonly reason: string }
  /** The record was changed elsewhere, so this run may write no more. */
  | { readonly type: "lost"; readonly conflict: Conflict };

/** What a running turn waits for. The first outcome offered ends it, whatever the agent is doing. */
export type TurnSignals = Queue.Queue<AgentOutcome | "slow">;

/** There is room for "slow" and for the first outcome. Later ones are dropped. */
export const makeTurnSignals: Effect.Effect<TurnSignals> = Queue.dropping(2);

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
): Effect.fn.Return<void, never, Scope.Scope> {
  // Nobody is waiting for a triggered turn, and if it stays silent it must leave no trace.
  if (turn.observeOnly || turn.trigger) return;
  const reply = writer.reply();
  const { live: mode } = services.account.settings;
  yield* showTyping(services.account, reply, () => waits.reason() !== undefined);
  // Another bot would take a draft's first words for the answer.
  if (mode === "off" || mode === "block" || turn.sender.isBot) return;
  const preview = { reply, mode, latest, drafts: writer.drafts(), exclusive: writer.exclusive };
  yield* showPreviews(services, preview, (conflict) => Queue.unsafeOffer(signals, { type: "lost", conflict }));
});

/** After this returns, the agent and preview fibers can no longer write or send. */
export const runAgent = (services: AgentServices, run: AgentRun): Effect.Effect<AgentOutcome> =>
  Effect.scopedWith((scope) => runInScope(services, run, scope));

const runInScope = Effect.fnUntraced(function* (
  services: AgentServices,
  run: AgentRun,
  scope: Scope.Scope,
): Effect.fn.Return<AgentOutcome> {
  const { deadlines, settings } = services.account;
  // The turn may have been stopped while its context was being fetched.
  const [early] = yield* Queue.takeAll(run.signals);
  if (early !== undefined && early !== "slow") return early;
  const latest = makeLatestOutput();
  const signal = (value: AgentOutcome | "slow"): void => void Queue.unsafeOffer(run.signals, value);
  const timedOut = (): void => {
    const message = `The turn took longer than ${settings.turnTimeout / 1000} s`;
    signal({ type: "failed", error: new AgentError({ message }) });
  };

  let answerId: string | undefined;
  const setAnswerId = (id: string): void => {
    answerId = id.slice(0, MAX_ANSWER_ID_LENGTH);
  };
  const onLost = (conflict: Conflict): Effect.Effect<never> => {
    signal({ type: "lost", conflict });
    return Effect.interrupt;
  };

  // The outcome is signalled from inside the agent's scope, so a slow finalizer of the agent's delays no answer.
  const agent = Effect.matchCause(runDialogue(services, run, { latest, onLost, setAnswerId }), {
    onSuccess: (payload) => signal({ type: "answered", payload, answerId }),
    onFailure: (cause) => signal(outcomeOfFailure(cause)),
  }).pipe(Effect.scoped, Effect.provideService(CurrentTurnWaits, run.waits), Effect.interruptible);

  yield* Effect.flatMap(Effect.forkDaemon(agent), (fiber) => {
    run.waits.startTimeout(settings.turnTimeout, timedOut);
    const cancelSlow = deadlines.after(QUICK_ANSWER_MS, () => signal("slow"));
    const stop = Effect.sync(() => {
      run.waits.close();
      cancelSlow();
      // The agent is not waited for, because it may ignore interruption.
      if (fiber.unsafePoll() === null) fiber.unsafeInterruptAsFork(FiberId.none);
    });
    return Scope.addFinalizer(scope, stop);
  }).pipe(Effect.uninterruptible);

  let outcome = yield* run.signals;
  while (outcome === "slow") {
    yield* Scope.extend(showActivity(services, run, latest), scope);
    outcome = yield* run.signals;
  }
  // A preview in flight must finish before its fiber is interrupted, or its draft would be left behind unrecorded.
  yield* run.writer.seal;
  return outcome;
});
