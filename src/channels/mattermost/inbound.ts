// Mattermost's posts as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  emojiNamed,
  type InboundEvent,
  ignoredEvent,
  lenient,
  Md,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
  maybe,
  nonEmpty,
} from "../../sdk/index.js";
import type { Bot, RawPost } from "./api.js";

const { Struct, optional } = Schema;
const Text = optional(Schema.String);
const Words = lenient(Schema.String);
const Anything = optional(Schema.Unknown);

const File = Struct({ id: Schema.String, name: Text, mime_type: Text, size: optional(Schema.Number) });

const Card = Struct({
  pretext: Words,
  author_name: Words,
  title: Words,
  title_link: Words,
  text: Words,
  fields: lenient(Schema.Array(Struct({ title: Words, value: lenient(Schema.Union(Schema.String, Schema.Number)) }))),
  image_url: Words,
  footer: Words,
  fallback: Words,
});

const postFields = {
  channel_id: Schema.String,
  user_id: Schema.String,
  root_id: Text,
  type: Text,
  message: Schema.String,
  props: maybe(
    Struct({
      from_bot: Anything,
      from_webhook: Anything,
      waybill_origin: Anything,
      attachments: lenient(Schema.Array(Card)),
    }),
  ),
};
const Files = maybe(Schema.Array(File));
const LinkedPost = Struct({ ...postFields, metadata: optional(Struct({ files: Files })) });
type LinkedPost = typeof LinkedPost.Type;

/** Forwarding a post sends a link to it, which the server expands in `embeds`. */
export const Post = Struct({
  ...postFields,
  metadata: optional(
    Struct({ files: Files, embeds: lenient(Schema.Array(Struct({ data: lenient(Struct({ post: LinkedPost })) }))) }),
  ),
});

export const Reaction = Struct({
  user_id: Schema.String,
  post_id: Schema.String,
  emoji_name: Schema.String,
  create_at: Schema.Number,
});

/** Facts about a post that come from its WebSocket event or its channel. */
export interface PostContext {
  readonly channelType: string;
  readonly channelName?: string;
  readonly senderName?: string;
}

export interface InboundOptions {
  readonly bot: Bot;
  readonly replyInThread: boolean;
}

const KINDS: Readonly<Record<string, MessageTarget["kind"]>> = { D: "direct", G: "group" };

export const kindOfChannel = (type: string): MessageTarget["kind"] => KINDS[type] ?? "channel";

/** A username may hold dots and dashes, so trailing ones count as punctuation only when no name character follows. */
const withoutName = (text: string, username: string): string =>
  text.replace(/(?<![\p{L}\p{N}])@([\w.-]*\w) ?/gu, (mention, name: string) =>
    name.toLowerCase() === username ? "" : mention,
  );

const cardOf = (card: typeof Card.Type): string =>
  Md.lines(
    card.pretext,
    card.author_name,
    Md.link(card.title, card.title_link),
    card.text,
    ...(card.fields ?? []).map(({ title, value }) => Md.join(": ", [title, value?.toString()])),
    card.image_url && Md.describe("Image", card.image_url),
    card.footer,
  ) ||
  (card.fallback ?? "");

export const isNotice = ({ type }: LinkedPost): boolean => type?.startsWith("system_") === true;

export const asQuote = (
  { user_id, message, props, metadata }: LinkedPost,
  bot: Bot,
): MessageQuote & { readonly sender: MessageActor } => {
  const byWebhook = String(props?.from_webhook) === "true";
  return {
    text: Md.paragraphs(message, ...(props?.attachments ?? []).map(cardOf)),
    sender: {
      // A webhook posts under the id of the person who made it, for anyone who has its address.
      id: byWebhook ? `webhook:${user_id}` : user_id,
      isBot: String(props?.from_bot) === "true" || byWebhook,
      isSelf: user_id === bot.id,
    },
    attachments: metadata?.files?.map(({ id: ref, name, mime_type: mimeType, size }) => ({
      kind: attachmentKind(mimeType),
      name,
      mimeType,
      size,
      ref,
    })),
  };
};

export const toEvent = (raw: RawPost, postContext: PostContext, { bot, replyInThread }: InboundOptions): InboundEvent =>
  decodeEvent(Post, raw.id, raw, (post) => {
    const { id } = raw;
    const { text, sender, attachments } = asQuote(post, bot);
    if (isNotice(post)) return ignoredEvent(id, "a notice from Mattermost");
    const kind = kindOfChannel(postContext.channelType);
    const unaddressed = withoutName(text, bot.username);
    const mentioned = unaddressed !== text;
    const linked = (post.metadata?.embeds ?? []).flatMap(({ data }) => (data ? asQuote(data.post, bot) : []));
    const startsThread = replyInThread && mentioned && kind !== "direct";
    return {
      kind: "message",
      key: id,
      message: {
        id,
        target: {
          kind,
          id: post.channel_id,
          label: postContext.channelName || undefined,
          threadId: post.root_id || (startsThread ? id : undefined),
        },
        sender: { ...sender, username: postContext.senderName?.replace(/^@/, "") },
        text,
        textForAgent: (mentioned && unaddressed.trim()) || undefined,
        timestamp: raw.create_at,
        mentioned,
        mentionsOthers: /(?<!\S)@\w/.test(unaddressed) || undefined,
        attachments,
        forwards: nonEmpty(linked),
        unreadable:
          text || attachments?.length
            ? undefined
            : `a Mattermost post of the type ${post.type || "that it does not name"}`,
        metadata: post.props?.waybill_origin,
      },
    };
  });

/** The event does not give the channel's type. That is harmless, since a reaction starts no turn. */
export const toReaction = (reaction: typeof Reaction.Type, channel: string, { bot }: InboundOptions): InboundEvent => {
  const { user_id, post_id, emoji_name, create_at } = reaction;
  return {
    kind: "reaction",
    key: `${post_id}:${user_id}:${emoji_name}:${create_at}`,
    message: {
      id: post_id,
      target: { kind: "channel", id: channel },
      sender: { id: user_id, isSelf: user_id === bot.id },
      text: emojiNamed(emoji_name),
      timestamp: create_at,
    },
  };
};
