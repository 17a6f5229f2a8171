// The fields that we read of what Telegram sends, and no others.
import * as Schema from "effect/Schema";
import { Id } from "./api.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.String);
const Flag = optional(Schema.Boolean);
const Amount = optional(Schema.Number);

/** A user or a chat: either can be a sender. */
const UserOrChat = Struct({
  id: Id,
  type: Text,
  is_bot: Flag,
  title: Text,
  first_name: Text,
  last_name: Text,
  username: Text,
});
export type UserOrChat = typeof UserOrChat.Type;

const Entities = optional(
  Schema.Array(
    Struct({ type: Schema.String, offset: Schema.Int, length: Schema.Int, url: Text, user: optional(UserOrChat) }),
  ),
);
const Media = Struct({ file_id: Schema.String, file_name: Text, mime_type: Text, file_size: Amount });
export type Media = typeof Media.Type;

const place = { message_id: Id, chat: UserOrChat, message_thread_id: optional(Id), is_topic_message: Flag };
const Place = Struct(place);
export type Place = typeof Place.Type;

const words = { from: optional(UserOrChat), sender_chat: optional(UserOrChat), text: Text, caption: Text };

export const Message = Struct({
  ...place,
  ...words,
  date: Amount,
  entities: Entities,
  caption_entities: Entities,
  media_group_id: optional(Id),
  reply_to_message: optional(Struct({ message_id: Id, ...words, forum_topic_created: optional(Schema.Unknown) })),
  quote: optional(Struct({ text: Schema.String })),
  forward_origin: optional(
    Struct({ sender_user: optional(UserOrChat), sender_chat: optional(UserOrChat), chat: optional(UserOrChat) }),
  ),
  photo: optional(Schema.Array(Media)),
  voice: optional(Media),
  audio: optional(Media),
  video: optional(Media),
  video_note: optional(Media),
  animation: optional(Media),
  document: optional(Media),
  sticker: optional(Struct({ emoji: Text })),
  location: optional(Struct({ latitude: Schema.Number, longitude: Schema.Number })),
  venue: optional(Struct({ title: Text, address: Text })),
  contact: optional(Struct({ phone_number: Text, first_name: Text, last_name: Text })),
  poll: optional(Struct({ question: Text, options: Schema.Array(Struct({ text: Text })) })),
  dice: optional(Struct({ emoji: Text, value: Amount })),
});
export type Message = typeof Message.Type;

export const CallbackQuery = Struct({ id: Id, from: UserOrChat, message: optional(Place), data: Text });
export type CallbackQuery = typeof CallbackQuery.Type;

const Reactions = Schema.Array(Struct({ emoji: Text }));
export const Reaction = Struct({
  message_id: Id,
  chat: UserOrChat,
  user: optional(UserOrChat),
  actor_chat: optional(UserOrChat),
  date: Amount,
  old_reaction: Reactions,
  new_reaction: Reactions,
});
export type Reaction = typeof Reaction.Type;

/** Its content is decoded separately, so one unreadable update does not fail the batch. */
export const Update = Struct({
  update_id: Schema.Int,
  message: optional(Schema.Unknown),
  channel_post: optional(Schema.Unknown),
  callback_query: optional(Schema.Unknown),
  message_reaction: optional(Schema.Unknown),
});
export type Update = typeof Update.Type;

export const ALLOWED_UPDATES: ReadonlyArray<string> = Object.keys(Update.fields).filter((name) => name !== "update_id");
