// The webhook through which the chat page and scripts use the room. It needs the gateway's own credentials.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type AccountHostService,
  contentKey,
  decodeStrictly,
  type InboundMessage,
  MessageAttachment,
  MessageQuote,
  type MessageReceiveAdapter,
  Press,
  parseJson,
  problemsInWords,
  WebhookRefused,
} from "../../sdk/index.js";
import { downloadFile, isStoredFile } from "../web/files.js";
import type { LocalChat } from "./chat.js";
import { QaFault, type QaRoom } from "./room.js";

const { optional, NonEmptyString: Name, Boolean: Flag } = Schema;

export const QaSay = Schema.Struct({
  text: Schema.String,
  /** Giving the same id twice is a redelivery. */
  id: optional(Name),
  /** `you` unless said otherwise. */
  sender: optional(Name),
  /** Left out, it is the direct chat with the sender. Any other is a group. */
  conversation: optional(Name),
  threadId: optional(Name),
  kind: optional(Schema.Literal("message", "interaction", "reaction", "edit", "delete")),
  /** A control's `token`, as the room shows it. It makes the event an interaction. */
  press: optional(Press),
  isBot: optional(Flag),
  mentioned: optional(Flag),
  history: optional(Flag),
  timestamp: optional(Schema.Finite),
  albumId: optional(Name),
  /** Each one's `ref` holds its bytes in base64. */
  attachments: optional(Schema.Array(MessageAttachment)),
  quote: optional(MessageQuote),
  forwarded: optional(MessageQuote),
  metadata: optional(Schema.Unknown),
});
export type QaSay = typeof QaSay.Type;

const Scripted = Schema.Struct({ fault: QaFault });
const SHOWN = 200;

/** Parsed as JSON whatever the content type, since curl sends a form type. Unknown keys are refused, so typos show. */
const readRequest = (body: Buffer): Either.Either<QaSay | typeof Scripted.Type, WebhookRefused> => {
  const json = parseJson(body);
  const refuse = (message: string): WebhookRefused => new WebhookRefused({ status: 400, message });
  if (!Predicate.isRecord(json)) return Either.left(refuse("The body must be a JSON object"));
  return "fault" in json
    ? Either.mapLeft(decodeStrictly(Scripted, json), (problems) => refuse(problemsInWords(problems)))
    : Either.mapLeft(decodeStrictly(QaSay, json), (problems) => refuse(problemsInWords(problems)));
};

type Webhook = NonNullable<MessageReceiveAdapter["webhook"]>;

const serveScripts = (room: QaRoom, name: string): Webhook =>
  Effect.fnUntraced(function* (request, receiver) {
    if (request.method === "GET") {
      const wanted = request.query.get("conversation");
      const shown = room
        .all()
        .filter(({ conversation, deleted }) => !deleted && conversation === (wanted ?? conversation));
      return { body: { messages: wanted === null ? shown : shown.slice(-SHOWN) } };
    }
    if (request.method !== "POST") return yield* new WebhookRefused({ status: 405, message: "This takes GET or POST" });
    const body = yield* readRequest(request.body);
    if ("fault" in body) {
      room.fail(body.fault);
      return { body: {} };
    }
    const {
      id = room.nextId(),
      sender = "you",
      conversation = sender,
      threadId,
      kind = body.press ? "interaction" : "message",
      isBot,
      ...rest
    } = body;
    const message: InboundMessage = {
      mentioned: body.text.includes(`@${name}`),
      ...rest,
      id,
      sender: { id: sender, isBot, isSelf: sender === name },
      target: { kind: conversation === sender ? "direct" : "group", id: conversation, threadId },
    };
    const at = yield* Clock.currentTimeMillis;
    if (kind === "edit" || kind === "delete") {
      const key = `${id}:${kind}:${at}:${contentKey(body)}`;
      yield* receiver.accept([
        kind === "edit"
          ? { kind, key, message }
          : { kind, key, chatId: conversation, senderId: sender, messageIds: [id] },
      ]);
      return { body: { id } };
    }
    if (!room.get(id)) room.put({ id, conversation, threadId, sender, fromBot: false, text: body.text, at });
    const key = body.id ?? `${id}@${at}`;
    const { responses } = yield* receiver.accept([{ kind, key, message }]);
    return { body: { id, ...responses?.get(key) } };
  });

const UNAUTHORIZED =
  "Open the chat address that the gateway printed when it last started. A script needs Authorization: Bearer <the API token>";

export const makeReceive = Effect.fnUntraced(function* (
  room: QaRoom,
  name: string,
  host: AccountHostService,
): Effect.fn.Return<MessageReceiveAdapter, never, Scope.Scope> {
  const clock = yield* Effect.clock;
  const scripts = serveScripts(room, name);
  let chat: LocalChat | undefined;
  yield* Effect.addFinalizer(() => Effect.sync(() => chat?.close()));
  // Loaded when a page first connects.
  const pages: Webhook = (request, receiver) =>
    Effect.flatMap(
      Effect.promise(() => import("./chat.js")),
      ({ makeLocalChat }) => {
        chat ??= makeLocalChat(room, host, () => clock.unsafeCurrentTimeMillis());
        return chat.serve(request, receiver);
      },
    );
  return {
    // A script gives a file's bytes in `ref`, and the page stores them first.
    download: (attachment) =>
      isStoredFile(attachment)
        ? downloadFile(host.chats, attachment)
        : Effect.succeed(Buffer.from(attachment.ref ?? "", "base64")),
    webhook: (request, receiver) => {
      if (!request.fromOperator) return new WebhookRefused({ status: 401, message: UNAUTHORIZED });
      return (request.query.has("visitor") ? pages : scripts)(request, receiver);
    },
  };
});
