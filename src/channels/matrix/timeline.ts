// What a sync brings, and the whole of what happened in a room since the last one.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { DeliveryError } from "../../sdk/index.js";
import type { MatrixApi } from "./api.js";
import { POLL_TYPES } from "./content.js";
import { isRoomEvent, type RoomEvent } from "./events.js";
import { STATE_TYPES } from "./rooms.js";

const { Struct, optional } = Schema;
const Names = Schema.optionalWith(Schema.Array(Schema.String), { nullable: true });
/** Each event is decoded separately, so one unreadable event does not fail the batch. */
const events = { events: optional(Schema.Array(Schema.Unknown)) };
const byId = <A, I>(value: Schema.Schema<A, I>): Schema.optional<Schema.Schema<Record<string, A>, Record<string, I>>> =>
  optional(Schema.Record({ key: Schema.String, value }));

const JoinedRoom = Struct({
  state: optional(Struct(events)),
  timeline: optional(Struct({ ...events, limited: optional(Schema.Boolean), prev_batch: optional(Schema.String) })),
});
export type JoinedRoom = typeof JoinedRoom.Type;

export const Sync = Struct({
  next_batch: Schema.String,
  rooms: optional(
    Struct({
      join: byId(JoinedRoom),
      invite: byId(Struct({ invite_state: optional(Struct(events)) })),
      leave: byId(Schema.Unknown),
    }),
  ),
  to_device: optional(Struct(events)),
  device_lists: optional(Struct({ changed: Names, left: Names })),
  device_one_time_keys_count: byId(Schema.Number),
  device_unused_fallback_key_types: Names,
});
export type Sync = typeof Sync.Type;

const types = [
  "m.room.message",
  "m.room.encrypted",
  "m.sticker",
  "m.reaction",
  "m.room.redaction",
  ...POLL_TYPES,
  "m.room.member",
  ...STATE_TYPES,
];
const NOTHING = { not_types: ["*"] };

export const SYNC_FILTER: string = JSON.stringify({
  presence: NOTHING,
  account_data: NOTHING,
  room: {
    timeline: { types, limit: 50 },
    state: { types, lazy_load_members: true },
    ephemeral: NOTHING,
    account_data: NOTHING,
  },
});

/** Oldest first. A sync holds only the end of a long backlog, and the rest is fetched here. */
export const eventsSince = Effect.fnUntraced(function* (
  api: MatrixApi,
  room: string,
  { timeline }: JoinedRoom,
  since: string,
): Effect.fn.Return<ReadonlyArray<unknown>, DeliveryError> {
  const pages: Array<ReadonlyArray<unknown>> = [];
  let from = timeline?.limited ? timeline.prev_batch : undefined;
  while (from !== undefined) {
    const { chunk, end } = yield* api.history(room, { types }, from, since);
    pages.push(chunk);
    from = end === from || end === since ? undefined : end;
  }
  return [...pages.flat().reverse(), ...(timeline?.events ?? [])];
});

/** How many events at the start were there before the bot was invited, or before it joined uninvited. */
export const countHistory = (events: ReadonlyArray<unknown>, userId: string): number => {
  const becomes =
    (membership: string) =>
    (event: unknown): event is RoomEvent =>
      isRoomEvent(event) &&
      event.type === "m.room.member" &&
      event.state_key === userId &&
      event.content.membership === membership &&
      event.unsigned?.prev_content?.membership !== membership;
  const joined = events.findLastIndex(becomes("join"));
  const join = events[joined];
  if (!isRoomEvent(join)) return 0;
  const invited = join.unsigned?.prev_content?.membership === "invite";
  return 1 + (invited ? events.slice(0, joined).findLastIndex(becomes("invite")) : joined);
};
