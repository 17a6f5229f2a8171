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
  Md,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
  nonEmpty,
} from "../../sdk/index.js";
import {
  attachmentsOf,
  galleryItemsOf,
  markdownOf,
  namesUser,
  POLL_TYPES,
  pollIn,
  textOf,
  withoutName,
} from "./content.js";
import { undefinedIfRefused } from "./errors.js";
import {
  Content,
  DRAFT_FIELD,
  isRoomEvent,
  KEY_FIELD,
  MessageContent,
  ORIGIN_FIELD,
  Relation,
  type RoomEvent,
} from "./events.js";
import type { Members } from "./rooms.js";
import type { Session } from "./session.js";

/** Undefined when the event is encrypted with a key that has yet to come. */
export type ReadEvent = (room: string, event: RoomEvent) => Effect.Effect<InboundEvent | undefined, DeliveryError>;

const isReaction = Schema.is(Schema.Struct({ "m.relates_to": Relation }));

const contentOf = ({ type, content }: RoomEvent): Either.Either<MessageContent, string> => {
  const relation = { "m.relates_to": content["m.relates_to"] };
  if (type === "m.sticker") return decodeQuietly(MessageContent, { ...relation, body: content.body, msgtype: type });
  if (POLL_TYPES.includes(type))
    return decodeQuietly(MessageContent, { ...relation, body: pollIn(content), msgtype: type });
  return type === "m.room.message" ? decodeQuietly(MessageContent, content) : Either.left("it is not a message");
};

/** Undefined if we lack its key. */
export const decrypted = (
  { cipher }: Session,
  room: string,
  event: RoomEvent | undefined,
): Effect.Effect<RoomEvent | undefined, DeliveryError> =>
  event?.type === "m.room.encrypted" && typeof cipher !== "string"
    ? Effect.map(cipher.decrypt(room, event), (clear) =>
        "reason" in clear ? undefined : { ...clear, unsigned: event.unsigned },
      )
    : Effect.succeed(event);

/** The decrypted event, if the homeserver has it and we have its key. */
export const fetchEvent = (
  session: Session,
  room: string,
  eventId: string,
): Effect.Effect<RoomEvent | undefined, DeliveryError> =>
  Effect.flatMap(undefinedIfRefused(session.api.event(room, eventId)), (event) => decrypted(session, room, event));

const isEdit = Schema.is(
  Schema.Struct({ "m.relates_to": Schema.Struct({ event_id: Schema.String }), "m.new_content": Content }),
);

/** An edit's new content under the original's id, in the original's thread. Only the same sender may edit. */
const applyEdit = (original: RoomEvent | undefined, edit: RoomEvent | undefined): RoomEvent | undefined => {
  if (original === undefined || edit?.sender !== original.sender || !isEdit(edit.content)) return undefined;
  const content = {
    ...edit.content["m.new_content"],
    "m.relates_to": original.content["m.relates_to"],
    // With our marker field, a finished draft's sender still counts as a bot although it is no longer an `m.notice`.
    ...(KEY_FIELD in edit.content && { [KEY_FIELD]: edit.content[KEY_FIELD] }),
  };
  return { ...edit, event_id: original.event_id, content };
};

const actorOf = (
  { sender, content }: RoomEvent,
  members: Members,
  self: string,
  bots: ReadonlyArray<string>,
): MessageActor => ({
  id: sender,
  name: members.get(sender)?.name,
  username: sender,
  // Matrix has no bot accounts: a bot is known by the config, by its notices, or as another Waybill.
  isBot:
    bots.includes(sender) ||
    content.msgtype === "m.notice" ||
    content.msgtype === "m.server_notice" ||
    KEY_FIELD in content,
  isSelf: sender === self,
});

/** A decrypted event as it reads now. The homeserver sends the original, with its latest edit beside it. */
export const asQuote = Effect.fnUntraced(function* (
  session: Session,
  room: string,
  original: RoomEvent,
): Effect.fn.Return<MessageQuote, DeliveryError> {
  const bundled = original.unsigned?.["m.relations"]?.["m.replace"];
  const event =
    applyEdit(original, isRoomEvent(bundled) ? yield* decrypted(session, room, bundled) : undefined) ?? original;
  const content = Either.getOrUndefined(contentOf(event));
  return {
    messageId: event.event_id,
    text: content ? markdownOf(content) : Md.describe("A message that was deleted or cannot be read"),
    sender: actorOf(event, yield* session.rooms.members(room), session.self.userId, []),
    attachments: content && nonEmpty(attachmentsOf(room, event, content)),
  };
});

export const makeReadEvent = (session: Session, bots: ReadonlyArray<string>): ReadEvent => {
  const { self, rooms, cipher } = session;
  const reported = new Set<string>();

  const quoteOf = (
    room: string,
    { "m.relates_to": relation }: MessageContent,
  ): Effect.Effect<MessageQuote | undefined, DeliveryError> => {
    // For clients without threads, every threaded message has a fallback reply to the one before. That is not a quote.
    const messageId = relation?.is_falling_back ? undefined : relation?.["m.in_reply_to"]?.event_id;
    if (!messageId) return Effect.succeed(undefined);
    return Effect.flatMap(fetchEvent(session, room, messageId), (quoted) =>
      quoted ? asQuote(session, room, quoted) : Effect.succeed({ messageId, text: "" }),
    );
  };

  const fromClear = Effect.fnUntraced(function* (
    room: string,
    given: RoomEvent,
  ): Effect.fn.Return<InboundEvent, DeliveryError> {
    if (given.content[DRAFT_FIELD]) return ignoredEvent(given.event_id, "a draft");
    const original = isEdit(given.content)
      ? yield* fetchEvent(session, room, given.content["m.relates_to"].event_id)
      : undefined;
    const edited = applyEdit(original, given);
    const event = edited ?? given;
    // The edit that finishes another Waybill's draft is the message itself. Under the draft's id, it counts only once.
    const finishesDraft = edited && KEY_FIELD in given.content && original?.content[DRAFT_FIELD];
    const key = finishesDraft ? `finished:${event.event_id}` : given.event_id;
    const members = yield* rooms.members(room);
    const name = (yield* rooms.state(room, "m.room.name"))?.name;
    const label = typeof name === "string" && name !== "" ? name : undefined;
    const target: MessageTarget = { kind: label || members.size > 2 ? "group" : "direct", id: room, label };
    const common = {
      id: event.event_id,
      target,
      sender: actorOf(event, members, self.userId, bots),
      timestamp: event.origin_server_ts,
    };
    if (event.type === "m.reaction" && isReaction(event.content)) {
      const { key: emoji, event_id: messageId } = event.content["m.relates_to"];
      const quote = { messageId: messageId ?? undefined, text: "" };
      return { kind: "reaction", key, message: { ...common, text: emoji ?? "", quote } };
    }
    const read = contentOf(event);
    if (Either.isLeft(read)) return ignoredEvent(key, `unreadable: ${read.left}`);
    const content = read.right;
    const relation = content["m.relates_to"];
    if (relation?.rel_type === "m.replace")
      return ignoredEvent(key, "an edit of a message that is gone or is not its sender's");
    if (content.msgtype === "m.key.verification.request") return ignoredEvent(key, "a request to verify a device");
    const text = textOf(content);
    const attachments = attachmentsOf(room, event, content);
    const quote = yield* quoteOf(room, content);
    const markdown = markdownOf(content);
    const named = namesUser(content, self.userId);
    const threadId = relation?.rel_type === "m.thread" ? (relation.event_id ?? undefined) : undefined;
    const message = {
      ...common,
      target: { ...target, threadId },
      text,
      textForAgent: named
        ? withoutName(markdown, [self.userId, members.get(self.userId)?.name])
        : markdown === text
          ? undefined
          : markdown,
      mentioned: named || quote?.sender?.isSelf === true,
      mentionsOthers: content["m.mentions"]?.user_ids?.some((id) => id !== self.userId) || undefined,
      attachments: nonEmpty(attachments),
      unreadable:
        attachments.length < galleryItemsOf(event).length
          ? "a gallery item of an unknown kind"
          : text || attachments.length > 0
            ? undefined
            : `a Matrix message of the type ${content.msgtype}`,
      quote,
      metadata: event.content[ORIGIN_FIELD],
    };
    return { kind: edited && !finishesDraft ? "edit" : "message", key, message };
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
      // The homeserver passes a redaction on only if its sender may make it.
      const redacted = event.type === "m.room.redaction" ? (event.redacts ?? event.content.redacts) : undefined;
      if (typeof redacted === "string") return { kind: "delete" as const, key, chatId: room, messageIds: [redacted] };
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
