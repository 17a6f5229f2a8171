// A webhook and a history entry describe a message differently, and must produce the same event.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import {
  asEdit,
  decodeEvent,
  findAtName,
  type InboundEvent,
  ignoredEvent,
  lenient,
  Md,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
} from "../../sdk/index.js";
import { Chat, type Room } from "./history.js";

export interface Audience {
  readonly botName: string;
  readonly directRooms: ReadonlyArray<string>;
}

const Actor = Schema.Struct({ id: Schema.String, name: Schema.optional(Schema.String) });
const Content = Schema.parseJson(
  Schema.Struct({ message: Schema.String, parameters: Schema.optional(Schema.Unknown) }),
);
const Note = Schema.Struct({ id: Schema.Union(Schema.String, Schema.Int), content: Content });
const Parent = Schema.Struct({ actor: Actor, object: Note });
const Created = Schema.Struct({
  actor: Actor,
  object: Schema.Struct({
    ...Note.fields,
    inReplyTo: Schema.optional(Schema.Unknown),
    threadId: lenient(Note.fields.id),
  }),
  target: Actor,
});

const decodeParent = Schema.decodeUnknownOption(Parent);
const decodeCreated = Schema.decodeUnknownOption(Created);
const isChat = Schema.is(Chat);
const Text = Schema.optional(Schema.String);
const Parameter = Schema.Struct({ name: Schema.String, type: Text, id: Schema.optional(Schema.Unknown), link: Text });
const isParameter = Schema.is(Parameter);

/** The parameters that hold what a message shares. */
const SHARED = ["file", "object"];
const LABELS = new Map(
  Object.entries({
    file: "File that the bot cannot open",
    "geo-location": "Location",
    "talk-poll": "Poll",
    "deck-card": "Deck card",
  }),
);

const parameterIn = (parameters: unknown, name: string): typeof Parameter.Type | undefined => {
  const parameter = (parameters as Readonly<Record<string, unknown>> | null | undefined)?.[name];
  return isParameter(parameter) ? parameter : undefined;
};

const describe = ({ type = "", name, id, link }: typeof Parameter.Type): string =>
  Md.describe(LABELS.get(type) ?? "Shared item", name, type === "geo-location" ? String(id) : link);

export const roomTarget = (id: string, { directRooms }: Audience, label?: string): MessageTarget => ({
  kind: directRooms.includes(id) ? "direct" : "group",
  id,
  label,
});

export const eventKey = (room: string, id: string | number): string => `${room}/${id}`;

/** Talk sends "hi {mention-user1}", with the names beside it. A file with a caption has no placeholder. */
const fill = (message: string, parameters: unknown): string => {
  const text = message.replace(/\{([\w-]+)\}/g, (placeholder, name: string) => {
    const parameter = parameterIn(parameters, name);
    if (parameter === undefined) return placeholder;
    return SHARED.includes(name) ? "" : name.startsWith("mention-") ? `@${parameter.name}` : parameter.name;
  });
  return Md.lines(text, ...SHARED.flatMap((name) => parameterIn(parameters, name) ?? []).map(describe));
};

/** Talk reports a shared file, place or poll as an `Activity`, like its own notices. */
export const isShare = (body: unknown): boolean =>
  Option.exists(decodeCreated(body), ({ object }) =>
    SHARED.some((name) => parameterIn(object.content.parameters, name)),
  );

const actorOf = (id: string, name: string | undefined): MessageActor => ({ id, name, isBot: id.startsWith("bots/") });

interface TalkMessage extends MessageQuote {
  readonly messageId: string;
  readonly sender: MessageActor;
}

const messageInWebhook = ({ actor, object }: typeof Parent.Type): TalkMessage => ({
  messageId: String(object.id),
  sender: actorOf(actor.id, actor.name),
  text: fill(object.content.message, object.content.parameters),
});

const messageInHistory = (chat: Chat): TalkMessage => ({
  messageId: String(chat.id),
  sender: actorOf(`${chat.actorType}/${chat.actorId}`, chat.actorDisplayName),
  text: fill(chat.message, chat.messageParameters),
});

const toEvent = (
  { messageId: id, sender, text }: TalkMessage,
  quote: TalkMessage | undefined,
  target: MessageTarget,
  audience: Audience,
  timestamp?: number,
): InboundEvent => {
  const { mentioned, rest } = findAtName(text, audience.botName);
  const answersBot = quote !== undefined && isOwn(quote.sender, audience);
  return {
    kind: "message",
    key: eventKey(target.id, id),
    message: { id, target, sender, text, textForAgent: rest, mentioned: mentioned || answersBot, quote, timestamp },
  };
};

export const fromWebhook = (key: string, body: unknown, audience: Audience): InboundEvent =>
  decodeEvent(Created, key, body, (created) => {
    const parent = decodeParent(created.object.inReplyTo);
    const { threadId } = created.object;
    const room = roomTarget(created.target.id, audience, created.target.name);
    const target = Number(threadId) > 0 ? { ...room, threadId: String(threadId) } : room;
    return toEvent(
      messageInWebhook(created),
      parent._tag === "Some" ? messageInWebhook(parent.value) : undefined,
      target,
      audience,
    );
  });

const isSpeech = ({ messageType }: Chat): boolean => /^(comment|voice-message|record-\w+)$/.test(messageType);

const isOwn = ({ isBot, name = "" }: MessageActor, { botName }: Audience): boolean =>
  isBot === true && [botName, `${botName} (Bot)`].includes(name);

export const asThread = (chats: ReadonlyArray<Chat>, audience: Audience): ReadonlyArray<MessageQuote> =>
  chats
    .filter(isSpeech)
    .map(messageInHistory)
    .map((said) => ({ ...said, sender: { ...said.sender, isSelf: isOwn(said.sender, audience) } }));

export const fromHistory = (chat: Chat, room: Room, audience: Audience): InboundEvent => {
  const key = eventKey(room.token, chat.id);
  // A change is a system message, whose parent is the message as it now reads.
  if (isChat(chat.parent) && chat.systemMessage === "message_deleted") {
    return { kind: "delete", key: `${key}:change`, chatId: room.token, messageIds: [String(chat.parent.id)] };
  }
  if (isChat(chat.parent) && chat.systemMessage === "message_edited")
    return asEdit(fromHistory(chat.parent, room, audience), `${key}:change`);
  // Bot messages have no webhook, and ours cannot be told from another bot's.
  if (!isSpeech(chat) || chat.actorType === "bots") {
    return ignoredEvent(key, "a bot's or the system's message");
  }
  const quote = isChat(chat.parent) ? messageInHistory(chat.parent) : undefined;
  const threadId = chat.isThread ? chat.threadId?.toString() : undefined;
  const target = { ...roomTarget(room.token, audience, room.displayName), threadId };
  return toEvent(messageInHistory(chat), quote, target, audience, chat.timestamp * 1000);
};
