// Routes the requests of the chat protocol, once the visitor is known.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Stream from "effect/Stream";
import type { Receiver, StoreError, WebhookRequest, WebhookResponse } from "../../sdk/index.js";
import { chatEvents } from "./events.js";
import { receiveFilePart, receivePost } from "./post.js";
import { type ChatHistory, FILE_PART_BYTES, MAX_FILES, messageOf, toWire } from "./protocol.js";
import { ChatRefusal } from "./refusal.js";
import type { ChatSession } from "./session.js";

type Outcome<A> = Effect.Effect<A, ChatRefusal | StoreError>;

const HISTORY_PAGE = 50;

/** `x-accel-buffering` stops nginx from holding events back. */
const EVENT_HEADERS = { "content-type": "text/event-stream", "x-accel-buffering": "no" };
/** A visitor chose the bytes, so a browser must never run them as a page of the gateway's origin. */
const FILE_HEADERS = {
  "content-type": "application/octet-stream",
  "content-disposition": "attachment",
  "x-content-type-options": "nosniff",
};

const readRevision = (name: string, given: string | null | undefined): Outcome<number | undefined> => {
  if (given === null || given === undefined) return Effect.succeed(undefined);
  return /^\d{1,15}$/.test(given)
    ? Effect.succeed(Number(given))
    : new ChatRefusal({ error: "invalid", message: `${name}: expected a revision` });
};

const history = ({ log, limits }: ChatSession, before: number | undefined): Outcome<ChatHistory> =>
  Effect.map(log.read({ before, descending: true }, HISTORY_PAGE + 1), (found) => {
    const page = found.slice(0, HISTORY_PAGE);
    const messages = page.flatMap((entry) => {
      const value = messageOf(entry.value);
      return value ? toWire({ ...entry, value }) : [];
    });
    return {
      messages: messages.sort((a, b) => a.position - b.position),
      // The newest message, so that the stream still brings typing that began after it.
      after: Math.max(0, ...messages.map(({ revision }) => revision)),
      earlier: found.length > HISTORY_PAGE ? page.at(-1)?.revision : undefined,
      limits: { ...limits, maxFiles: MAX_FILES, filePartBytes: FILE_PART_BYTES },
    };
  });

const get = Effect.fnUntraced(function* (
  session: ChatSession,
  { query, headers }: WebhookRequest,
): Effect.fn.Return<WebhookResponse, ChatRefusal | StoreError> {
  const fileId = query.get("file");
  if (fileId !== null) {
    const stream = session.files.read(fileId);
    if (Option.isSome(yield* Stream.runHead(stream))) return { headers: FILE_HEADERS, stream };
    return yield* new ChatRefusal({ error: "not_found", message: "This file is no longer kept." });
  }
  if (!headers.accept?.includes("text/event-stream")) {
    return { body: yield* history(session, yield* readRevision("before", query.get("before"))) };
  }
  const after = yield* readRevision("after", headers["last-event-id"] ?? query.get("after"));
  yield* session.spend("connection", 1);
  return { headers: EVENT_HEADERS, ...chatEvents(session, after ?? 0) };
});

export const serveChat = (
  session: ChatSession,
  request: WebhookRequest,
  receiver: Receiver,
): Outcome<WebhookResponse> => {
  switch (request.method) {
    case "GET":
      return get(session, request);
    case "POST":
      return Effect.map(receivePost(session, request, receiver), (body) => ({ body }));
    case "PUT":
      return Effect.as(receiveFilePart(session, request), { body: {} });
    default:
      return new ChatRefusal({ error: "method_not_allowed", message: "This takes GET, POST or PUT." });
  }
};
