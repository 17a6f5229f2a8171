import * as Schema from "effect/Schema";
import { decodeEvent, deletionEvent, findAtName, type InboundEvent, ignoredEvent } from "../../sdk/index.js";
import type { BotUser } from "./auth.js";
import { WHISPER_SCOPES } from "./config.js";

export const ChatMessage = Schema.Struct({
  message_id: Schema.String,
  broadcaster_user_id: Schema.String,
  broadcaster_user_login: Schema.String,
  source_broadcaster_user_id: Schema.optional(Schema.NullOr(Schema.String)),
  chatter_user_id: Schema.String,
  chatter_user_login: Schema.String,
  chatter_user_name: Schema.optional(Schema.String),
  message: Schema.Struct({ text: Schema.String }),
  badges: Schema.optional(Schema.Array(Schema.Struct({ set_id: Schema.String }))),
  reply: Schema.optional(
    Schema.NullOr(
      Schema.Struct({
        parent_message_id: Schema.String,
        parent_message_body: Schema.String,
        parent_user_id: Schema.String,
        parent_user_name: Schema.optional(Schema.String),
      }),
    ),
  ),
});

export const toEvent = (frameId: string, event: unknown, bot: BotUser): InboundEvent =>
  decodeEvent(ChatMessage, frameId, event, (chat) => {
    const { message_id: id, broadcaster_user_id: channelId, reply } = chat;
    // Its sender is in another streamer's chat, which this account may have joined too.
    if ((chat.source_broadcaster_user_id ?? channelId) !== channelId)
      return ignoredEvent(id, "shared from another channel");
    const { text } = chat.message;
    const { mentioned, rest } = findAtName(text, bot.login);
    return {
      kind: "message",
      key: id,
      message: {
        id,
        target: { kind: "channel", id: chat.broadcaster_user_login, nativeChannelId: channelId },
        sender: {
          id: chat.chatter_user_id,
          username: chat.chatter_user_login,
          name: chat.chatter_user_name,
          roles: chat.badges?.map((badge) => badge.set_id),
          isSelf: chat.chatter_user_id === bot.id,
        },
        text,
        textForAgent: rest,
        mentioned: mentioned || reply?.parent_user_id === bot.id,
        quote: reply
          ? {
              messageId: reply.parent_message_id,
              text: reply.parent_message_body,
              sender: {
                id: reply.parent_user_id,
                name: reply.parent_user_name,
                isSelf: reply.parent_user_id === bot.id,
              },
            }
          : undefined,
      },
    };
  });

export const Deletion = Schema.Struct({ message_id: Schema.String });

export const toDeletion = (frameId: string, event: unknown): InboundEvent =>
  decodeEvent(Deletion, frameId, event, ({ message_id: id }) => deletionEvent([id]));

export const Whisper = Schema.Struct({
  whisper_id: Schema.String,
  from_user_id: Schema.String,
  from_user_login: Schema.String,
  from_user_name: Schema.optional(Schema.String),
  whisper: Schema.Struct({ text: Schema.String }),
});

export const fromWhisper = (frameId: string, event: unknown, bot: BotUser): InboundEvent =>
  decodeEvent(Whisper, frameId, event, ({ whisper_id: id, from_user_id: from, whisper, ...names }) => {
    if (!bot.scopes.includes(WHISPER_SCOPES[0]))
      return ignoredEvent(id, `a whisper, which cannot be answered without the scope ${WHISPER_SCOPES[0]}`);
    const sender = { id: from, username: names.from_user_login, name: names.from_user_name };
    return {
      kind: "message",
      key: id,
      message: { id, target: { kind: "direct", id: `whisper:${from}` }, sender, text: whisper.text },
    };
  });
