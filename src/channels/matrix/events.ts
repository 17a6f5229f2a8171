// The fields that we read of Matrix's events, and no others.
import * as Schema from "effect/Schema";

const { Struct, optional } = Schema;
const Text = optional(Schema.NullOr(Schema.String));

/** Our custom fields in an event's content. The first holds a hash of the part's idempotency key. */
export const KEY_FIELD = "dev.waybill.key";
export const ORIGIN_FIELD = "dev.waybill.origin";
export const DRAFT_FIELD = "dev.waybill.draft";

export const Content = Schema.Record({ key: Schema.String, value: Schema.Unknown });
export type Content = typeof Content.Type;

/** The homeserver guarantees these fields, except `content`, which is whatever the sender wrote. */
const RoomEvent = Struct({
  event_id: Schema.String,
  type: Schema.String,
  sender: Schema.String,
  origin_server_ts: Schema.Finite,
  state_key: optional(Schema.String),
  /** Room versions from 11 on have it in `content`. */
  redacts: optional(Schema.Unknown),
  content: Content,
  unsigned: optional(
    Struct({
      prev_content: optional(Content),
      "m.relations": optional(Content),
      redacted_because: optional(Struct({ sender: optional(Schema.String) })),
    }),
  ),
});
export type RoomEvent = typeof RoomEvent.Type;
export const isRoomEvent: (value: unknown) => value is RoomEvent = Schema.is(RoomEvent);

export const Relation = Struct({
  rel_type: Text,
  event_id: Text,
  key: Text,
  is_falling_back: optional(Schema.Boolean),
  "m.in_reply_to": optional(Struct({ event_id: Text })),
});

export const MessageContent = Struct({
  msgtype: Schema.String,
  body: Schema.String,
  format: Text,
  formatted_body: Text,
  filename: Text,
  url: Text,
  file: optional(Struct({ url: Schema.String })),
  geo_uri: Text,
  info: optional(Schema.NullOr(Struct({ mimetype: Text, size: optional(Schema.NullOr(Schema.Finite)) }))),
  "m.mentions": optional(Struct({ user_ids: optional(Schema.Array(Schema.String)) })),
  "m.relates_to": optional(Schema.NullOr(Relation)),
});
export type MessageContent = typeof MessageContent.Type;
