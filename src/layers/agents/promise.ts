import { setImmediate } from "node:timers/promises";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { AgentError, type AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { Answer, Question } from "../../domain/turn/Question.js";
import type { TranscriptEntry } from "../../domain/turn/Transcript.js";
import type { AgentService, OpenedMedia, StepOptions, Turn, TurnMedia } from "../../services/ports/Agent.js";
import type { AgentHost } from "../../services/ports/AgentHost.js";
import {
  type AiSdkPart,
  type AiSdkResult,
  isAiSdkPart,
  type ModelMessage,
  makeAiSdkTranslator,
  modelMessagesOf,
  outageOf,
  partsOfResult,
} from "./aiSdk.js";

export interface PromiseMedia extends Omit<TurnMedia, "content" | "open"> {
  /** Downloads the file. After that, `kind` and `mimeType` are what its bytes show. */
  readonly content: () => Promise<Uint8Array>;
  /** The same without holding the file in memory. */
  readonly open?: () => Promise<OpenedMedia>;
}

const promiseMedia = (file: TurnMedia, run: <A>(effect: Effect.Effect<A, AgentError>) => Promise<A>): PromiseMedia => {
  const { name, size, source, content, open } = file;
  return {
    get kind() {
      return file.kind;
    },
    get mimeType() {
      return file.mimeType;
    },
    name,
    size,
    source,
    content: () => run(content),
    open: open && (() => run(open)),
  };
};

export interface PromiseTurn extends Omit<Turn, "transcript" | "media" | "step" | "ask"> {
  readonly transcript: () => Promise<ReadonlyArray<TranscriptEntry>>;
  readonly media: ReadonlyArray<PromiseMedia>;
  /**
   * Runs `work` at most once, however often the turn is run. Its result must be JSON, and is replayed. If a crash left
   * its outcome unknown, this rejects with an `AgentError` that has `outcomeUnknown` set.
   */
  readonly step: <A>(name: string, work: () => A | Promise<A>, options?: StepOptions) => Promise<A>;
  /** Asks a person, and waits for the answer or the time-out. A string asks for free text. */
  readonly ask: (question: Question | string) => Promise<Answer>;
  /** The transcript and this message, with their files, as the AI SDK's `messages`. */
  readonly modelMessages: (options?: { readonly images?: boolean }) => Promise<Array<ModelMessage>>;
  /** Aborted once the turn is over: answered, stopped or out of time. */
  readonly signal: AbortSignal;
}

/** A string is the next piece of the answer. */
type Said = string | AgentEvent | undefined;
type Answered = AsyncIterable<Said | AiSdkPart> | AiSdkResult | Said;

/**
 * An async generator streams its answer. Any other function gives it whole, or gives nothing for silence. Either may
 * give an AI SDK result, or its `fullStream`.
 */
export type AgentFunction = (turn: PromiseTurn) => Answered | Promise<Answered>;

async function* piecesOf(answer: unknown): AsyncGenerator<unknown, void> {
  const parts = partsOfResult(answer);
  if (parts) yield* parts;
  else if (!Predicate.hasProperty(answer, Symbol.asyncIterator)) yield answer;
  else {
    const returned: unknown = yield* answer as AsyncIterable<unknown>;
    if (returned !== undefined) yield* piecesOf(returned);
  }
}

async function* eventsOf(
  start: () => unknown,
  makeTranslator: () => ReturnType<typeof makeAiSdkTranslator>,
): AsyncGenerator<AgentEvent, void> {
  let translate: ReturnType<typeof makeTranslator> | undefined;
  for await (const piece of piecesOf(await start())) {
    if (typeof piece === "string") yield { type: "text", text: piece };
    else if (isAiSdkPart(piece)) {
      translate ??= makeTranslator();
      yield* await translate(piece);
    } else if (piece !== undefined && piece !== null) yield piece as AgentEvent;
  }
}

const failure = (cause: unknown): AgentError =>
  cause instanceof AgentError
    ? cause
    : new AgentError({ message: `The agent threw: ${cause}`, outage: outageOf(cause) });

const start = Effect.fnUntraced(function* (
  agent: AgentFunction,
  turn: Turn,
  host: AgentHost | undefined,
): Effect.fn.Return<Stream.Stream<AgentEvent, AgentError>, never, Scope.Scope> {
  const runtime = yield* Effect.runtime<never>();
  const controller = new AbortController();
  const { signal } = controller;
  /** It rejects with the error itself, so that the agent can read its fields. */
  const run = async <A>(
    effect: Effect.Effect<A, AgentError>,
    options?: { readonly signal: AbortSignal },
  ): Promise<A> => {
    const exit = await Runtime.runPromiseExit(runtime, effect, options);
    if (Exit.isSuccess(exit)) return exit.value;
    throw Cause.squash(exit.cause);
  };

  // A tool may ask while the text that led up to it is still in its stream, so a question waits until that is read.
  const isReading = Effect.unsafeMakeLatch(true);
  let eventsRead = 0;
  const caughtUp = Effect.gen(function* () {
    for (let seen = -1; seen !== eventsRead; yield* Effect.promise(() => setImmediate())) {
      yield* isReading.await;
      seen = eventsRead;
    }
  });

  const promiseTurn: PromiseTurn = {
    ...turn,
    signal,
    transcript: () => run(turn.transcript),
    media: turn.media.map((file) => promiseMedia(file, run)),
    step: (name, work, options) =>
      run(turn.step(name, Effect.tryPromise({ try: async () => work(), catch: failure }), options), { signal }),
    ask: (question) => run(Effect.zipRight(caughtUp, turn.ask(question)), { signal }),
    modelMessages: ({ images = true } = {}) => run(modelMessagesOf(turn, host, images)),
  };
  const events = eventsOf(
    () => agent(promiseTurn),
    () =>
      makeAiSdkTranslator(turn, host, (name, value) =>
        run(host?.saveCheckpoint(name, JSON.parse(JSON.stringify(value))) ?? Effect.void),
      ),
  );
  // A generator that is stuck in an await never answers `return`, so that is not waited for.
  yield* Effect.addFinalizer(() =>
    Effect.sync(() => {
      controller.abort();
      events.return().catch(() => {});
    }),
  );
  const next = Effect.tryPromise({
    try: () => {
      isReading.unsafeOpen();
      return events.next();
    },
    catch: (cause) => Option.some(failure(cause)),
  });
  return Stream.repeatEffectOption(
    Effect.flatMap(next, (result) => {
      isReading.unsafeClose();
      eventsRead++;
      return result.done ? Effect.fail(Option.none()) : Effect.succeed(result.value);
    }),
  );
});

export const agentFromFunction = (agent: AgentFunction): AgentService => ({
  run: (turn, host) => Stream.unwrapScoped(start(agent, turn, host)),
});
