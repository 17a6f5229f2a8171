// Discord's messages and reactions as Waybill's events.
import * as Effect from "effect/Effect";
import {
  attachmentKind,
  type DeliveryError,
  type Downloaded,
  type HttpService,
  type InboundEvent,
  ignoredEvent,
  type MessageActor,
  type MessageAttachment,
  type MessageQuote,
  type MessageTarget,
  nonEmpty,
  notSent,
  ONLY_FORWARDED,
  path,
  streamDownload,
} from "../../sdk/index.js";
import type { Rest } from "./api.js";
import { type Attachment, markdownOf } from "./content.js";
import { type Member, Message, type Post, type Reaction, type Role, type User } from "./payloads.js";
import { timeOf } from "./snowflake.js";

const DEFAULT = 0;
const REPLY = 19;
/** With an app's answers to a slash command and to a context menu. Every other type is a notice. */
const SPEECH = [DEFAULT, REPLY, 20, 23];

export const isSpeech = ({ type = DEFAULT }: Message): boolean => SPEECH.includes(type);

export const actorOf = (user: User, self: string, member?: Member): MessageActor => ({
  id: user.id,
  name: member?.nick ?? user.global_name ?? user.username ?? undefined,
  username: user.username ?? undefined,
  roles: member?.roles,
  isBot: user.bot,
  isSelf: user.id === self,
});

/** A file's address is signed and expires, so its `ref` says where to ask for a fresh one. */
const filesOf = (
  channel: string,
  messageId: string,
  files: ReadonlyArray<Attachment> = [],
): ReadonlyArray<MessageAttachment> | undefined =>
  nonEmpty(
    files.map((file) => ({
      kind: file.waveform ? "voice" : attachmentKind(file.content_type),
      name: file.filename,
      mimeType: file.content_type,
      size: file.size,
      ref: [channel, messageId, file.id].join("/"),
    })),
  );

/** Discord does not say who wrote a forwarded message. */
const forwardsIn = ({ id, message_snapshots = [] }: Post, channel: string): ReadonlyArray<MessageQuote> =>
  message_snapshots.map(({ message }) => ({
    text: markdownOf(message),
    attachments: filesOf(channel, id, message.attachments),
  }));

/** A forward is quoted as the words that it holds, which are not those of the person who forwarded it. */
export const asQuote = (post: Post, self: string, channel = post.channel_id ?? ""): MessageQuote => ({
  messageId: post.id,
  ...(forwardsIn(post, channel)[0] ?? {
    text: markdownOf(post),
    sender: actorOf(post.author, self),
    attachments: filesOf(channel, post.id, post.attachments),
  }),
});

export const downloadAttachment = (
  rest: Rest,
  http: HttpService,
  { ref = "" }: MessageAttachment,
): Effect.Effect<Downloaded, DeliveryError> => {
  const [channel = "", message = "", file] = ref.split("/");
  return Effect.flatMap(
    rest.call({ method: "GET", path: path`/channels/${channel}/messages/${message}` }, Message),
    (found) => {
      const holders = [found, ...(found.message_snapshots ?? []).map((snapshot) => snapshot.message)];
      const url = holders.flatMap(({ attachments = [] }) => attachments).find(({ id }) => id === file)?.url;
      return url === undefined ? notSent("not_found", "The file has been removed") : streamDownload(http, { url });
    },
  );
};

/** `roles` are those that the message mentions. Discord's mention list offers a bot's own role beside the bot. */
export const fromMessage = (
  message: Message,
  target: MessageTarget,
  self: string,
  roles: ReadonlyArray<Role> = [],
): InboundEvent => {
  const { id, type, channel_id: channel, mentions = [], referenced_message: replied } = message;
  if (!isSpeech(message)) return ignoredEvent(id, "a notice from Discord");
  const typed = message.content ?? "";
  const ownRole = roles.find(({ tags }) => tags?.bot_id === self)?.id;
  const unaddressed = typed.replace(/<@[!&]?(\d+)>( ?)/g, (mention, named: string, space: string) => {
    const role = roles.find((it) => it.id === named)?.name;
    return named === self || named === ownRole ? "" : role ? `@${role}${space}` : mention;
  });
  const forwards = nonEmpty(forwardsIn(message, channel));
  const markdown = markdownOf(message, unaddressed === typed ? typed : unaddressed.trim() || typed);
  const text = typed || markdown || (forwards ? ONLY_FORWARDED : "");
  const attachments = filesOf(channel, id, message.attachments);
  const mentioned = ownRole !== undefined || mentions.some((user) => user.id === self) || replied?.author.id === self;
  // Without the Message Content intent every other message is empty too, and is not for the bot.
  const isUnreadable = text === "" && attachments === undefined && (mentioned || target.kind === "direct");
  const repliedId = type === REPLY ? message.message_reference?.message_id : undefined;
  const sender = actorOf(message.author, self, message.member);
  return {
    kind: "message",
    key: id,
    message: {
      id,
      target,
      sender: message.webhook_id ? { ...sender, isBot: true } : sender,
      text,
      textForAgent: markdown === text ? undefined : markdown || undefined,
      timestamp: timeOf(id),
      mentioned,
      mentionsOthers: mentions.some((user) => user.id !== self) || undefined,
      attachments,
      unreadable: isUnreadable ? "a message whose content Discord does not show to this bot" : undefined,
      // The core looks a quoted forward up, and so knows that it was forwarded into this chat.
      quote:
        replied && !replied.message_snapshots?.length
          ? asQuote(replied, self, replied.channel_id ?? channel)
          : repliedId
            ? { messageId: repliedId, text: "" }
            : undefined,
      forwards,
    },
  };
};

/** A server's own emoji has no character, so it is given by name. */
export const fromReaction = (reaction: Reaction, key: string, target: MessageTarget, self: string): InboundEvent => {
  const { user_id: id, member, emoji, message_id } = reaction;
  const text = emoji.id ? `:${emoji.name ?? emoji.id}:` : (emoji.name ?? "");
  const sender = actorOf(member?.user ?? { id }, self, member);
  return { kind: "reaction", key, message: { id: message_id, target, sender, text } };
};
