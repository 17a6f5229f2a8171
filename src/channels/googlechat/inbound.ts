// Interaction events, in a Chat app's form or a Workspace add-on's, as Waybill's events.
import * as Schema from "effect/Schema";
import {
  attachmentKind,
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  lenient,
  Md,
  type MessageActor,
  type MessageQuote,
  type MessageTarget,
  nonEmpty,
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

const content = {
  text: Text,
  formattedText: Text,
  annotations: Schema.optional(
    Schema.Array(Schema.Struct({ userMention: Schema.optional(Schema.Struct({ user: User })) })),
  ),
};

const Files = Schema.optional(
  Schema.Array(
    Schema.Struct({
      contentName: Text,
      contentType: Text,
      attachmentDataRef: Schema.optional(Schema.Struct({ resourceName: Schema.String })),
      driveDataRef: Schema.optional(Schema.Struct({ driveFileId: Text })),
    }),
  ),
);

const Message = Schema.Struct({
  ...content,
  name: Schema.String,
  sender: User,
  createTime: Text,
  argumentText: Text,
  thread: Schema.optional(Schema.Struct({ name: Schema.String })),
  threadReply: Schema.optional(Schema.Boolean),
  slashCommand: Schema.optional(Schema.Unknown),
  attachment: Files,
  attachedGifs: lenient(Schema.Array(Schema.Struct({ uri: Text }))),
  cardsV2: Schema.optional(Schema.Unknown),
  quotedMessageMetadata: lenient(
    Schema.Struct({
      name: Text,
      quoteType: Text,
      quotedMessageSnapshot: Schema.optional(Schema.Struct({ ...content, sender: Text, attachments: Files })),
    }),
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

export const Event = Schema.Struct({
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

type Content = Pick<Message, keyof typeof content | "attachment" | "attachedGifs" | "cardsV2">;

/** Only `formattedText` has the addresses of links. It gives people by id, and the app's own mention is left out. */
const readFormatted = (formatted: string, { annotations = [] }: Content): string =>
  formatted
    .replace(/<(users\/\w+)>( ?)/g, (_, id: string, space: string) => {
      const user = annotations.find(({ userMention }) => userMention?.user.name === id)?.userMention?.user;
      return user?.type === "BOT" ? "" : `@${user?.displayName ?? id.replace("users/", "")}${space}`;
    })
    .replace(/<((?:https?|mailto):[^<>|\s]+)\|([^<>]*)>/g, (_, url: string, label: string) => Md.link(label, url))
    .trim();

/** A Drive file has no data reference, and an app cannot read it. */
const contentOf = (message: Content, plain: string | undefined): Pick<MessageQuote, "text" | "attachments"> => {
  const { formattedText, attachment: files = [], attachedGifs = [] } = message;
  return {
    text: Md.lines(
      formattedText ? readFormatted(formattedText, message) : plain?.trim(),
      ...attachedGifs.map(({ uri }) => Md.describe("GIF", uri)),
      ...files.map(
        ({ contentName, attachmentDataRef, driveDataRef: drive }) =>
          !attachmentDataRef &&
          Md.describe(
            "Drive file that the app cannot open",
            contentName,
            drive && `https://drive.google.com/open?id=${drive.driveFileId}`,
          ),
      ),
      Md.textsIn(message.cardsV2, ["title", "subtitle", "header", "topLabel", "text", "bottomLabel", "url"]),
    ),
    attachments: files.flatMap(({ contentName: name, contentType: mimeType, attachmentDataRef: data }) =>
      data ? [{ kind: attachmentKind(mimeType), name, mimeType, ref: data.resourceName }] : [],
    ),
  };
};

const quoteOf = ({
  name,
  quotedMessageSnapshot: snapshot = {},
}: NonNullable<Message["quotedMessageMetadata"]>): MessageQuote => {
  const { text, attachments = [] } = contentOf({ ...snapshot, attachment: snapshot.attachments }, snapshot.text);
  const author = snapshot.sender;
  const sender =
    author === undefined ? undefined : author.startsWith("users/") ? { id: author } : { id: "", name: author };
  return { messageId: name, text, sender, attachments: nonEmpty(attachments) };
};

const fromMessage = (payload: Payload): InboundEvent => {
  const { message } = payload;
  const { name, text = "", argumentText, slashCommand, annotations = [], quotedMessageMetadata: quoted } = message;
  const { text: markdown, attachments } = contentOf(message, argumentText ?? text);
  const isForward = quoted?.quoteType === "FORWARD";
  const isCommand = slashCommand !== undefined;
  return {
    kind: "message",
    key: name,
    message: {
      id: name,
      target: targetOf(payload),
      sender: actorOf(message.sender),
      text,
      textForAgent: isCommand ? undefined : markdown || undefined,
      timestamp: Date.parse(message.createTime ?? "") || undefined,
      mentioned: isCommand || annotations.some(({ userMention }) => userMention?.user.type === "BOT"),
      attachments,
      unreadable:
        text || markdown || attachments?.length || isForward
          ? undefined
          : "a kind of Google Chat message that apps are not shown",
      quote: quoted && !isForward ? { ...quoteOf(quoted), isExcerpt: true } : undefined,
      forwarded: quoted && isForward ? quoteOf(quoted) : undefined,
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
