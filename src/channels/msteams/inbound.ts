// Activities as Waybill's events.
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { decodeEvent, type InboundEvent, ignoredEvent, maybe } from "../../sdk/index.js";
import { InboundContent, readContent } from "./inboundContent.js";
import { actionDataOf, pressOf } from "./interactions.js";
import { emojiOf } from "./reactions.js";
import { splitConversation } from "./target.js";

const Text = maybe(Schema.String);

export const Activity = Schema.Struct({
  type: Schema.String,
  name: Text,
  id: Schema.String,
  timestamp: Text,
  from: Schema.Struct({ id: Schema.String, name: Text, aadObjectId: Text, role: Text }),
  recipient: Schema.Struct({ id: Schema.String, isTargeted: maybe(Schema.Boolean) }),
  conversation: Schema.Struct({ id: Schema.String, name: Text, conversationType: Text }),
  replyToId: Text,
  ...InboundContent.fields,
  reactionsAdded: maybe(Schema.Array(Schema.Struct({ type: Schema.String }))),
});
type Activity = typeof Activity.Type;

const fromActivity = (activity: Activity, bodyKey: string, secret: Redacted.Redacted<string>): InboundEvent => {
  const { type, id, from, recipient, conversation, replyToId, text = "" } = activity;
  const place = splitConversation(conversation.id);
  const key = `${place.id}:${type}:${id}`;
  const room = conversation.conversationType === "channel" ? "channel" : "group";
  const common = {
    target: {
      ...place,
      kind: conversation.conversationType === "personal" ? "direct" : room,
      label: conversation.name,
      // Only its sender sees a targeted message, so it gets a session of its own and is answered in the same way.
      holderId: recipient.isTargeted && conversation.conversationType !== "personal" ? from.id : undefined,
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
  if (type === "messageDelete") return { kind: "delete", key: `${key}:${bodyKey}`, chatId: place.id, messageIds: [id] };
  if (type !== "message" && type !== "messageUpdate")
    return ignoredEvent(key, "a kind of activity that starts nothing");

  const content = readContent(activity, common.sender, recipient.id, secret);
  const message = { ...common, ...content, id, mentioned: content.mentioned || recipient.isTargeted === true };
  if (type === "message") return { kind: "message", key, message };
  // A message that is restored after its deletion can come without its content.
  return content.unreadable
    ? ignoredEvent(`${key}:${bodyKey}`, "an update with no content")
    : { kind: "edit", key: `${key}:${bodyKey}`, message };
};

/** `bodyKey` is the dedupe key of an activity that has no id of its own. `secret` encrypts its file links. */
export const toEvent = (raw: unknown, bodyKey: string, secret: Redacted.Redacted<string>): InboundEvent =>
  decodeEvent(Activity, bodyKey, raw, (activity) => fromActivity(activity, bodyKey, secret));
