import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  type KeyValues,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  notSent,
  type OutboundPart,
  type PartReceipt,
  shortKey,
} from "../../sdk/index.js";
import { type BotApi, Done, Id, type Params } from "./api.js";
import { keyboard } from "./buttons.js";
import { isNotModified } from "./errors.js";
import { inBestForm, uploadForm } from "./media.js";
import { entitiesIn, htmlOf } from "./render.js";
import { address, isDirectTopic, isPrivate, resolveTarget, wireId } from "./target.js";

const Sent = Schema.Struct({ result: Schema.Struct({ message_id: Id }) });
type Sent = typeof Sent.Type;
/** `ok` is false for "not modified". */
const Edited = Schema.Struct({ ok: Schema.Boolean });

/** The `editToken` of a message whose text is a caption, which is edited by another method. */
const CAPTION = "caption";

const entitiesOf = (part: OutboundPart): unknown => (part.plain ? undefined : entitiesIn(part.data));
const asText = (part: OutboundPart): Params => ({ text: part.text, entities: entitiesOf(part) });
const asCaption = (part: OutboundPart): Params => ({
  caption: part.text || undefined,
  caption_entities: entitiesOf(part),
});

/** Nothing in a rich message's text is detected, so nothing in it notifies. */
const asRich = (html: string): Params => ({ rich_message: { html, skip_entity_detection: true } });

/**
 * Sends a part as a rich message if it is one. If that is refused, as by an older Bot API server, a table goes as text
 * at once, and the core says a card in words.
 */
const richOrText = <A>(
  part: OutboundPart,
  rich: (content: Params) => Effect.Effect<A, DeliveryError>,
  text: () => Effect.Effect<A, DeliveryError>,
): Effect.Effect<A, DeliveryError> => {
  const html = htmlOf(part);
  if (html === undefined) return text();
  return Effect.catchIf(
    rich(asRich(html)),
    ({ kind, missing, movedTo }) => kind === "invalid_payload" || (kind === "not_found" && !missing && !movedTo),
    ({ message }) => (part.card ? notSent("invalid_payload", message) : text()),
  );
};

const post = (api: BotApi, part: OutboundPart, common: Params): Effect.Effect<Sent, DeliveryError> => {
  const { attachment, content, poll } = part;
  if (poll) {
    // The core then says the poll in words.
    if (isDirectTopic(part.target)) return notSent("invalid_payload", "A channel's direct messages take no polls");
    const options = poll.options.map((text) => ({ text }));
    return api.call(
      "sendPoll",
      { ...common, question: poll.question, options, allows_multiple_answers: poll.multiple },
      Sent,
    );
  }
  if (attachment === undefined) {
    return richOrText(
      part,
      (rich) => api.call("sendRichMessage", { ...rich, ...common }, Sent),
      () => api.call("sendMessage", { text: part.text, entities: entitiesOf(part), ...common }, Sent),
    );
  }
  const params = { ...common, ...asCaption(part) };
  return inBestForm(attachment, content, ({ method, field }) =>
    content
      ? api.call(method, {}, Sent, { body: { multipart: uploadForm(params, field, content, attachment) } })
      : api.call(method, { ...params, [field]: attachment.url }, Sent),
  );
};

export const makeSend = (api: BotApi, state: KeyValues): MessageSendAdapter => ({
  send: (part) => {
    const { target, message } = part;
    // Telegram would take a malformed topic id for none, and post in the chat itself.
    const checked = target.threadId === undefined ? target : resolveTarget(target.id, target.threadId);
    if (typeof checked === "string") return Effect.fail(notSent("not_found", checked, { missing: "thread" }));
    // In a chat that has moved, the old id belongs to some other message.
    const replyToId = target.id === message.target.id ? part.replyToId : undefined;
    return keyboard(part.buttons, state).pipe(
      Effect.flatMap((reply_markup) =>
        post(api, part, {
          reply_parameters: replyToId === undefined ? undefined : { message_id: wireId(replyToId) },
          disable_notification: message.silent || part.kind === "preview" || undefined,
          reply_markup,
          ...address(target),
        }),
      ),
      Effect.map(({ result }) => ({
        platformMessageId: String(result.message_id),
        threadId: target.threadId,
        replyToId,
        editToken: part.attachment && CAPTION,
      })),
    );
  },

  edit: (part, of) =>
    Effect.flatMap(keyboard(part.buttons, state), (reply_markup) => {
      const message = { chat_id: wireId(part.target.id), message_id: wireId(of.platformMessageId), reply_markup };
      const change = (method: string, content: Params): Effect.Effect<PartReceipt, DeliveryError> =>
        Effect.as(api.call(method, { ...message, ...content }, Edited, { accept: isNotModified }), of);
      if (of.editToken !== CAPTION) {
        const editText = (content: Params): Effect.Effect<PartReceipt, DeliveryError> =>
          change("editMessageText", content);
        return richOrText(part, editText, () => editText(asText(part)));
      }
      return part.card
        ? notSent("invalid_payload", "A caption cannot hold a card")
        : change("editMessageCaption", asCaption(part));
    }),

  delete: (target, of) =>
    api.call("deleteMessage", { chat_id: wireId(target.id), message_id: wireId(of.platformMessageId) }, Done),

  react: ({ target }, { messageId, emoji }) => {
    // Telegram lists its emoji without the variation selector that keyboards add.
    const reaction = [{ type: "emoji", emoji: emoji.replaceAll("\uFE0F", "") }];
    return api.call(
      "setMessageReaction",
      { chat_id: wireId(target.id), message_id: wireId(messageId), reaction },
      Done,
    );
  },
});

export const makeLive = (api: BotApi): MessageLiveAdapter => {
  const showDraft = (part: OutboundPart, draft: PartReceipt): Effect.Effect<PartReceipt, DeliveryError> =>
    Effect.as(
      api.call(
        "sendMessageDraft",
        { ...address(part.target), draft_id: Number(draft.editToken), ...asText(part) },
        Done,
      ),
      draft,
    );
  return {
    // A channel's direct messages have no typing indicator.
    typing: ({ target }) =>
      isDirectTopic(target) ? Effect.void : api.call("sendChatAction", { ...address(target), action: "typing" }, Done),
    // A draft is not a message: it disappears by itself, and the final is an ordinary send.
    stream: {
      supports: ({ target }) => isPrivate(target.id),
      start: (part) => showDraft(part, { editToken: String(1 + Number.parseInt(shortKey(part.key, 7), 16)) }),
      update: showDraft,
    },
  };
};
