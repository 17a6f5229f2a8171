import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  beforeSend,
  type DeliveryError,
  type MessageReaction,
  type MessageTarget,
  missingIs,
  notSent,
  type OutboundPart,
  type PartReceipt,
  path,
  shortKey,
} from "../../sdk/index.js";
import { Done } from "./api.js";
import { hasCode } from "./errors.js";
import { type Content, KEY_FIELD } from "./events.js";
import { uploadFile } from "./media.js";
import { relationOf, textContent } from "./render.js";
import type { Cipher, Session } from "./session.js";

type Attempt<A> = Effect.Effect<A, DeliveryError>;

const Sent = Schema.Struct({ event_id: Schema.String });

/** A repeated transaction id returns the first event whatever its content, so each kind of request has its own ids. */
export const transactionId = (kind: "send" | "edit" | "react" | "redact", key: string): string =>
  shortKey(`${kind} ${key}`, 32);

/** Events are UTF-8, in which half of a surrogate pair cannot be written. */
const wellFormed = (content: Content): Content =>
  JSON.parse(
    JSON.stringify(content, (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value)),
  );

/** Undefined only for a room that is known not to be encrypted. */
const cipherFor = ({ rooms, cipher }: Session, room: string): Attempt<Cipher | undefined> =>
  Effect.flatMap(Effect.mapError(rooms.state(room, "m.room.encryption"), beforeSend), (settings) => {
    if (settings === undefined) return Effect.succeed(undefined);
    if (typeof cipher !== "string") return Effect.succeed(cipher);
    return notSent("permission", `Room ${room} is encrypted, and nothing is sent to it in the clear: ${cipher}`);
  });

/** The request that posts an event, encrypted if its room is. Our marker field stays unencrypted, for lookups. */
const posting = (
  session: Session,
  room: string,
  type: string,
  id: string,
  content: Content,
): Attempt<{ method: "PUT"; path: string; body: { json: Content } }> =>
  Effect.gen(function* () {
    const marked = wellFormed({ ...content, [KEY_FIELD]: id });
    const cipher = yield* cipherFor(session, room);
    const sealed = cipher && (yield* Effect.mapError(cipher.encrypt(room, type, marked), beforeSend));
    return {
      method: "PUT",
      path: path`/rooms/${room}/send/${sealed ? "m.room.encrypted" : type}/${id}`,
      body: { json: sealed ? { ...sealed, [KEY_FIELD]: id } : marked },
    };
  });

/** The homeserver has one refusal for every relation to an unknown event. */
const aboutMessage = missingIs("message");

export const receiptOf = ({ target, replyToId }: OutboundPart, platformMessageId: string): PartReceipt => ({
  platformMessageId,
  threadId: target.threadId,
  replyToId,
});

export const sendPart = (session: Session, part: OutboundPart): Attempt<PartReceipt> =>
  Effect.gen(function* () {
    const { target, attachment, content: bytes } = part;
    const cipher = yield* cipherFor(session, target.id);
    const upload = attachment && bytes && uploadFile(session.api, cipher, attachment, bytes, part.text);
    const file = upload && (yield* Effect.mapError(upload, beforeSend));
    if (file && cipher !== (yield* cipherFor(session, target.id))) {
      return yield* notSent("transient", "The room became encrypted during the upload");
    }
    const content = { ...textContent(part), ...file, "m.relates_to": relationOf(part) };
    const request = yield* posting(session, target.id, "m.room.message", transactionId("send", part.key), content);
    return receiptOf(part, (yield* session.api.call(request, Sent)).event_id);
  });

export const editPart = (session: Session, part: OutboundPart, of: PartReceipt): Attempt<PartReceipt> =>
  Effect.gen(function* () {
    const room = part.target.id;
    const eventId = of.platformMessageId ?? "";
    // An edit of a redacted event is accepted, and shown to nobody.
    const original =
      part.kind === "preview" ? undefined : yield* Effect.mapError(session.api.event(room, eventId), beforeSend);
    if (original?.unsigned?.redacted_because) return yield* notSent("not_found", "The message was deleted");
    const replacement = textContent(part);
    const content = {
      ...replacement,
      body: `* ${part.text}`,
      "m.new_content": replacement,
      "m.relates_to": { rel_type: "m.replace", event_id: eventId },
    };
    const request = yield* posting(session, room, "m.room.message", transactionId("edit", part.key), content);
    return yield* Effect.as(session.api.call(request, Sent), of);
  }).pipe(Effect.mapError(aboutMessage));

export const redact = ({ api }: Session, { id: room }: MessageTarget, of: PartReceipt): Attempt<void> => {
  const eventId = of.platformMessageId ?? "";
  const address = path`/rooms/${room}/redact/${eventId}/${transactionId("redact", eventId)}`;
  return Effect.mapError(api.call({ method: "PUT", path: address, body: { json: {} } }, Sent), aboutMessage);
};

export const react = (session: Session, part: OutboundPart, { messageId, emoji }: MessageReaction): Attempt<void> => {
  const content = { "m.relates_to": { rel_type: "m.annotation", event_id: messageId, key: emoji } };
  return posting(session, part.target.id, "m.reaction", transactionId("react", part.key), content).pipe(
    Effect.flatMap((request) => session.api.call({ ...request, accept: hasCode("M_DUPLICATE_ANNOTATION") }, Done)),
    Effect.mapError(aboutMessage),
  );
};
