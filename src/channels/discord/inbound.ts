// Discord's messages and button presses as Waybill's events.
import * as Effect from "effect/Effect";
import {
  attachmentKind,
  type DeliveryError,
  download,
  type HttpService,
  type InboundEvent,
  ignoredEvent,
  type MessageActor,
  type MessageAttachment,
  type MessageTarget,
  notSent,
  ONLY_FORWARDED,
  path,
} from "../../sdk/index.js";
import type { Rest } from "./api.js";
import { dataIn } from "./buttons.js";
import { type Attachment, type Member, Message, type Press, type User } from "./payloads.js";
import { timeOf } from "./snowflake.js";

const DEFAULT = 0;
const REPLY = 19;

const actorOf = (user: User, self: string, member?: Member): MessageActor => ({
  id: user.id,
  name: member?.nick ?? user.global_name ?? user.username ?? undefined,
  username: user.username ?? undefined,
  roles: member?.roles,
  isBot: user.bot,
  isSelf: user.id === self,
});

/** A text description of messages that have no text, such as stickers. */
const describeContent = ({ sticker_items: [sticker] = [], poll, message_snapshots }: Message): string => {
  if (message_snapshots?.length) return ONLY_FORWARDED;
  if (sticker) return `[Sticker: ${sticker.name}]`;
  if (poll)
    return `[Poll: ${[poll.question, ...poll.answers.map((a) => a.poll_media)].map(({ text }) => text).join(" / ")}]`;
  return "";
};

/** A file's address is signed and expires, so its `ref` says where to ask for a fresh one. */
const attachmentOf = (message: Message, file: Attachment): MessageAttachment => ({
  kind: file.waveform ? "voice" : attachmentKind(file.content_type ?? undefined),
  name: file.filename ?? undefined,
  mimeType: file.content_type ?? undefined,
  size: file.size,
  ref: [message.channel_id, message.id, file.id].join("/"),
});

export const downloadAttachment = (
  rest: Rest,
  http: HttpService,
  { ref = "" }: MessageAttachment,
): Effect.Effect<Uint8Array, DeliveryError> => {
  const [channel = "", message = "", file] = ref.split("/");
  return Effect.flatMap(
    rest.call({ method: "GET", path: path`/channels/${channel}/messages/${message}` }, Message),
    (found) => {
      const url = found.attachments?.find(({ id }) => id === file)?.url;
      return url === undefined ? notSent("not_found", "The file has been removed") : download(http, { url });
    },
  );
};

export const fromMessage = (message: Message, target: MessageTarget, self: string): InboundEvent => {
  const { id, type = DEFAULT, referenced_message: replied } = message;
  if (type !== DEFAULT && type !== REPLY) return ignoredEvent(id, "a notice from Discord");
  const text = message.content || describeContent(message);
  const unaddressed = text.replace(/<@!?(\d+)> ?/g, (mention, named) => (named === self ? "" : mention));
  const sender = actorOf(message.author, self, message.member);
  const snapshot = message.message_snapshots?.[0]?.message;
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target,
      sender: message.webhook_id ? { ...sender, isBot: true } : sender,
      text,
      textForAgent: (unaddressed !== text && unaddressed.trim()) || undefined,
      timestamp: timeOf(id),
      mentioned: message.mentions?.some((user) => user.id === self) === true || replied?.author.id === self,
      attachments: message.attachments?.map((file) => attachmentOf(message, file)),
      quote: replied
        ? { messageId: replied.id, text: replied.content ?? "", sender: actorOf(replied.author, self) }
        : undefined,
      // Discord does not say who wrote a forwarded message.
      forwarded: snapshot && { text: snapshot.content ?? "" },
    },
  };
};

export const fromPress = (press: Press, target: MessageTarget, self: string): InboundEvent => {
  const user = press.member?.user ?? press.user;
  if (user === undefined) return ignoredEvent(press.id, "a button press with no sender");
  return {
    kind: "interaction",
    key: press.id,
    message: {
      id: press.message.id,
      target,
      sender: actorOf(user, self, press.member),
      text: dataIn(press.data.custom_id),
      timestamp: timeOf(press.id),
    },
  };
};
