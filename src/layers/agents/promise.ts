import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Runtime from "effect/Runtime";
import * as Stream from "effect/Stream";
import { AgentError, type AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { Answer, Question } from "../../domain/turn/Question.js";
import type { TranscriptEntry } from "../../domain/turn/Transcript.js";
import type { AgentService, OpenedMedia, StepOptions, Turn, TurnMedia } from "../../services/ports/Agent.js";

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
  /**
   * Runs `work` at most once, however often the turn is run. Its result must be JSON, and is replayed. If a crash left
   * its outcome unknown, this rejects with an `AgentError` that has `outcomeUnknown` set.
   */
  readonly step: <A>(name: string, work: () => A | Promise<A>, options?: StepOptions) => Promise<A>;
  /** Asks a person, and waits for the answer or the time-out. A string asks for free text. */
  readonly ask: (question: Question | string) => Promise<Answer>;
  readonly transcript: () => Promise<ReadonlyArray<TranscriptEntry>>;
  readonly media: ReadonlyArray<PromiseMedia>;
  /** Aborted once the turn is over: answered, stopped or out of time. */
  readonly signal: AbortSignal;
}

/** A string is the next piece of the answer. */
type Said = string | AgentEvent | undefined;

/** An async generator streams its answer. Any other function gives it whole, or gives nothing for silence. */
export type AgentFunction = (turn: PromiseTurn) => AsyncIterable<Said> | Promise<Said> | Said;

async function* piecesOf(agent: AgentFunction, turn: PromiseTurn): AsyncGenerator<Said, Said> {
  const answer = await agent(turn);
  return typeof answer === "object" && answer !== null && Symbol.asyncIterator in answer ? yield* answer : answer;
}

const failure = (cause: unknown): AgentError =>
  cause instanceof AgentError ? cause : new AgentError({ message: `The agent threw: ${cause}` });

export const agentFromFunction = (agent: AgentFunction): AgentService => ({
  run: (turn) =>
    Stream.unwrapScoped(
      Effect.gen(function* () {
        const run = Runtime.runPromise(yield* Effect.runtime<never>());
        const controller = new AbortController();
        const pieces = piecesOf(agent, {
          ...turn,
          signal: controller.signal,
          step: (name, work, options) =>
            run(turn.step(name, Effect.tryPromise({ try: async () => work(), catch: failure }), options)),
          ask: (question) => run(turn.ask(question)),
          transcript: () => run(turn.transcript),
          media: turn.media.map((file) => promiseMedia(file, run)),
        });
        // A generator that is stuck in an await never answers `return`, so that is not waited for.
        yield* Effect.addFinalizer(() =>
          Effect.sync(() => {
            controller.abort();
            pieces.return(undefined).catch(() => {});
          }),
        );
        const next = Effect.tryPromise({ try: () => pieces.next(), catch: failure });
        return Stream.paginateEffect(undefined, () =>
          Effect.map(next, ({ value, done }) => [value, done ? Option.none() : Option.some(undefined)] as const),
        ).pipe(
          Stream.filter((said) => said !== undefined && said !== null),
          Stream.map((said): AgentEvent => (typeof said === "string" ? { type: "text", text: said } : said)),
        );
      }),
    ),
});
