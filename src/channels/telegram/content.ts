// What a Telegram message says and carries.
import { type AttachmentKind, attachmentKind, type MessageAttachment } from "../../sdk/index.js";
import type { Bot } from "./api.js";
import type { Media, Message } from "./updates.js";

export const joined = (separator: string, ...pieces: ReadonlyArray<string | undefined>): string =>
  pieces.filter(Boolean).join(separator);

/** A text description of messages that have no text, such as stickers and locations. */
export const describeContent = ({ sticker, location, venue, contact, poll, dice }: Message): string => {
  if (sticker) return `[${joined(": ", "Sticker", sticker.emoji)}]`;
  if (location)
    return `[Location: ${joined(", ", venue?.title, venue?.address, `${location.latitude}, ${location.longitude}`)}]`;
  if (contact) return `[Contact: ${joined(" ", contact.first_name, contact.last_name, contact.phone_number)}]`;
  if (poll) return `[Poll: ${joined(" / ", poll.question, ...poll.options.map(({ text }) => text))}]`;
  if (dice) return `[Dice: ${joined(" ", dice.emoji, dice.value?.toString())}]`;
  return "";
};

const attachment = (kind: AttachmentKind, media: Media, mimeType = media.mime_type): MessageAttachment => ({
  kind,
  name: media.file_name,
  mimeType,
  size: media.file_size,
  ref: media.file_id,
});

export const attachmentOf = (message: Message): MessageAttachment | undefined => {
  const { voice, audio, document } = message;
  const largestPhoto = message.photo?.at(-1);
  const video = message.video ?? message.video_note ?? message.animation;
  if (largestPhoto) return attachment("image", largestPhoto, "image/jpeg");
  if (voice) return attachment("voice", voice);
  if (audio) return attachment("audio", audio);
  if (video) return attachment("video", video);
  return document && attachment(attachmentKind(document.mime_type), document);
};

export interface Addressing {
  readonly mentioned: boolean;
  /** It begins with `/command@otherbot`. */
  readonly forAnotherBot: boolean;
  /** Without the bot's name, and with the address of each link written out. */
  readonly textForAgent: string;
}

export const addressing = (text: string, message: Message, bot: Bot): Addressing => {
  const ownName = `@${bot.username?.toLowerCase()}`;
  let mentioned = false;
  let forAnotherBot = false;
  let kept = "";
  let read = 0;
  for (const { type, offset, length, url, user } of message.entities ?? message.caption_entities ?? []) {
    if (offset < read) continue;
    const end = offset + length;
    const [command = "", name] = text.slice(offset, end).split("@");
    const namesBot = type === "text_mention" ? String(user?.id) === bot.id : `@${name?.toLowerCase()}` === ownName;
    const isCommand = type === "bot_command";
    if (namesBot && (isCommand || type === "mention" || type === "text_mention")) {
      mentioned = true;
      kept += text.slice(read, offset) + (isCommand ? command : "");
      read = !isCommand && text[end] === " " ? end + 1 : end;
    } else if (type === "text_link" && url !== undefined) {
      kept += `${text.slice(read, end)} (${url})`;
      read = end;
    } else if (isCommand && offset === 0 && name !== undefined) forAnotherBot = true;
  }
  // A message that is nothing but the bot's name is still something to answer.
  return { mentioned, forAnotherBot, textForAgent: read === 0 ? text : (kept + text.slice(read)).trim() || text };
};
