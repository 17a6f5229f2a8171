import * as Schema from "effect/Schema";
import { contentKey, decodeEvent, epochMillis, findAtName, type InboundEvent, Md, maybe } from "../../sdk/index.js";
import { Id } from "./api.js";

const Text = maybe(Schema.String);

const Update = Schema.Struct({
  event_name: Schema.String,
  message: Schema.Struct({
    message_id: Id,
    from: Schema.Struct({ id: Id, display_name: Text, is_bot: Schema.optional(Schema.Boolean) }),
    chat: Schema.Struct({ id: Id, chat_type: Schema.Literal("PRIVATE", "GROUP") }),
    date: Schema.optional(Schema.Number),
    text: Text,
    caption: Text,
    // The reference says `photo`, and the service is reported to send `photo_url`.
    photo: Text,
    photo_url: Text,
    voice_url: Text,
  }),
});

export const toEvent = (update: unknown, botName: string | undefined): InboundEvent =>
  decodeEvent(Update, contentKey(update), update, ({ event_name: name, message }) => {
    const { from, chat, date, voice_url: voice } = message;
    const ref = message.photo_url || message.photo || voice;
    const id = String(message.message_id);
    const key = `${chat.id}/${id}`;
    const text = message.text || message.caption || (name === "message.sticker.received" ? Md.describe("Sticker") : "");
    const inGroup = chat.chat_type === "GROUP";
    return {
      kind: "message",
      key,
      message: {
        id,
        target: { kind: inGroup ? "group" : "direct", id: String(chat.id) },
        sender: { id: String(from.id), name: from.display_name, isBot: from.is_bot },
        text,
        textForAgent: inGroup && botName ? findAtName(text, botName).rest : undefined,
        // Zalo shows a bot only the group messages that name it or reply to it.
        mentioned: inGroup,
        timestamp: epochMillis(date),
        attachments: ref ? [{ kind: ref === voice ? "voice" : "image", ref }] : undefined,
        unreadable: text || ref ? undefined : "a kind of Zalo message that bots are not shown",
      },
    };
  });
