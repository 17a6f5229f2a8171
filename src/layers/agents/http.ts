import type { ContentPart, RunAgentInput } from "@ag-ui/core";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { AgentError, AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { AgentService, Turn } from "../../services/ports/Agent.js";
import type { HttpResponse, HttpService } from "../../services/ports/transport/Http.js";
import type { HttpAgentConfig } from "./AgentConfig.js";
import { makeAgUiTranslator } from "./agUi.js";
import { decodeAnswer } from "./answer.js";
import { contextOf } from "./context.js";
import { type Body, type Endpoint, parseJson, post, readEventStream, readText } from "./endpoint.js";
import { type InlineMedia, inlineMedia, mimeTypeOf } from "./media.js";

/** For a JSON answer, or for one event of a stream. */
const MAX_ANSWER_BYTES = 32 * 1024 * 1024;
const STREAM = { maxEventLength: MAX_ANSWER_BYTES, ending: "RUN_FINISHED" };
const PART_TYPES = { image: "image", audio: "audio", voice: "audio", video: "video", file: "document" } as const;

const partsOf = (media: ReadonlyArray<InlineMedia>): Array<ContentPart> =>
  media.flatMap((file) => {
    // `post` writes it as a string.
    const value = file.content as string | undefined;
    return value ? [{ type: PART_TYPES[file.kind], source: { type: "data", value, mimeType: mimeTypeOf(file) } }] : [];
  });

/** An AG-UI run input, with the turn's own fields beside the protocol's. */
const requestOf = Effect.fnUntraced(function* (turn: Turn): Effect.fn.Return<object> {
  const { id, text, approval } = turn;
  const transcript = yield* turn.transcript;
  const media = yield* inlineMedia(turn.media, () => true);
  const parts = partsOf(media);
  const context = contextOf(turn, media);
  const run: RunAgentInput = {
    threadId: turn.sessionKey,
    runId: id,
    state: {},
    messages: [
      ...transcript.map((entry, index) => ({
        id: `${id}-${index}`,
        role: entry.role,
        name: entry.name,
        content: entry.text,
      })),
      { id, role: "user", content: parts.length > 0 ? [{ type: "text", text }, ...parts] : text },
    ],
    tools: [],
    context: context ? [{ description: "Who is speaking, and what surrounds the message", value: context }] : [],
    forwardedProps: {},
    resume: approval && [{ interruptId: approval.id, status: "resolved", payload: { approved: approval.approved } }],
  };
  return { ...turn, transcript, media, ...run };
});

const eventsOf = (response: HttpResponse<Body>, endpoint: Endpoint): Stream.Stream<AgentEvent, AgentError> => {
  const { status, headers, body } = response;
  if (status === 204) return Stream.empty;
  if (/^text\/event-stream/i.test(headers["content-type"] ?? "")) {
    return readEventStream(body, STREAM, makeAgUiTranslator(endpoint));
  }
  return readText(body, MAX_ANSWER_BYTES).pipe(
    Effect.flatMap(parseJson),
    Effect.flatMap(decodeAnswer),
    Stream.fromIterableEffect,
  );
};

/** An agent in any language, behind one URL. */
export const httpAgent = ({ url, token }: HttpAgentConfig, http: HttpService): AgentService => {
  const endpoint: Endpoint = {
    url,
    secret: token,
    secretKey: "token",
    hints: { 404: "check the agent's url", 405: "the agent's url must take POST" },
  };
  return {
    run: (turn) => {
      const headers = { accept: "text/event-stream, application/json", "idempotency-key": encodeURI(turn.id) };
      return requestOf(turn).pipe(
        Effect.flatMap((request) => post(http, endpoint, request, headers)),
        Effect.map((response) => eventsOf(response, endpoint)),
        Stream.unwrapScoped,
      );
    },
  };
};
