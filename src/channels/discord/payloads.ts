// The fields that we read of what Discord sends, and no others.
import * as Schema from "effect/Schema";
import { Content } from "./content.js";
import { Snowflake } from "./snowflake.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.NullOr(Schema.String));
const Amount = optional(Schema.Number);
const list = <A, I>(item: Schema.Schema<A, I>): Schema.optional<Schema.Array$<Schema.Schema<A, I>>> =>
  optional(Schema.Array(item));

export const User = Struct({ id: Snowflake, username: Text, global_name: Text, bot: optional(Schema.Boolean) });
export type User = typeof User.Type;

export const Member = Struct({ nick: Text, roles: list(Schema.String), user: optional(User) });
export type Member = typeof Member.Type;

const post = {
  ...Content.fields,
  id: Snowflake,
  author: User,
  message_snapshots: list(Struct({ message: Content })),
};
const Post = Struct({ ...post, channel_id: optional(Snowflake) });
export type Post = typeof Post.Type;

export const Message = Struct({
  ...post,
  channel_id: Snowflake,
  guild_id: optional(Snowflake),
  type: Amount,
  flags: Amount,
  member: optional(Member),
  webhook_id: Text,
  edited_timestamp: Text,
  mention_roles: list(Schema.String),
  message_reference: optional(Struct({ message_id: Text })),
  referenced_message: optional(Schema.NullOr(Post)),
});
export type Message = typeof Message.Type;

/** One message, or several at once. */
export const Deletion = Struct({ id: optional(Snowflake), ids: list(Snowflake) });

export const Role = Struct({ id: Snowflake, name: Text, tags: optional(Struct({ bot_id: Text })) });
export type Role = typeof Role.Type;

export const Channel = Struct({
  id: Snowflake,
  type: Schema.Number,
  name: Text,
  parent_id: Text,
  last_message_id: optional(Schema.NullOr(Snowflake)),
});
export type Channel = typeof Channel.Type;

export const Reaction = Struct({
  user_id: Snowflake,
  channel_id: Snowflake,
  message_id: Snowflake,
  guild_id: optional(Snowflake),
  member: optional(Member),
  emoji: Struct({ id: Text, name: Text }),
});
export type Reaction = typeof Reaction.Type;

export const Guild = Struct({ id: Snowflake, channels: Schema.Array(Channel), threads: list(Channel) });
export type Guild = typeof Guild.Type;

export const Ready = Struct({
  session_id: Schema.String,
  resume_gateway_url: Schema.String,
  guilds: Schema.Array(Struct({ id: Snowflake })),
});
export type Ready = typeof Ready.Type;

export const Frame = Struct({
  op: Schema.Number,
  d: optional(Schema.Unknown),
  s: optional(Schema.NullOr(Schema.Number)),
  t: Text,
});
export type Frame = typeof Frame.Type;

export const Hello = Struct({ heartbeat_interval: Schema.Positive });
