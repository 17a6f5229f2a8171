// What a Slack message says and carries, whether it comes in an event or from history.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  lenient,
  Md,
  type MessageActor,
  type MessageAttachment,
  type MessageQuote,
  nonEmpty,
} from "../../sdk/index.js";
import { Block, type Mention, readable, readBlocks, showMention } from "./blocks.js";

const { Struct, optional } = Schema;
const Text = lenient(Schema.String);
const Flag = lenient(Schema.Boolean);
const Blocks = lenient(Schema.Array(Block));

const File = Struct({
  id: Text,
  name: Text,
  title: Text,
  mode: Text,
  mimetype: Text,
  subtype: Text,
  size: lenient(Schema.Number),
  url_private: Text,
  url_private_download: Text,
});
type File = typeof File.Type;
const Files = lenient(Schema.Array(File));

/** A shared message, a link's preview, a pasted table, or an app's card. */
const Attachment = Struct({
  is_share: Flag,
  is_msg_unfurl: Flag,
  author_id: Text,
  author_name: Text,
  pretext: Text,
  title: Text,
  title_link: Text,
  text: Text,
  fields: lenient(Schema.Array(Struct({ title: Text, value: Text }))),
  image_url: Text,
  footer: Text,
  fallback: Text,
  from_url: Text,
  blocks: Blocks,
  message_blocks: lenient(Schema.Array(Struct({ message: Struct({ blocks: Blocks }) }))),
  files: Files,
});
type Attachment = typeof Attachment.Type;

export const Post = Struct({
  ts: Schema.String,
  thread_ts: Text,
  subtype: Text,
  text: optional(Schema.String),
  user: optional(Schema.String),
  bot_id: Text,
  username: Text,
  team: Text,
  user_team: Text,
  parent_user_id: Text,
  user_profile: lenient(Struct({ real_name: Text, name: Text })),
  bot_profile: lenient(Struct({ name: Text })),
  edited: lenient(Struct({ ts: Schema.String })),
  blocks: Blocks,
  files: Files,
  attachments: lenient(Schema.Array(Attachment)),
  metadata: lenient(Struct({ event_payload: optional(Schema.Unknown) })),
});
export type Post = typeof Post.Type;

const SPEECH = ["bot_message", "file_share", "file_comment", "me_message", "thread_broadcast", "document_mention"];

/** Any other subtype is a notice, such as someone joining. */
export const isSpeech = ({ subtype }: Post): boolean => subtype === undefined || SPEECH.includes(subtype);

/** The accounts under which Slack posts its own notices. */
const SYSTEM_USERS = ["USLACKBOT", "USLACK"];

export const senderOf = (post: Post, self: string): MessageActor | undefined => {
  const id = post.user ?? post.bot_id;
  if (id === undefined) return undefined;
  return {
    id,
    name: post.user_profile?.real_name || post.username || post.bot_profile?.name,
    username: post.user_profile?.name,
    isBot: post.bot_id !== undefined || SYSTEM_USERS.includes(id),
    isSelf: id === self,
  };
};

/** Starts the `ref` of a file that came as an id alone, as those in Slack Connect channels do. */
export const FILE_ID_REF = "id:";

/** The line that stands for a file whose bytes Slack does not serve. */
const inPlaceOf = (file: File): string | undefined => {
  if (file.mode === "external") return Md.describe("File", file.title ?? file.name, file.url_private);
  return file.mode === "tombstone" || file.mode === "hidden_by_limit"
    ? Md.describe("A file that Slack no longer shows")
    : undefined;
};

const attachmentOf = (file: File): MessageAttachment => ({
  kind: file.subtype === "slack_audio" ? "voice" : attachmentKind(file.mimetype),
  name: file.name,
  mimeType: file.mimetype,
  size: file.size,
  ref: file.url_private_download ?? file.url_private ?? FILE_ID_REF + file.id,
});

const cardOf = (card: Attachment, mention: Mention): string => {
  // Mentions in the preview of a link are the page's words, and address nobody.
  const inCard = card.from_url ? showMention : mention;
  const read = (text: string | undefined): string => readable(text ?? "", inCard);
  const words = Md.lines(
    read(card.pretext),
    read(card.author_name),
    Md.link(read(card.title), card.title_link),
    read(card.text),
    ...(card.fields ?? []).map(({ title, value }) => Md.join(": ", [read(title), read(value)])),
    readBlocks(card.blocks ?? [], inCard),
    card.image_url && Md.describe("Image", card.image_url),
    read(card.footer),
  );
  if (card.from_url) return words && Md.lines(Md.describe("Link preview"), Md.quote(words));
  return words || read(card.fallback);
};

export interface Content {
  readonly text: string;
  readonly attachments: ReadonlyArray<MessageAttachment> | undefined;
  readonly forwards: ReadonlyArray<MessageQuote> | undefined;
}

const isShared = ({ is_share, is_msg_unfurl }: Attachment): boolean => is_share === true || is_msg_unfurl === true;

const forwardOf = (shared: Attachment, self: string): MessageQuote => {
  const { author_id: id, author_name: name, text, files } = shared;
  const blocks = shared.message_blocks?.[0]?.message.blocks ?? shared.blocks;
  const content = contentOf({ text, blocks, files }, self);
  const sender = id || name ? { id: id ?? "", name, isSelf: id === self } : undefined;
  return { text: content.text, sender, attachments: content.attachments };
};

/** Where there are blocks, Slack shows those, and `text` is only a summary for notifications. */
export const contentOf = (
  { text = "", blocks = [], files = [], attachments = [] }: Pick<Post, "text" | "blocks" | "files" | "attachments">,
  self: string,
  mention: Mention = showMention,
): Content => ({
  text: Md.paragraphs(
    readBlocks(blocks, mention) || readable(text, mention),
    ...attachments.map((attachment) => !isShared(attachment) && cardOf(attachment, mention)),
    ...files.map(inPlaceOf),
  ),
  attachments: nonEmpty(files.filter((file) => inPlaceOf(file) === undefined).map(attachmentOf)),
  forwards: nonEmpty(attachments.filter(isShared).map((shared) => forwardOf(shared, self))),
});
