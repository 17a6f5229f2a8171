// Activities as Waybill's events.
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  type MessageAttachment,
  maybe,
  sealLink,
} from "../../sdk/index.js";
import { actionDataOf, pressOf } from "./interactions.js";
import { emojiOf } from "./reactions.js";
import { splitConversation } from "./target.js";

const Text = maybe(Schema.String);

const Attachment = Schema.Struct({
  contentType: Schema.String,
  contentUrl: Text,
  name: Text,
  content: maybe(Schema.Unknown),
});

const Activity = Schema.Struct({
  type: Schema.String,
  name: Text,
  id: Schema.String,
  timestamp: Text,
  from: Schema.Struct({ id: Schema.String, name: Text, aadObjectId: Text, role: Text }),
  recipient: Schema.Struct({ id: Schema.String }),
  conversation: Schema.Struct({ id: Schema.String, name: Text, conversationType: Text }),
  replyToId: Text,
  text: Text,
  value: maybe(Schema.Unknown),
  entities: maybe(Schema.Array(Schema.Struct({ text: Text, mentioned: maybe(Schema.Struct({ id: Schema.String })) }))),
  attachments: maybe(Schema.Array(Attachment)),
  reactionsAdded: maybe(Schema.Array(Schema.Struct({ type: Schema.String }))),
});
type Activity = typeof Activity.Type;

const isFile = Schema.is(Schema.Struct({ downloadUrl: Schema.String }));

const ENTITIES = new Map(Object.entries({ "&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&nbsp;": " " }));

const readable = (text: string): string =>
  text
    .replace(/<at>([^<]*)<\/at>/g, "@$1")
    .replace(/&\w{2,4};/g, (entity) => ENTITIES.get(entity) ?? entity)
    .trim();

/** Every message also carries its own text as an HTML attachment, which is no file. */
const filesOf = ({ attachments = [] }: Activity, secret: Redacted.Redacted<string>): ReadonlyArray<MessageAttachment> =>
  attachments.flatMap(({ contentType, contentUrl, name, content }): ReadonlyArray<MessageAttachment> => {
    if (isFile(content)) return [{ kind: "file", name, ref: sealLink(content.downloadUrl, secret) }];
    const kind = attachmentKind(contentType);
    if (contentUrl === undefined || kind === "file") return [];
    const mimeType = contentType.endsWith("*") ? undefined : contentType;
    return [{ kind, name, mimeType, ref: sealLink(contentUrl, secret) }];
  });

const fromActivity = (activity: Activity, secret: Redacted.Redacted<string>): InboundEvent => {
  const { type, id, from, recipient, conversation, replyToId, text = "", entities = [] } = activity;
  const place = splitConversation(conversation.id);
  const key = `${place.id}:${type}:${id}`;
  const room = conversation.conversationType === "channel" ? "channel" : "group";
  const common = {
    target: {
      ...place,
      kind: conversation.conversationType === "personal" ? "direct" : room,
      label: conversation.name,
    },
    sender: {
      id: from.aadObjectId ?? from.id,
      aliases: [from.id],
      name: from.name,
      isBot: from.role === "bot" || from.id.startsWith("28:"),
      isSelf: from.id === recipient.id,
    },
    timestamp: Date.parse(activity.timestamp ?? "") || undefined,
  } as const;

  const reaction = activity.reactionsAdded?.[0]?.type;
  if (type === "messageReaction" && reaction !== undefined) {
    const message = { ...common, id: replyToId ?? id, text: emojiOf(reaction) };
    return { kind: "reaction", key: `${key}:${from.id}:${reaction}`, message };
  }
  const data = actionDataOf(activity);
  if (data && text.trim() === "") {
    const about = { ...common, id: replyToId ?? id, mentioned: true };
    if (typeof data.vote === "string") return { kind: "interaction", key, message: { ...about, text: data.vote } };
    const press = pressOf(data, replyToId);
    return press
      ? { kind: "interaction", key, message: { ...about, text: press.token, press } }
      : ignoredEvent(key, "a card that was submitted with nothing chosen");
  }
  if (type !== "message") return ignoredEvent(key, "a kind of activity that starts nothing");

  const attachments = filesOf(activity, secret);
  if (text.trim() === "" && attachments.length === 0) return ignoredEvent(key, "content that is not read");
  const own = entities.find(({ mentioned }) => mentioned?.id === recipient.id);
  const textForAgent = own?.text ? readable(text.replaceAll(own.text, "")) : undefined;
  return {
    kind: "message",
    key,
    message: { ...common, id, text: readable(text), textForAgent, mentioned: own !== undefined, attachments },
  };
};

/** `bodyKey` is the dedupe key of an activity that cannot be read. `secret` encrypts its file links. */
export const toEvent = (raw: unknown, bodyKey: string, secret: Redacted.Redacted<string>): InboundEvent =>
  decodeEvent(Activity, bodyKey, raw, (activity) => fromActivity(activity, secret));
