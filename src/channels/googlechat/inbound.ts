// Interaction events, in a Chat app's form or a Workspace add-on's, as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  type MessageActor,
  type MessageAttachment,
  type MessageTarget,
} from "../../sdk/index.js";
import { SPACE_NAME } from "./target.js";

const Text = Schema.optional(Schema.String);

const User = Schema.Struct({ name: Schema.String, displayName: Text, email: Text, type: Text });

const Space = Schema.Struct({
  name: Schema.String.pipe(Schema.pattern(SPACE_NAME)),
  type: Text,
  spaceType: Text,
  displayName: Text,
  spaceThreadingState: Text,
});

const Message = Schema.Struct({
  name: Schema.String,
  sender: User,
  createTime: Text,
  text: Text,
  argumentText: Text,
  thread: Schema.optional(Schema.Struct({ name: Schema.String })),
  threadReply: Schema.optional(Schema.Boolean),
  slashCommand: Schema.optional(Schema.Unknown),
  annotations: Schema.optional(
    Schema.Array(Schema.Struct({ userMention: Schema.optional(Schema.Struct({ user: User })) })),
  ),
  attachment: Schema.optional(
    Schema.Array(
      Schema.Struct({
        contentName: Text,
        contentType: Text,
        attachmentDataRef: Schema.optional(Schema.Struct({ resourceName: Schema.String })),
      }),
    ),
  ),
});
type Message = typeof Message.Type;

const Payload = Schema.Struct({ space: Space, message: Message });
type Payload = typeof Payload.Type;

const Input = Schema.Struct({
  stringInputs: Schema.optional(Schema.Struct({ value: Schema.optional(Schema.Array(Schema.String)) })),
});

/** A button's action has its `value`. A select's names the input that holds the chosen one. */
const Parameters = Schema.optional(
  Schema.Struct({
    parameters: Schema.optional(Schema.Struct({ value: Text, select: Text })),
    formInputs: Schema.optional(Schema.Record({ key: Schema.String, value: Input })),
  }),
);

const Event = Schema.Struct({
  type: Text,
  eventTime: Text,
  user: Schema.optional(User),
  space: Schema.optional(Space),
  message: Schema.optional(Message),
  common: Parameters,
  commonEventObject: Parameters,
  chat: Schema.optional(
    Schema.Struct({
      eventTime: Text,
      user: Schema.optional(User),
      messagePayload: Schema.optional(Payload),
      appCommandPayload: Schema.optional(Payload),
      buttonClickedPayload: Schema.optional(Payload),
    }),
  ),
});

const actorOf = ({ name, displayName, email, type }: typeof User.Type): MessageActor => ({
  id: name,
  aliases: email ? [email] : undefined,
  name: displayName,
  isBot: type === "BOT",
});

/**
 * Every message has a thread. In a space the answer joins it; in a direct chat, only if the message was itself a reply.
 */
const targetOf = ({ space, message }: Payload): MessageTarget => {
  const direct = space.spaceType === undefined ? space.type === "DM" : space.spaceType === "DIRECT_MESSAGE";
  const threaded = message.threadReply || !(direct || space.spaceThreadingState === "UNTHREADED_MESSAGES");
  return {
    kind: direct ? "direct" : "group",
    id: space.name,
    label: space.displayName,
    threadId: threaded ? message.thread?.name : undefined,
  };
};

/** A Drive file has no data reference, and an app cannot read it. */
const attachmentsOf = ({ attachment = [] }: Message): ReadonlyArray<MessageAttachment> =>
  attachment.flatMap(({ contentName: name, contentType: mimeType, attachmentDataRef: data }) =>
    data ? [{ kind: attachmentKind(mimeType), name, mimeType, ref: data.resourceName }] : [],
  );

const fromMessage = (payload: Payload): InboundEvent => {
  const { message } = payload;
  const { name, text = "", argumentText, slashCommand, annotations = [] } = message;
  const attachments = attachmentsOf(message);
  if (text === "" && attachments.length === 0) return ignoredEvent(name, "content that is not read");
  const isCommand = slashCommand !== undefined;
  return {
    kind: "message",
    key: name,
    message: {
      id: name,
      target: targetOf(payload),
      sender: actorOf(message.sender),
      text,
      textForAgent: isCommand ? undefined : argumentText?.trim(),
      timestamp: Date.parse(message.createTime ?? "") || undefined,
      mentioned: isCommand || annotations.some(({ userMention }) => userMention?.user.type === "BOT"),
      attachments,
    },
  };
};

/** `bodyKey` is the dedupe key for an event that has no id. */
export const toEvent = (raw: unknown, bodyKey: string): InboundEvent =>
  decodeEvent(Event, bodyKey, raw, (event) => {
    const { type, space, message, chat } = event;
    const classic = space && message && { space, message };
    // Mentioning an app that is not yet a member adds it, and the message comes with that event.
    const said =
      type === "MESSAGE" || type === "ADDED_TO_SPACE" ? classic : (chat?.messagePayload ?? chat?.appCommandPayload);
    if (said) return fromMessage(said);

    const pressed = type === "CARD_CLICKED" ? classic : chat?.buttonClickedPayload;
    const { user, eventTime } = chat ?? event;
    const { parameters, formInputs } = event.common ?? event.commonEventObject ?? {};
    const text = parameters?.value ?? formInputs?.[parameters?.select ?? ""]?.stringInputs?.value?.[0];
    if (!pressed || !user || !text) return ignoredEvent(bodyKey, "a kind of event that starts nothing");
    const id = pressed.message.name;
    return {
      kind: "interaction",
      key: `${id}:${user.name}:${eventTime ?? bodyKey}`,
      message: {
        id,
        target: targetOf(pressed),
        sender: actorOf(user),
        text,
        press: { token: text, messageId: id },
        mentioned: true,
      },
    };
  });
