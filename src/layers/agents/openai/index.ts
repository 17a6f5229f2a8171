// The agent for any server that streams chat completions. It calls tools until the model answers.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import { AgentError, type FinalEvent } from "../../../domain/turn/AgentEvent.js";
import type { AgentService, Turn } from "../../../services/ports/Agent.js";
import type { AgentHost } from "../../../services/ports/AgentHost.js";
import type { HttpService } from "../../../services/ports/transport/Http.js";
import { monotonicMillis } from "../../../services/runtime/MonotonicTime.js";
import type { AgentPlace, OpenAiConfig } from "../AgentConfig.js";
import { checkEnding, endingOf } from "../ending.js";
import { agentError, type Endpoint, errorOfRefusal, hostedAgent, post, Refused, shownCode } from "../endpoint.js";
import { type Extent, gatherConversation, wholeOf } from "../prompt.js";
import { mentionsClosingTag } from "../reasoning.js";
import { makeToolboxes, type PlannedCall } from "../tools/Toolbox.js";
import { type Completion, readCompletion } from "./completion.js";
import { makeProfileStore } from "./profile.js";
import { type Prompt, remedyFor, requestOf, type ToolRound } from "./request.js";

const MAX_ROUNDS = 25;
const ACCEPT = { accept: "text/event-stream" };
/** After this, another turn tries again, in case the server asked for too long. */
const MAX_SHARED_PAUSE_MS = 60_000;

/** It is stored before its calls are made. A rerun makes the same calls, because the model is not asked again. */
interface PlannedRound extends Omit<ToolRound, "results"> {
  readonly toolCalls: ReadonlyArray<PlannedCall>;
}

const endpointOf = (config: OpenAiConfig): Endpoint => {
  const url = new URL(config.baseUrl);
  url.pathname = url.pathname.replace(/(?:\/chat\/completions)?\/?$/, "/chat/completions");
  return {
    url: url.href,
    secret: config.apiKey,
    secretKey: "apiKey",
    headers: config.headers,
    hints: {
      400: "check that the model takes the agent's options, and tools if it has any",
      404: "check the agent's model, and its baseUrl, which usually ends in /v1",
    },
  };
};

export const openAiAgent = (config: OpenAiConfig, place: AgentPlace, http: HttpService): AgentService => {
  const endpoint = endpointOf(config);
  const profiles = makeProfileStore(config);
  const toolboxFor = makeToolboxes(config, place, http);
  /** A Retry-After is about the key, so it holds for every turn. In monotonic time, since the clock may be set back. */
  let notBefore = 0;

  /** Asks the model, with less each time that the server refuses what it was given. */
  const complete = Effect.fnUntraced(function* (
    { values, output }: AgentHost,
    prompt: Prompt,
    first: Extent,
  ): Effect.fn.Return<readonly [Completion, Extent], AgentError> {
    const wait = notBefore - monotonicMillis(yield* Effect.clock);
    if (wait > 0) return yield* agentError(`${new URL(endpoint.url).host} asked for a pause`, { retryAfterMs: wait });
    let [profile, extent] = [yield* profiles.read(values), first];
    const { tokenLimitName, foldsSystem } = profile;
    while (true) {
      const { reasoning } = profile;
      const result = yield* post(http, endpoint, requestOf(config, profile, prompt, extent), ACCEPT).pipe(
        Effect.flatMap((response) => readCompletion(response, output, reasoning)),
        Effect.scoped,
        Effect.either,
      );
      if (Either.isRight(result)) {
        // A guess about the server is kept only once it has worked.
        if (profile.tokenLimitName !== tokenLimitName || profile.foldsSystem !== foldsSystem)
          yield* profiles.learn(values, profile);
        return [result.right, extent];
      }
      const refused = result.left;
      if (!(refused instanceof Refused)) return yield* refused;
      const error = errorOfRefusal(refused, endpoint);
      const remedy = refused.afterText ? undefined : remedyFor(refused, config, profile, prompt, extent);
      if (remedy === undefined) {
        const { retryAfterMs = 0 } = error.outage ?? {};
        const pauseEnds = monotonicMillis(yield* Effect.clock) + Math.min(retryAfterMs, MAX_SHARED_PAUSE_MS);
        notBefore = Math.max(notBefore, pauseEnds);
        return yield* error;
      }
      if (remedy.type === "giveUp") return yield* agentError(error.message);
      if (remedy.type === "tooLong")
        return yield* new AgentError({ message: "The message does not fit in the model's context", notice: "tooLong" });
      if (remedy.type === "learn") profile = { ...profile, ...remedy.lesson };
      else {
        extent = remedy.extent;
        if (remedy.warning)
          yield* Effect.logWarning(`The model's server refused a request (${refused.status}), so ${remedy.warning}`);
      }
    }
  });

  const learnFrom = (
    { values }: AgentHost,
    { turn, transcript, files }: Prompt["conversation"],
    { marking, text, finishReason }: Completion,
  ): Effect.Effect<void> => {
    const reasoning = marking ?? (text !== "" && endingOf(finishReason) === "whole" ? "marked" : undefined);
    // A person can get a model to repeat a tag, which must not change how it is read for everyone.
    const wasPrompted = (): boolean =>
      [turn, ...transcript, ...files].some((said) => mentionsClosingTag(said.text ?? ""));
    return reasoning === undefined || (reasoning === "unopened" && wasPrompted())
      ? Effect.void
      : profiles.learn(values, { reasoning });
  };

  const finalOf = ({ settings }: AgentHost, completion: Completion): Either.Either<FinalEvent, AgentError> => {
    const { text, wasStreamed, finishReason, marking, toolCalls } = completion;
    const ending = endingOf(finishReason);
    // Text that was cut off before the model showed how it marks reasoning may be nothing but reasoning.
    const isUsable = ending === "whole" || (marking !== undefined && toolCalls.length === 0);
    return Either.map(
      checkEnding(settings, ending, isUsable ? text : "", shownCode(finishReason, endpoint)),
      (addition) => ({
        type: "final",
        model: completion.model || config.model,
        text: wasStreamed && addition === "" ? undefined : text + addition,
      }),
    );
  };

  return hostedAgent(
    Effect.fnUntraced(function* (turn: Turn, host: AgentHost): Effect.fn.Return<FinalEvent, AgentError, Scope.Scope> {
      const conversation = yield* gatherConversation(turn, host.media, config.images);
      const toolbox = yield* toolboxFor(turn, host);
      const rounds: Array<ToolRound> = [];
      let extent = wholeOf(conversation);
      while (rounds.length < MAX_ROUNDS) {
        const name = `tool calls ${rounds.length + 1}`;
        let planned = host.checkpoint(name) as PlannedRound | undefined;
        if (planned === undefined) {
          const [completion, fitted] = yield* complete(host, { conversation, rounds, ...toolbox.offer }, extent);
          const { text, wasStreamed, toolCalls, reasoning, finishReason } = completion;
          extent = fitted;
          yield* learnFrom(host, conversation, completion);
          if (toolCalls.length === 0 || endingOf(finishReason) !== "whole") return yield* finalOf(host, completion);
          // Ahead of a tool call, text with no sign of where reasoning ends is not known to be meant for people.
          const leadIn =
            completion.marking === undefined && (yield* profiles.read(host.values)).reasoning === "unopened"
              ? ""
              : text;
          yield* host.output.endMessage(wasStreamed ? undefined : leadIn);
          planned = { text: leadIn, reasoning, toolCalls: toolCalls.map(toolbox.plan) };
          yield* host.saveCheckpoint(name, planned);
        }
        rounds.push({ ...planned, results: yield* Effect.forEach(planned.toolCalls, toolbox.call) });
        if (toolbox.hasHandedOff()) return { type: "final" };
      }
      return yield* agentError(`The model called tools ${MAX_ROUNDS} times without answering`);
    }),
  );
};
