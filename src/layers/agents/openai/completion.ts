// Reads one chat completion: its text as it streams, its tool calls, and how it ended.
import { randomBytes } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { MAX_JSON_BODY_BYTES, MAX_MESSAGE_LENGTH } from "../../../domain/Limits.js";
import type { AgentError } from "../../../domain/turn/AgentEvent.js";
import { MAX_STEPS } from "../../../domain/turn/Journal.js";
import type { AgentOutput } from "../../../services/ports/AgentHost.js";
import type { HttpStreamResponse } from "../../../services/ports/transport/Http.js";
import { agentError, Refused, readText } from "../endpoint.js";
import { type EventHandler, readEventStream } from "../eventStream.js";
import { afterUnopenedSpan, makeReasoningFilter } from "../reasoning.js";
import type { ModelProfile } from "./profile.js";

const STREAM = { maxEventLength: MAX_JSON_BODY_BYTES, ending: "a finish reason or [DONE]" };
/** For the text, the reasoning and the tool calls of one completion together. */
const MAX_LENGTH = 4 * MAX_MESSAGE_LENGTH;

const maybe = <A, I>(schema: Schema.Schema<A, I>): Schema.optional<Schema.NullOr<Schema.Schema<A, I>>> =>
  Schema.optional(Schema.NullOr(schema));

const ToolCallDelta = Schema.Struct({
  index: maybe(Schema.Number),
  id: maybe(Schema.String),
  function: maybe(Schema.Struct({ name: maybe(Schema.String), arguments: Schema.optional(Schema.Unknown) })),
  extra_content: Schema.optional(Schema.Unknown),
});

const Delta = Schema.Struct({
  /** Mistral sends a list of parts, some of which are reasoning. */
  content: maybe(
    Schema.Union(Schema.String, Schema.Array(Schema.Struct({ type: Schema.String, text: maybe(Schema.String) }))),
  ),
  refusal: maybe(Schema.String),
  reasoning_content: maybe(Schema.String),
  reasoning_details: maybe(Schema.Array(Schema.Unknown)),
  tool_calls: maybe(Schema.Array(ToolCallDelta)),
});

const Chunk = Schema.Struct({
  model: maybe(Schema.String),
  choices: maybe(
    Schema.Array(Schema.Struct({ delta: maybe(Delta), message: maybe(Delta), finish_reason: maybe(Schema.String) })),
  ),
  error: Schema.optional(Schema.Unknown),
  object: maybe(Schema.String),
});
type Chunk = typeof Chunk.Type;
const isChunk = Schema.is(Chunk);

export interface ToolCall {
  id: string;
  name: string;
  arguments: string;
  /** Gemini's thought signature, which it requires back. */
  extra?: unknown;
}

export interface Completion {
  /** Without its reasoning. */
  readonly text: string;
  /** Whether `text` is exactly what was given to the output. */
  readonly wasStreamed: boolean;
  readonly toolCalls: ReadonlyArray<ToolCall>;
  /** The reasoning fields, which some servers require back with the results of tool calls. */
  readonly reasoning: { readonly reasoning_content?: string; readonly reasoning_details?: ReadonlyArray<unknown> };
  readonly finishReason: string;
  readonly model: string | undefined;
  /** What the text showed of how the model marks reasoning. Left out, the text may be reasoning that never ended. */
  readonly marking: ModelProfile["reasoning"];
}

type Outcome = Effect.Effect<Completion | undefined, AgentError | Refused>;

/** Servers give an error inside a 200 the status that it would have had, or only a name. */
const refusalIn = (body: string, afterText: boolean): Refused => {
  const stated = /"(?:code|status)":\s*"?([45]\d\d)\b/.exec(body)?.[1];
  const isPassing = /overload|rate.?limit|unavailable|time.?out|server_error|api_error/i.test(body);
  return new Refused({ status: stated ? Number(stated) : isPassing ? 503 : 400, body, midStream: true, afterText });
};

const makeToolCalls = (): {
  readonly all: Array<ToolCall>;
  readonly add: (delta: typeof ToolCallDelta.Type) => number;
} => {
  const all: Array<ToolCall> = [];
  const byIndex = new Map<number, ToolCall>();
  return {
    all,
    add: ({ index, id, function: called, extra_content: extra }) => {
      // Gemini gives no index, and some servers give every call index 0, so a new id or name starts a call too.
      let call = typeof index === "number" ? byIndex.get(index) : all.at(-1);
      const isAnother = id ? id !== call?.id : Boolean(called?.name && call?.name && call.arguments.endsWith("}"));
      if (call === undefined || (isAnother && Boolean(called?.name))) {
        // Mistral takes only ids of nine letters and digits.
        call = { id: id || randomBytes(5).toString("hex").slice(1), name: "", arguments: "" };
        all.push(call);
        if (typeof index === "number") byIndex.set(index, call);
      }
      const given = called?.arguments ?? "";
      const piece = typeof given === "string" ? given : JSON.stringify(given);
      call.name ||= called?.name ?? "";
      call.arguments += piece;
      if (extra) call.extra = extra;
      return piece.length;
    },
  };
};

const makeHandler = (
  output: AgentOutput,
  marking: ModelProfile["reasoning"],
): EventHandler<Completion, AgentError | Refused> => {
  const filter = makeReasoningFilter(marking === "unopened");
  const calls = makeToolCalls();
  const details: Array<unknown> = [];
  let [raw, text, thoughts] = ["", "", ""];
  let length = 0;
  let model: string | undefined;
  const drain = Effect.as(output.drain, undefined);

  const addText = (piece: string): Outcome | undefined => {
    length += piece.length;
    if (length > MAX_LENGTH) return agentError(`The model's answer grew past ${MAX_LENGTH} characters`);
    if (marking === "unopened") raw += piece;
    const answer = filter.push(piece);
    text += answer;
    return answer !== "" && marking !== undefined && output.append(answer) ? drain : undefined;
  };

  const finish = (finishReason: string): Outcome => {
    const streamed = marking === undefined ? "" : text;
    text += filter.flush();
    // With no closing tag, a model that reasons unopened has either not reasoned or not finished.
    const neverClosed = marking === "unopened" && !filter.hasClosed();
    const rest = filter.hasClosed() ? undefined : afterUnopenedSpan(text);
    const whole = neverClosed ? makeReasoningFilter().push(raw) : (rest ?? text);
    const reasoning = {
      reasoning_content: thoughts || undefined,
      reasoning_details: details.length > 0 ? details : undefined,
    };
    const isPastReasoning = filter.hasClosed() || thoughts !== "";
    const shown =
      rest !== undefined
        ? "unopened"
        : isPastReasoning
          ? (marking ?? "marked")
          : marking === "marked"
            ? marking
            : undefined;
    return Effect.succeed({
      text: whole,
      wasStreamed: whole === streamed,
      toolCalls: calls.all,
      reasoning,
      finishReason,
      model,
      marking: shown,
    });
  };

  const handleRare = (chunk: unknown, data: string): Outcome | undefined => {
    if (!isChunk(chunk)) return agentError("The model's stream is not made of chat-completion chunks");
    if (chunk.error || chunk.object === "error") return refusalIn(data, text !== "");
    model = chunk.model || model || "";
    const choice = chunk.choices?.[0];
    const { content, refusal, reasoning_content, reasoning_details, tool_calls } =
      choice?.delta ?? choice?.message ?? {};
    thoughts += reasoning_content ?? "";
    for (const detail of reasoning_details ?? []) {
      details.push(detail);
      length += JSON.stringify(detail).length;
    }
    for (const delta of tool_calls ?? []) length += calls.add(delta);
    length += reasoning_content?.length ?? 0;
    if (calls.all.length > MAX_STEPS) return agentError(`The model made more than ${MAX_STEPS} tool calls at once`);
    const piece =
      typeof content === "string"
        ? content
        : content?.map((part) => (part.type === "text" && part.text) || "").join("");
    const added = addText(piece || refusal || "");
    const reason = choice?.finish_reason;
    return reason ? Effect.flatMap(added ?? Effect.succeed(undefined), () => finish(reason)) : added;
  };

  return (data) => {
    if (data.startsWith("[DONE]")) return finish("stop");
    let chunk: Chunk | undefined;
    try {
      chunk = JSON.parse(data);
    } catch {
      return handleRare(undefined, data);
    }
    // Nearly every chunk is a piece of text and nothing else, and that much is checked without the schema.
    const choice = chunk?.choices?.[0];
    const delta = choice?.delta;
    const content = delta?.content;
    const isPlain = typeof content === "string" && content !== "" && model !== undefined;
    return isPlain && !choice?.finish_reason && !delta?.tool_calls && !delta?.reasoning_content && !chunk?.error
      ? addText(content)
      : handleRare(chunk, data);
  };
};

export const readCompletion = (
  response: HttpStreamResponse,
  output: AgentOutput,
  marking: ModelProfile["reasoning"],
): Effect.Effect<Completion, AgentError | Refused, Scope.Scope> => {
  const handle = makeHandler(output, marking);
  if (!/^application\/json/i.test(response.headers["content-type"] ?? ""))
    return readEventStream(response, STREAM, handle);
  // Some proxies answer whole, whatever was asked.
  return Effect.flatMap(readText(response, MAX_JSON_BODY_BYTES), (body) =>
    Effect.flatMap(handle(body) ?? Effect.succeed(undefined), (completion) =>
      completion ? Effect.succeed(completion) : agentError("The model's answer has no finish reason"),
    ),
  );
};
