import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  decodeWebhookBody,
  ignoredEvent,
  type KeyValues,
  type MessageReceiveAdapter,
  parseJson,
  type Receiver,
  shortKey,
  verifyHmac,
} from "../../sdk/index.js";
import type { TalkConfig } from "./config.js";
import type { Room, TalkHistory } from "./history.js";
import { type Audience, asThread, eventKey, fromHistory, fromWebhook, isShare } from "./inbound.js";

const CATCH_UP_EVERY_MS = 60_000;

const Subject = Schema.Struct({ id: Schema.Union(Schema.String, Schema.Int) });
const Activity = Schema.Struct({ type: Schema.String, object: Subject, target: Schema.optional(Subject) });
const hasId = Schema.is(Schema.Struct({ id: Schema.Int }));

/**
 * The id up to which a room's history has been read. The user may be in rooms without the bot, so a room gets a cursor
 * only from its first webhook. Later webhooks do not advance it, since there may be a gap before them.
 */
const readUpTo = (room: string | number): string => `room:${room}`;

export const makeReceive = (
  { webhookSecret: secret }: TalkConfig,
  audience: Audience,
  history: TalkHistory | undefined,
  state: KeyValues,
): MessageReceiveAdapter => {
  const noteRoom = Effect.fnUntraced(function* ({
    type,
    object,
    target,
  }: typeof Activity.Type): Effect.fn.Return<void, AdapterError> {
    if (type === "Leave") return yield* state.remove(readUpTo(object.id));
    if (type !== "Create" || target === undefined || !Number.isSafeInteger(Number(object.id))) return;
    const known = yield* state.get(readUpTo(target.id), Schema.Number);
    if (known === undefined) yield* state.set(readUpTo(target.id), Number(object.id));
  });

  const catchUp = ({ page }: TalkHistory, room: Room, receiver: Receiver): Effect.Effect<void, AdapterError> =>
    Effect.gen(function* () {
      const latest = hasId(room.lastMessage) ? room.lastMessage.id : Number.POSITIVE_INFINITY;
      const position = state.get(readUpTo(room.token), Schema.Number);
      for (let from = yield* position; from !== undefined && from < latest; from = yield* position) {
        const { chats, next } = yield* page(room.token, "newer", from);
        // The bot may have been removed from the room meanwhile.
        if (next === undefined || (yield* position) === undefined) return;
        yield* (yield* receiver.accept(chats.map((chat) => fromHistory(chat, room, audience)))).recorded;
        yield* state.set(readUpTo(room.token), next);
      }
    }).pipe(
      Effect.catchIf(
        (error) => error._tag === "DeliveryError" && error.kind !== "auth",
        (error) => Effect.logWarning(`Conversation ${room.token} could not be caught up: ${error.message}`),
      ),
    );

  return {
    webhook: Effect.fnUntraced(function* (request, receiver) {
      const { headers, body } = request;
      const signature = headers["x-nextcloud-talk-signature"]?.toLowerCase();
      yield* verifyHmac({
        signature,
        secret,
        signed: [headers["x-nextcloud-talk-random"] ?? "", body],
        encoding: "hex",
      });
      const activity = yield* decodeWebhookBody(request, Activity);
      const { type, object, target } = activity;
      yield* receiver.accept([
        target && (type === "Create" || (type === "Activity" && isShare(parseJson(body))))
          ? fromWebhook(eventKey(String(target.id), object.id), parseJson(body), audience)
          : ignoredEvent(shortKey(body.toString(), 32), `an activity of type ${type}`),
      ]);
      // If the store is down, the event is buffered, and the room's next webhook sets the cursor.
      if (history) yield* Effect.ignore(noteRoom(activity));
      return {};
    }),
    fetchThread:
      history &&
      (({ id, target }, limit) =>
        Effect.map(history.thread(target.id, Number(target.threadId), Number(id), limit), (chats) =>
          asThread(chats, audience),
        )),
    source:
      history &&
      ((context) =>
        history.rooms.pipe(
          Effect.tap(context.ready),
          Effect.flatMap(Effect.forEach((room) => catchUp(history, room, context))),
          Effect.zipRight(Effect.sleep(CATCH_UP_EVERY_MS)),
          Effect.forever,
        )),
  };
};
