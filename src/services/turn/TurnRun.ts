// The kernel's entries for callers that own their transport: `turn.run`, `turn.runPrepared` and `turn.buildContext`.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import { assistantEntries, type TranscriptEntry, userEntry } from "../../domain/turn/Transcript.js";
import type { ChannelTurnAdmission, ReplyPlanFacts } from "../../domain/turn/TurnFacts.js";
import type { AgentService, Turn } from "../ports/Agent.js";
import { Sessions } from "../ports/store/Sessions.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { makeTracing } from "../runtime/Tracing.js";
import { makeAnswerReader } from "./AgentEvents.js";
import {
  type ChannelDeliveryResult,
  type ChannelTurnDeliveryAdapter,
  type DeliveryFailed,
  deliverReply,
} from "./Delivery.js";
import {
  type AdmissionSteps,
  admit,
  type Execution,
  execute,
  isAdmitted,
  makeStages,
  type Resolution,
  type StageEvent,
  type TurnLabel,
  withFinalizeStage,
} from "./Kernel.js";
import { buildContext, type TurnFacts } from "./TurnContext.js";

export interface ChannelTurnResolved<E, R> extends Resolution, Omit<TurnFacts, "channel" | "accountId" | "messageId"> {
  readonly reply: ReplyPlanFacts;
  readonly agent: AgentService;
  readonly delivery: ChannelTurnDeliveryAdapter<E, R>;
}

export interface ChannelTurnResult<A> {
  readonly admission: ChannelTurnAdmission;
  /** Given if the turn was dispatched. */
  readonly dispatchResult?: A;
}

type Deliveries = ReadonlyArray<ChannelDeliveryResult>;
type TurnError<E> = E | AgentError | DeliveryFailed | StoreError;

export interface ChannelTurnAdapter<Raw, E, R> extends AdmissionSteps<Raw, ChannelTurnResolved<E, R>, E, R> {
  readonly onFinalize?: (exit: Exit.Exit<ChannelTurnResult<Deliveries>, TurnError<E>>) => Effect.Effect<void, never, R>;
}

interface TurnSource {
  readonly channel: string;
  readonly accountId: string;
  readonly log?: (event: StageEvent) => void;
}

/** The message and the answer are separate rows here, so this keeps twenty turns. */
const KEPT_ROWS = 40;

const appendToTranscript = Effect.fnUntraced(function* (
  sessionKey: string,
  entries: (now: number) => ReadonlyArray<TranscriptEntry>,
): Effect.fn.Return<void, StoreError, Sessions | Values> {
  const now = yield* Clock.currentTimeMillis;
  if (entries(now).length === 0) return;
  const change = (yield* Sessions).append(sessionKey, entries(now), KEPT_ROWS, now);
  yield* Effect.catchTag((yield* Values).commit([change]), "Conflict", Effect.die);
});

const recordInbound = (turn: Turn): Effect.Effect<void, StoreError, Sessions | Values> =>
  appendToTranscript(turn.sessionKey, (now) => [userEntry(turn, now)]);

const answer = Effect.fnUntraced(function* <E, R>(
  resolved: ChannelTurnResolved<E, R>,
  turn: Turn,
): Effect.fn.Return<Deliveries, TurnError<E>, R | Sessions | Values> {
  const context = yield* Effect.context<R>();
  const results: Array<ChannelDeliveryResult> = [];
  const texts: Array<string> = [];
  const deliver = (payload: ReplyPayload, kind: "block" | "final"): Effect.Effect<void, E | DeliveryFailed> =>
    turn.observeOnly
      ? Effect.void
      : deliverReply(turn, resolved.reply, resolved.delivery, payload, { kind, index: results.length }).pipe(
          Effect.provide(context),
          Effect.map((result) => {
            results.push(result);
            texts.push(payload.text ?? "");
          }),
        );
  const { read } = makeAnswerReader<E | DeliveryFailed | AgentError>(turn, {
    byBlock: false,
    onText: () => {},
    onProgress: () => {},
    send: (payload) => deliver(payload, "block"),
    onRequest: (event) =>
      event.type === "approval"
        ? deliver({ text: event.text }, "block")
        : new AgentError({ message: `A ${event.type} event needs a turn that a gateway runs` }),
  });
  const final = yield* read(() => resolved.agent.run(turn));
  if (final) yield* deliver(final, "final");
  yield* appendToTranscript(turn.sessionKey, (now) => assistantEntries(texts, now));
  return results;
});

/** The whole pipeline, for one raw event. */
const run = Effect.fnUntraced(function* <Raw, E = never, R = never>(
  entry: TurnSource & { readonly raw: Raw; readonly adapter: ChannelTurnAdapter<Raw, E, R> },
): Effect.fn.Return<ChannelTurnResult<Deliveries>, TurnError<E>, R | Sessions | Values> {
  const { channel, accountId, adapter } = entry;
  const sessions = yield* Sessions;
  let label: TurnLabel = { channel, accountId };
  let admission: ChannelTurnAdmission | undefined;
  const stages = makeStages(() => label, yield* makeTracing, entry.log);
  const ingest: typeof adapter.ingest = (raw) => {
    const input = adapter.ingest(raw);
    label = { ...label, messageId: input?.id };
    return input;
  };

  const pipeline = Effect.gen(function* () {
    const verdict = yield* admit(stages, { ...adapter, ingest }, entry.raw);
    const { resolved } = verdict;
    admission = verdict.admission;
    if (resolved === undefined || !isAdmitted(admission)) return { admission };
    const sessionKey = resolved.route.routeSessionKey;
    const facts = {
      ...resolved,
      channel,
      accountId,
      messageId: label.messageId ?? "",
      observeOnly: admission.kind === "observeOnly",
    };
    label = { ...label, sessionKey };
    const execution: Execution<Deliveries, TurnError<E>, R | Sessions | Values> = {
      admission,
      // The transcript is read now, before this message is added to it.
      assemble: Effect.map(sessions.transcript(sessionKey), (past) =>
        buildContext({ transcript: Effect.succeed(past), ...facts }),
      ),
      record: recordInbound,
      dispatch: (turn) => answer(resolved, turn),
    };
    return { admission, dispatchResult: yield* execute(stages, execution) };
  });
  return yield* withFinalizeStage(
    stages,
    pipeline,
    () => admission,
    (exit) => adapter.onFinalize?.(exit) ?? Effect.void,
  );
});

export interface PreparedTurn<A, E, R> extends TurnSource {
  readonly ctxPayload: Turn;
  /** Left out, the message is added to its session's transcript. */
  readonly recordInboundSession?: (turn: Turn) => Effect.Effect<void, E, R>;
  readonly onPreDispatchFailure?: (error: E | StoreError) => Effect.Effect<void, never, R>;
  readonly runDispatch: (turn: Turn) => Effect.Effect<A, E, R>;
  readonly onFinalize?: (exit: Exit.Exit<ChannelTurnResult<A>, E | StoreError>) => Effect.Effect<void, never, R>;
}

/** Record, dispatch and finalize, for a caller that has admitted the turn itself and owns its delivery. */
const runPrepared = <A, E = never, R = never>(
  prepared: PreparedTurn<A, E, R>,
): Effect.Effect<ChannelTurnResult<A>, E | StoreError, R | Sessions | Values> =>
  Effect.flatMap(makeTracing, (tracing) => {
    const { channel, accountId, ctxPayload: turn } = prepared;
    const stages = makeStages(
      () => ({ channel, accountId, messageId: turn.messageId, sessionKey: turn.sessionKey }),
      tracing,
      prepared.log,
    );
    const admission = { kind: turn.observeOnly ? "observeOnly" : "dispatch" } as const;
    const pipeline = execute<A, E | StoreError, R | Sessions | Values>(stages, {
      admission,
      assemble: Effect.succeed(turn),
      record: () =>
        Effect.tapError<void, E | StoreError, R | Sessions | Values, void, never, R>(
          (prepared.recordInboundSession ?? recordInbound)(turn),
          (error) => prepared.onPreDispatchFailure?.(error) ?? Effect.void,
        ),
      dispatch: prepared.runDispatch,
    });
    const result = Effect.map(pipeline, (dispatchResult): ChannelTurnResult<A> => ({ admission, dispatchResult }));
    return withFinalizeStage(
      stages,
      result,
      () => admission,
      (exit) => prepared.onFinalize?.(exit) ?? Effect.void,
    );
  });

export const turn: {
  readonly run: typeof run;
  readonly runPrepared: typeof runPrepared;
  readonly buildContext: typeof buildContext;
} = { run, runPrepared, buildContext };
