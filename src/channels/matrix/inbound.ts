// A room's events as Waybill's.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  decodeQuietly,
  type InboundEvent,
  ignoredEvent,
  isFinal,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
} from "../../sdk/index.js";
import { attachmentOf, namesUser, textOf, withoutName } from "./content.js";
import { undefinedIfRefused } from "./errors.js";
import { Content, DRAFT_FIELD, KEY_FIELD, MessageContent, ORIGIN_FIELD, Relation, type RoomEvent } from "./events.js";
import type { Members } from "./rooms.js";
import type { Session } from "./session.js";

/** Undefined when the event is encrypted with a key that has yet to come. */
export type ReadEvent = (room: string, event: RoomEvent) => Effect.Effect<InboundEvent | undefined, DeliveryError>;

const isReaction = Schema.is(Schema.Struct({ "m.relates_to": Relation }));

const contentOf = ({ type, content }: RoomEvent): Either.Either<MessageContent, string> => {
  if (type === "m.sticker") return decodeQuietly(MessageContent, { body: content.body, msgtype: type });
  return type === "m.room.message" ? decodeQuietly(MessageContent, content) : Either.left("it is not a message");
};

/** The decrypted event, if the homeserver has it and we have its key. */
export const fetchEvent = (
  { api, cipher }: Session,
  room: string,
  eventId: string,
): Effect.Effect<RoomEvent | undefined, DeliveryError> =>
  Effect.flatMap(undefinedIfRefused(api.event(room, eventId)), (event) =>
    event?.type === "m.room.encrypted" && typeof cipher !== "string"
      ? Effect.map(cipher.decrypt(room, event), (clear) => ("reason" in clear ? undefined : clear))
      : Effect.succeed(event),
  );

const isEdit = Schema.is(
  Schema.Struct({ "m.relates_to": Schema.Struct({ event_id: Schema.String }), "m.new_content": Content }),
);

/** The final text of another Waybill's draft, taken from its last edit. Undefined for any other edit. */
const finishedDraft = (
  session: Session,
  room: string,
  edit: RoomEvent,
): Effect.Effect<RoomEvent | undefined, DeliveryError> => {
  const { content, sender } = edit;
  if (!(KEY_FIELD in content && isEdit(content))) return Effect.succeed(undefined);
  return Effect.map(fetchEvent(session, room, content["m.relates_to"].event_id), (draft) => {
    if (draft?.sender !== sender || !draft.content[DRAFT_FIELD]) return undefined;
    const relation = draft.content["m.relates_to"];
    // Keep our marker field, so the sender still counts as a bot now that the message is not an `m.notice`.
    const finished = { ...content["m.new_content"], "m.relates_to": relation, [KEY_FIELD]: edit.content[KEY_FIELD] };
    return { ...edit, event_id: draft.event_id, content: finished };
  });
};

export const makeReadEvent = (session: Session, bots: ReadonlyArray<string>): ReadEvent => {
  const { self, rooms, cipher } = session;
  const reported = new Set<string>();

  const actorOf = ({ sender, content }: RoomEvent, members: Members): MessageActor => ({
    id: sender,
    name: members.get(sender)?.name,
    username: sender,
    // Matrix has no bot accounts: a bot is known by the config, by its notices, or as another Waybill.
    isBot: bots.includes(sender) || content.msgtype === "m.notice" || KEY_FIELD in content,
    isSelf: sender === self.userId,
  });

  const quoteOf = (
    room: string,
    { "m.relates_to": relation }: MessageContent,
    members: Members,
  ): Effect.Effect<MessageQuote | undefined, DeliveryError> => {
    // For clients without threads, every threaded message has a fallback reply to the one before. That is not a quote.
    const messageId = relation?.is_falling_back ? undefined : relation?.["m.in_reply_to"]?.event_id;
    if (!messageId) return Effect.succeed(undefined);
    return Effect.map(
      fetchEvent(session, room, messageId),
      (quoted) =>
        quoted && {
          messageId,
          text: Either.getOrElse(Either.map(contentOf(quoted), textOf), () => ""),
          sender: actorOf(quoted, members),
        },
    );
  };

  const fromClear = Effect.fnUntraced(function* (
    room: string,
    given: RoomEvent,
  ): Effect.fn.Return<InboundEvent, DeliveryError> {
    if (given.content[DRAFT_FIELD]) return ignoredEvent(given.event_id, "a draft");
    const finished = yield* finishedDraft(session, room, given);
    const event = finished ?? given;
    // Keyed by the draft's id, so that a later edit of the same answer is deduplicated.
    const key = finished ? `finished:${event.event_id}` : event.event_id;
    const members = yield* rooms.members(room);
    const name = (yield* rooms.state(room, "m.room.name"))?.name;
    const label = typeof name === "string" && name !== "" ? name : undefined;
    const target: MessageTarget = { kind: label || members.size > 2 ? "group" : "direct", id: room, label };
    const common = { id: event.event_id, target, sender: actorOf(event, members), timestamp: event.origin_server_ts };
    if (event.type === "m.reaction" && isReaction(event.content)) {
      const { key: emoji, event_id: messageId } = event.content["m.relates_to"];
      const quote = { messageId: messageId ?? undefined, text: "" };
      return { kind: "reaction", key, message: { ...common, text: emoji ?? "", quote } };
    }
    const read = contentOf(event);
    if (Either.isLeft(read)) return ignoredEvent(key, `unreadable: ${read.left}`);
    const content = read.right;
    const relation = content["m.relates_to"];
    if (relation?.rel_type === "m.replace") return ignoredEvent(key, "an edit");
    if (content.msgtype === "m.key.verification.request") return ignoredEvent(key, "a request to verify a device");
    const text = textOf(content);
    const attachment = attachmentOf(room, event, content);
    const quote = yield* quoteOf(room, content, members);
    const named = namesUser(content, self.userId);
    const threadId = relation?.rel_type === "m.thread" ? (relation.event_id ?? undefined) : undefined;
    const message = {
      ...common,
      target: { ...target, threadId },
      text,
      textForAgent: named ? withoutName(text, [self.userId, members.get(self.userId)?.name]) : undefined,
      mentioned: named || quote?.sender?.isSelf === true,
      attachments: attachment && [attachment],
      quote,
      metadata: event.content[ORIGIN_FIELD],
    };
    return { kind: "message", key, message };
  });

  const unanswerable = (room: string, key: string, why: string): Effect.Effect<InboundEvent> => {
    const first = !reported.has(room);
    reported.add(room);
    const warn = first ? Effect.logWarning(`Room ${room} is encrypted, and gets no answers: ${why}`) : Effect.void;
    return Effect.as(warn, ignoredEvent(key, `the room is encrypted: ${why}`));
  };

  return (room, event) =>
    Effect.gen(function* () {
      const key = event.event_id;
      if (event.unsigned?.redacted_because) return ignoredEvent(key, "it was deleted");
      const encrypted = event.type === "m.room.encrypted";
      if (typeof cipher === "string") {
        const closed = encrypted || (yield* rooms.state(room, "m.room.encryption"));
        return yield* closed ? unanswerable(room, key, cipher) : fromClear(room, event);
      }
      const clear = encrypted ? yield* cipher.decrypt(room, event) : event;
      if (!("reason" in clear)) return yield* fromClear(room, clear);
      return clear.awaitsKey ? undefined : ignoredEvent(key, `it could not be decrypted: ${clear.reason}`);
    }).pipe(
      Effect.catchIf(isFinal, ({ message }) =>
        Effect.succeed(ignoredEvent(event.event_id, `its room could not be read: ${message}`)),
      ),
    );
};
