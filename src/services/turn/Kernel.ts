// The one pipeline, in two halves. The gateway stores each event between them; `turn.run` goes straight through.
import * as Effect from "effect/Effect";
import type * as Exit from "effect/Exit";
import { authorize } from "../../domain/access/Access.js";
import type {
  AccessFacts,
  ChannelEventClass,
  ChannelTurnAdmission,
  NormalizedTurnInput,
  SenderFacts,
} from "../../domain/turn/TurnFacts.js";
import type { Turn } from "../ports/Agent.js";
import type { Stages } from "./Stages.js";

export interface Resolution {
  readonly sender: SenderFacts;
  readonly access?: AccessFacts;
  /** Left out, it is `dispatch`, if the sender is authorised. */
  readonly admission?: ChannelTurnAdmission;
}

export interface Gates<Raw, Resolved extends Resolution, E, R = never> {
  readonly ingest: (raw: Raw) => NormalizedTurnInput | null;
  readonly classify?: (input: NormalizedTurnInput) => ChannelEventClass;
  readonly preflight?: (
    input: NormalizedTurnInput,
    eventClass: ChannelEventClass,
  ) => Effect.Effect<ChannelTurnAdmission | undefined, E, R>;
  readonly resolveTurn: (input: NormalizedTurnInput, eventClass: ChannelEventClass) => Effect.Effect<Resolved, E, R>;
}

export interface Verdict<Resolved> {
  readonly admission: ChannelTurnAdmission;
  /** Given if the event got as far as that stage. */
  readonly resolved?: Resolved;
}

const UNREADABLE: ChannelTurnAdmission = { kind: "drop", reason: "unreadable" };
const DISPATCH: ChannelTurnAdmission = { kind: "dispatch" };
const A_MESSAGE: ChannelEventClass = { kind: "message", canStartAgentTurn: true };

export const isAdmitted = ({ kind }: ChannelTurnAdmission): boolean => kind === "dispatch" || kind === "observeOnly";

const handledIfInert = (eventClass: ChannelEventClass): ChannelTurnAdmission | undefined =>
  eventClass.canStartAgentTurn ? undefined : { kind: "handled", reason: `${eventClass.kind}_starts_no_turn` };

/** Ingest, classify, preflight, resolve and authorize. */
export const admit = Effect.fnUntraced(function* <Raw, Resolved extends Resolution, E, R>(
  stages: Stages,
  gates: Gates<Raw, Resolved, E, R>,
  raw: Raw,
): Effect.fn.Return<Verdict<Resolved>, E, R> {
  const input = yield* stages.run(
    "ingest",
    Effect.sync(() => gates.ingest(raw)),
    (read) => (read ? undefined : UNREADABLE),
  );
  if (!input) return { admission: UNREADABLE };

  const eventClass = yield* stages.run(
    "classify",
    Effect.sync(() => gates.classify?.(input) ?? A_MESSAGE),
    handledIfInert,
  );
  const handled = handledIfInert(eventClass);
  if (handled) return { admission: handled };

  const early = yield* stages.run(
    "preflight",
    gates.preflight?.(input, eventClass) ?? Effect.succeed(undefined),
    (given) => given,
  );
  if (early && !isAdmitted(early)) return { admission: early };

  const resolved = yield* stages.run("resolve", gates.resolveTurn(input, eventClass), (given) => given.admission);
  const wanted = resolved.admission ?? early ?? DISPATCH;
  if (!isAdmitted(wanted)) return { admission: wanted, resolved };

  const authorized = Effect.sync(() => authorize(resolved.sender, resolved.access ?? {}) ?? wanted);
  return { admission: yield* stages.run("authorize", authorized, (given) => given), resolved };
});

export interface Execution<A, E, R = never> {
  readonly admission: ChannelTurnAdmission;
  readonly assemble: Effect.Effect<Turn, E, R>;
  readonly record: (turn: Turn) => Effect.Effect<void, E, R>;
  readonly dispatch: (turn: Turn) => Effect.Effect<A, E, R>;
}

/** Assemble, record and dispatch. */
export const execute = <A, E, R>(stages: Stages, execution: Execution<A, E, R>): Effect.Effect<A, E, R> =>
  stages.run("assemble", execution.assemble).pipe(
    Effect.tap((turn) => stages.run("record", execution.record(turn))),
    Effect.flatMap((turn) => stages.run("dispatch", execution.dispatch(turn), () => execution.admission)),
  );

/** The last stage runs on every outcome: a result, a failure, a defect or an interruption. */
export const finalizing = <A, E, R, R2>(
  stages: Stages,
  pipeline: Effect.Effect<A, E, R>,
  admission: () => ChannelTurnAdmission | undefined,
  onFinalize: (exit: Exit.Exit<A, E>) => Effect.Effect<void, never, R2>,
): Effect.Effect<A, E, R | R2> =>
  Effect.onExit(pipeline, (exit) => stages.run("finalize", onFinalize(exit), admission));
