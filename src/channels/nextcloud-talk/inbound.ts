// A webhook and a history entry describe a message differently, and must produce the same event.
import * as Schema from "effect/Schema";
import {
  decodeEvent,
  findAtName,
  type InboundEvent,
  ignoredEvent,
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
  object: Schema.Struct({ ...Note.fields, inReplyTo: Schema.optional(Schema.Unknown) }),
  target: Actor,
});

const decodeParent = Schema.decodeUnknownOption(Parent);
const isChat = Schema.is(Chat);
const isParameter = Schema.is(Schema.Struct({ name: Schema.String }));

export const roomTarget = (id: string, { directRooms }: Audience, label?: string): MessageTarget => ({
  kind: directRooms.includes(id) ? "direct" : "group",
  id,
  label,
});

export const eventKey = (room: string, id: string | number): string => `${room}/${id}`;

/** Talk sends "hi {mention-user1}", with the names beside it. */
const fill = (message: string, parameters: unknown): string =>
  message.replace(/\{([\w-]+)\}/g, (placeholder, name: string) => {
    const parameter = (parameters as Readonly<Record<string, unknown>> | null | undefined)?.[name];
    if (!isParameter(parameter)) return placeholder;
    return name.startsWith("mention-") ? `@${parameter.name}` : parameter.name;
  });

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
  { botName }: Audience,
  timestamp?: number,
): InboundEvent => {
  const { mentioned, rest } = findAtName(text, botName);
  const answersBot = quote?.sender.isBot === true && [botName, `${botName} (Bot)`].includes(quote.sender.name ?? "");
  return {
    kind: "message",
    key: eventKey(target.id, id),
    message: { id, target, sender, text, textForAgent: rest, mentioned: mentioned || answersBot, quote, timestamp },
  };
};

export const fromWebhook = (key: string, body: unknown, audience: Audience): InboundEvent =>
  decodeEvent(Created, key, body, (created) => {
    const parent = decodeParent(created.object.inReplyTo);
    const target = roomTarget(created.target.id, audience, created.target.name);
    return toEvent(
      messageInWebhook(created),
      parent._tag === "Some" ? messageInWebhook(parent.value) : undefined,
      target,
      audience,
    );
  });

export const fromHistory = (chat: Chat, room: Room, audience: Audience): InboundEvent => {
  // Bot messages have no webhook, and ours cannot be told from another bot's.
  if (chat.messageType !== "comment" || chat.actorType === "bots") {
    return ignoredEvent(eventKey(room.token, chat.id), "a bot's or the system's message");
  }
  const quote = isChat(chat.parent) ? messageInHistory(chat.parent) : undefined;
  const target = roomTarget(room.token, audience, room.displayName);
  return toEvent(messageInHistory(chat), quote, target, audience, chat.timestamp * 1000);
};
