// An agent in any language, behind one URL. It answers with JSON or with an AG-UI stream.
import type { ContentPart, ResumeEntry, RunAgentInput } from "@ag-ui/core";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import type { AgentError, AgentEvent, FinalEvent } from "../../domain/turn/AgentEvent.js";
import type { AgentService, Turn } from "../../services/ports/Agent.js";
import type { AgentHost } from "../../services/ports/AgentHost.js";
import type { HttpService, HttpStreamResponse } from "../../services/ports/transport/Http.js";
import type { HttpAgentConfig } from "./AgentConfig.js";
import { makeAgUiTranslator } from "./agUi.js";
import { decodeAnswer } from "./answer.js";
import { contextOf } from "./context.js";
import { type Endpoint, errorOfRefusal, hostedAgent, parseJson, post, readText } from "./endpoint.js";
import { readEventStream } from "./eventStream.js";
import { questionOf, resumeEntryOf } from "./interrupts.js";
import { type InlineMedia, inlineMedia, mimeTypeOf } from "./media.js";
import { spokenText } from "./prompt.js";

/** For a JSON answer, or for one event of a stream. */
const MAX_ANSWER_BYTES = 32 * 1024 * 1024;
const STREAM = { maxEventLength: MAX_ANSWER_BYTES, ending: "RUN_FINISHED" };
const PART_TYPES = { image: "image", audio: "audio", voice: "audio", video: "video", file: "document" } as const;

/** The interrupts that ended a run, stored so that their answers can be given the right shape after a restart. */
type Awaited = ReadonlyArray<{ readonly id: string; readonly schema?: Readonly<Record<string, unknown>> }>;

const partsOf = (media: ReadonlyArray<InlineMedia>): Array<ContentPart> =>
  media.flatMap((file) => {
    // `post` writes it as a string.
    const value = file.content as string | undefined;
    return value ? [{ type: PART_TYPES[file.kind], source: { type: "data", value, mimeType: mimeTypeOf(file) } }] : [];
  });

const resumeOf = ({ round = 0, answers = [], approval }: Turn, host: AgentHost): Array<ResumeEntry> | undefined => {
  const awaited = host.checkpoint(`interrupts ${round}`) as Awaited | undefined;
  if (awaited === undefined)
    return approval && [{ interruptId: approval.id, status: "resolved", payload: { approved: approval.approved } }];
  return awaited.flatMap(({ id, schema }) => {
    const answer = answers.findLast((one) => one.id === id);
    return answer ? [resumeEntryOf(id, schema, answer)] : [];
  });
};

/** Each run within a turn has an id of its own, which is the same when that run is repeated. */
const runIdOf = ({ id, round }: Turn): string => (round ? `${id}.${round}` : id);

/** An AG-UI run input, with the turn's own fields beside the protocol's. */
const requestOf = Effect.fnUntraced(function* (turn: Turn, host: AgentHost): Effect.fn.Return<object> {
  const { id, text } = turn;
  const transcript = yield* turn.transcript;
  const media = yield* inlineMedia(turn.media, () => true);
  const parts = partsOf(media);
  const context = contextOf(turn, media);
  const run: RunAgentInput = {
    threadId: yield* host.sessionId,
    runId: runIdOf(turn),
    state: {},
    // An agent with a memory of its own tells old messages from new ones by their ids.
    messages: [
      ...transcript.map((entry) => ({
        id: entry.turnId ?? entry.messageId ?? `${entry.role}-${entry.at}`,
        role: entry.role,
        name: entry.name,
        content: spokenText(entry),
      })),
      { id, role: "user", content: parts.length > 0 ? [{ type: "text", text }, ...parts] : text },
    ],
    tools: [],
    context: context ? [{ description: "Who is speaking, and what surrounds the message", value: context }] : [],
    forwardedProps: {},
    resume: resumeOf(turn, host),
  };
  return { ...turn, transcript: transcript.map(({ attachments: _, ...entry }) => entry), media, ...run };
});

/** Gives the final, if it is among the events. */
const emitAll = (
  { output }: AgentHost,
  events: ReadonlyArray<AgentEvent>,
): Effect.Effect<FinalEvent | undefined, AgentError> =>
  Effect.as(
    Effect.forEach(
      events.filter(({ type }) => type !== "final"),
      output.emit,
      { discard: true },
    ),
    events.find((event) => event.type === "final"),
  );

const readAgUi = Effect.fnUntraced(function* (
  turn: Turn,
  host: AgentHost,
  response: HttpStreamResponse,
  endpoint: Endpoint,
): Effect.fn.Return<FinalEvent, AgentError, Scope.Scope> {
  const run = makeAgUiTranslator(endpoint);
  const drain = Effect.as(host.output.drain, undefined);
  const final = yield* readEventStream<FinalEvent, AgentError>(response, STREAM, (data) => {
    const translated = run.translate(data);
    if (Either.isLeft(translated)) return translated.left;
    const [first, second] = translated.right;
    if (first === undefined) return undefined;
    if (first.type !== "text" || second) return emitAll(host, translated.right);
    return host.output.append(first.text) ? drain : undefined;
  });
  const { interrupts, answerId } = run.outcome();
  if (answerId) host.setAnswerId(answerId);
  if (interrupts.length === 0) return final;
  const awaited: Awaited = interrupts.map(([{ id, responseSchema }]) => ({ id, schema: responseSchema }));
  yield* host.saveCheckpoint(`interrupts ${(turn.round ?? 0) + 1}`, awaited);
  const now = yield* Clock.currentTimeMillis;
  for (const [interrupt, tool] of interrupts)
    yield* host.output.emit({ type: "question", ...questionOf(host.settings, interrupt, tool, now) });
  return final;
});

export const httpAgent = ({ url, token, headers }: HttpAgentConfig, http: HttpService): AgentService => {
  const endpoint: Endpoint = {
    url,
    secret: token,
    secretKey: "token",
    headers,
    hints: { 404: "check the agent's url", 405: "the agent's url must take POST" },
    maxTries: { failed: 3, unanswered: 8 },
  };
  return hostedAgent(
    Effect.fnUntraced(function* (turn, host) {
      const own = { accept: "text/event-stream, application/json", "idempotency-key": encodeURI(runIdOf(turn)) };
      const response = yield* Effect.catchTag(
        post(http, endpoint, yield* requestOf(turn, host), own),
        "Refused",
        (refused) => errorOfRefusal(refused, endpoint),
      );
      if (response.status === 204) return { type: "final" };
      if (/^text\/event-stream/i.test(response.headers["content-type"] ?? ""))
        return yield* readAgUi(turn, host, response, endpoint);
      const events = yield* Either.flatMap(parseJson(yield* readText(response, MAX_ANSWER_BYTES)), decodeAnswer);
      return (yield* emitAll(host, events)) ?? { type: "final" };
    }),
  );
};
