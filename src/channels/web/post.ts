// Takes what a visitor sends: a message, a press, or a part of a file.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import * as Stream from "effect/Stream";
import {
  attachmentKind,
  decodeStrictly,
  type InboundMessage,
  parseJson,
  problemsInWords,
  type Receiver,
  type StoreError,
  type WebhookRequest,
} from "../../sdk/index.js";
import { type ChatMessage, ChatPost, type ChatPostResult, ClientId, FILE_PART_BYTES, messageOf } from "./protocol.js";
import { ChatRefusal } from "./refusal.js";
import type { ChatSession } from "./session.js";

type Outcome<A> = Effect.Effect<A, ChatRefusal | StoreError>;

const invalid = (message: string): ChatRefusal => new ChatRefusal({ error: "invalid", message });
const tooLarge = (message: string): ChatRefusal => new ChatRefusal({ error: "too_large", message });
const fileTooLarge = ({ limits }: ChatSession): ChatRefusal =>
  tooLarge(`A file can have at most ${limits.maxFileBytes.toLocaleString("en")} bytes.`);

const inbound = ({ sender }: ChatSession, id: string, text: string): InboundMessage => ({
  id,
  text,
  sender,
  target: { kind: "direct", id: sender.id, label: sender.name },
});

/** Ids are the visitor's own, so they are unique only within a chat. */
const dedupeKey = ({ sender }: ChatSession, id: string): string => `${id}@${sender.id}`;

const checkMessage = Effect.fnUntraced(function* (
  session: ChatSession,
  { text = "", files = [] }: ChatPost,
): Effect.fn.Return<void, ChatRefusal | StoreError> {
  const { maxMessageLength, maxFileBytes } = session.limits;
  if (text.trim() === "" && files.length === 0) return yield* invalid("A message needs text or a file.");
  if (text.length > maxMessageLength) {
    return yield* tooLarge(`A message can have at most ${maxMessageLength.toLocaleString("en")} characters.`);
  }
  for (const { id, name, size } of files) {
    if (size > maxFileBytes) return yield* fileTooLarge(session);
    const stored = yield* Stream.runFold(
      session.files.read(id),
      undefined as number | undefined,
      (total = 0, part) => total + part.length,
    );
    if (stored !== size) return yield* invalid(`${name} has not been uploaded whole.`);
  }
});

/** The history comes first, so that an answer never precedes its question. A client repeats a post until it succeeds. */
const postMessage = Effect.fnUntraced(function* (
  session: ChatSession,
  post: ChatPost,
  receiver: Receiver,
): Effect.fn.Return<ChatPostResult, ChatRefusal | StoreError> {
  yield* checkMessage(session, post);
  const { id, text = "", files } = post;
  const at = yield* Clock.currentTimeMillis;
  const posted: ChatMessage = { from: "visitor", at, text, files: files?.length ? files : undefined };
  const entry = yield* session.log.write(id, (current) => (current ? undefined : posted));
  const shown = messageOf(entry?.value) ?? posted;
  const attachments = shown.files?.map(({ id = "", name, type, size }) => ({
    ...{ kind: attachmentKind(type), name, mimeType: type || undefined, size },
    ref: session.files.refOf(id),
  }));
  const message = { ...inbound(session, id, shown.text), attachments };
  yield* receiver.accept([{ kind: "message", key: dedupeKey(session, id), message }]);
  return { id };
});

const labelOf = ({ buttons = [], selects = [] }: ChatMessage, token: string): string | undefined =>
  [...buttons, ...selects.flatMap(({ options }) => options)].find(
    (choice) => "token" in choice && choice.token === token,
  )?.label;

const postPress = Effect.fnUntraced(function* (
  session: ChatSession,
  id: string,
  press: NonNullable<ChatPost["press"]>,
  receiver: Receiver,
): Effect.fn.Return<ChatPostResult, StoreError> {
  const key = dedupeKey(session, id);
  const { responses } = yield* receiver.accept([
    { kind: "interaction", key, message: { ...inbound(session, id, ""), press } },
  ]);
  const response = responses?.get(key) ?? {};
  if (response.form === undefined && response.notice === undefined) {
    yield* session.log.write(press.messageId, (current) => {
      const message = messageOf(current);
      const chosen = message && labelOf(message, press.token);
      return message && chosen !== undefined && chosen !== message.chosen ? { ...message, chosen } : undefined;
    });
  }
  return { id, ...response };
});

export const receivePost = (
  session: ChatSession,
  { body }: WebhookRequest,
  receiver: Receiver,
): Outcome<ChatPostResult> =>
  Effect.gen(function* () {
    const json = parseJson(body);
    if (json === undefined) return yield* invalid("The body must be JSON.");
    const post = yield* Either.mapLeft(decodeStrictly(ChatPost, json), (problems) =>
      invalid(problemsInWords(problems)),
    );
    if (post.press && (post.text || post.files?.length)) return yield* invalid("A press has no text or files.");
    yield* session.spend("message", 1);
    return yield* post.press ? postPress(session, post.id, post.press, receiver) : postMessage(session, post, receiver);
  });

/** Every part counts as at least this much, so that empty ones cannot fill the store. */
const MIN_PART_COST = 10_000;

export const receiveFilePart = (session: ChatSession, { query, body }: WebhookRequest): Outcome<void> =>
  Effect.gen(function* () {
    const [fileId, part] = [query.get("file"), query.get("part") ?? "0"];
    if (!Schema.is(ClientId)(fileId)) return yield* invalid("file: expected up to 64 letters, digits, _ or -");
    if (!/^\d{1,6}$/.test(part)) return yield* invalid("part: expected a whole number");
    if (body.length > FILE_PART_BYTES) return yield* tooLarge("Send a file in parts of 1 MiB.");
    if (Number(part) * FILE_PART_BYTES + body.length > session.limits.maxFileBytes) return yield* fileTooLarge(session);
    yield* session.spend("uploadBytes", Math.max(MIN_PART_COST, body.length));
    yield* session.files.putPart(fileId, Number(part), body);
  });
