// The fields that we read of what Telegram sends, and no others.
import * as Schema from "effect/Schema";
import { lenient } from "../../sdk/index.js";
import { Id } from "./api.js";
import { Location, mediaFields } from "./files.js";
import { RichMessage } from "./richMessage.js";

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

const Entity = Struct({
  type: Schema.String,
  offset: Schema.Int,
  length: Schema.Int,
  url: Text,
  language: Text,
  user: optional(UserOrChat),
});
export type Entity = typeof Entity.Type;

const name = { first_name: Text, last_name: Text };
const amount = { currency: Schema.String, total_amount: Schema.Number };

const Content = Struct({
  ...mediaFields,
  text: Text,
  caption: Text,
  entities: optional(Schema.Array(Entity)),
  caption_entities: optional(Schema.Array(Entity)),
  rich_message: lenient(RichMessage),
  paid_media: lenient(Struct({ paid_media: Schema.Array(Struct(mediaFields)) })),
  sticker: lenient(Struct({ emoji: Text })),
  location: lenient(Location),
  venue: lenient(Struct({ title: Text, address: Text, location: optional(Location) })),
  contact: lenient(Struct({ ...name, phone_number: Text })),
  poll: lenient(
    Struct({
      question: Text,
      description: Text,
      options: Schema.Array(Struct({ text: Text })),
      media: optional(Struct(mediaFields)),
    }),
  ),
  dice: lenient(Struct({ emoji: Text, value: Amount })),
  checklist: lenient(
    Struct({ title: Text, tasks: Schema.Array(Struct({ text: Schema.String, completion_date: Amount })) }),
  ),
  game: lenient(Struct({ title: Text, description: Text })),
  invoice: lenient(Struct({ ...amount, title: Text, description: Text })),
  successful_payment: lenient(Struct(amount)),
  giveaway: lenient(Struct({ prize_description: Text })),
  web_app_data: lenient(Struct({ button_text: Text, data: Text })),
  users_shared: lenient(Struct({ users: Schema.Array(Struct({ ...name, user_id: Id })) })),
  chat_shared: lenient(Struct({ chat_id: Id, title: Text })),
  reply_markup: lenient(Struct({ inline_keyboard: Schema.Array(Schema.Array(Struct({ text: Text, url: Text }))) })),
});
export type Content = typeof Content.Type;

const place = {
  message_id: Id,
  chat: UserOrChat,
  message_thread_id: optional(Id),
  is_topic_message: Flag,
  direct_messages_topic: optional(Struct({ topic_id: Id, user: optional(UserOrChat) })),
};
const Place = Struct(place);
export type Place = typeof Place.Type;

const Origin = Struct({
  sender_user: optional(UserOrChat),
  sender_chat: optional(UserOrChat),
  chat: optional(UserOrChat),
  sender_user_name: Text,
});
export type Origin = typeof Origin.Type;

const author = { from: optional(UserOrChat), sender_chat: optional(UserOrChat), forward_origin: optional(Origin) };

export const Message = Struct({
  ...place,
  ...author,
  ...Content.fields,
  date: Amount,
  media_group_id: optional(Id),
  guest_query_id: optional(Id),
  reply_to_message: optional(
    Struct({ message_id: Id, ...author, ...Content.fields, forum_topic_created: optional(Schema.Unknown) }),
  ),
  external_reply: lenient(Struct({ origin: Origin, ...Content.fields })),
  reply_to_story: lenient(Struct({ chat: UserOrChat })),
  quote: optional(Struct({ text: Schema.String })),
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
  edited_message: optional(Schema.Unknown),
  edited_channel_post: optional(Schema.Unknown),
  guest_message: optional(Schema.Unknown),
  business_message: optional(Schema.Unknown),
  callback_query: optional(Schema.Unknown),
  message_reaction: optional(Schema.Unknown),
});
export type Update = typeof Update.Type;

export const ALLOWED_UPDATES: ReadonlyArray<string> = Object.keys(Update.fields).filter((name) => name !== "update_id");
