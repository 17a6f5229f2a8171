// From a message to the units that a channel can send: parsed once, split on its structure, then formatted.

import type { Unit } from "../../domain/intent/Plan.js";
import { literalDocument, type MarkdownDocument } from "../../domain/markdown/Document.js";
import { mentionedIn, withMentions } from "../../domain/markdown/mentions.js";
import { toPlainText } from "../../domain/markdown/plain.js";
import { parseInSteps } from "../../domain/markdown/slices.js";
import { eachPart } from "../../domain/markdown/split.js";
import type { PartPayload, RenderedMessageUnit } from "../../domain/message/Batch.js";
import { textLength } from "../../domain/message/Capabilities.js";
import { choicesOf, controlsOf, hasControls } from "../../domain/message/Controls.js";
import { attachmentAsText, cardAsDocument, controlsAsText, pollAsText } from "../../domain/message/Degrade.js";
import type { ChannelMessage, MessageAttachment, MessageTarget } from "../../domain/message/Message.js";
import { atOnce, type Steps } from "../../domain/Steps.js";
import type { Account } from "../account/Account.js";
import type { FormattedText } from "../ports/Adapter.js";
import { type Presentation, presentations } from "./RenderControls.js";

function* textUnits(
  account: Account,
  message: ChannelMessage,
  document: MarkdownDocument,
  plain: boolean,
): Steps<Array<Unit>> {
  const { render } = account.adapter;
  const { maxLength = Number.POSITIVE_INFINITY, unit, singleLine } = account.connection.capabilities().text;
  // Most messages are one piece, so the text formatted for measuring is kept for sending.
  let last: readonly [MarkdownDocument, FormattedText] | undefined;
  const format = (piece: MarkdownDocument): FormattedText => {
    if (last?.[0] !== piece) last = [piece, render?.format?.(piece, message) ?? { text: toPlainText(piece) }];
    return last[1];
  };
  const measure = (piece: MarkdownDocument): number =>
    render?.measure?.(format(piece), message.target) ?? textLength(format(piece).text, unit);
  const units: Array<Unit> = [];
  for (const piece of eachPart(document, { maxLength, measure, singleLine })) {
    if (units.length > 0) yield;
    const { text, data } = format(piece);
    const plainText = toPlainText(piece);
    const mentioned = message.body.mentions && [...new Set(mentionedIn(piece))];
    units.push({
      kind: "text",
      required: true,
      payload: { text, data, plain: plain || undefined, mentions: mentioned?.length ? mentioned : undefined },
      plainText: plainText === text ? undefined : plainText,
    });
  }
  return units;
}

export const canAttach = (account: Account, attachment: MessageAttachment, target: MessageTarget): boolean => {
  if (account.adapter.send.refusesAttachment?.(attachment, target)) return false;
  const { url, size = 0, mimeType = "" } = attachment;
  const { attachments } = account.connection.capabilities();
  if (url !== undefined) return attachments?.remoteUrl === true;
  if (attachments?.mimeTypes?.includes(mimeType.toLowerCase()) === false) return false;
  return attachments?.upload === true && size <= (attachments.maxBytes ?? size);
};

const mediaUnit = (account: Account, attachment: MessageAttachment): Unit => {
  const asAudio = attachment.kind === "voice" && !account.connection.capabilities().attachments?.voice;
  return {
    kind: attachment.kind === "voice" && !asAudio ? "voice" : "media",
    required: true,
    payload: { text: "", attachment: asAudio ? { ...attachment, kind: "audio" } : attachment },
  };
};

const withPayload = (unit: Unit, extra: Partial<PartPayload>): Unit => ({
  ...unit,
  payload: { ...unit.payload, ...extra },
});

const quoting = (units: ReadonlyArray<Unit>, replyToId: string | undefined): ReadonlyArray<Unit> =>
  replyToId === undefined ? units : units.map((unit, index) => (index === 0 ? withPayload(unit, { replyToId }) : unit));

/** The message that the channel will show this one as quoting. */
export const quotedBy = (account: Account, { relation }: ChannelMessage): string | undefined =>
  relation?.kind === "reply" && account.connection.capabilities().threads?.reply ? relation.replyToId : undefined;

/** Puts the card and controls on the last part, or a card on a part of its own. Nothing if the platform takes neither. */
const withNativeContent = (
  account: Account,
  message: ChannelMessage,
  units: ReadonlyArray<Unit>,
  native: Presentation["payload"],
): Array<Unit> | undefined => {
  const last = units.at(-1);
  const alone: Unit = { kind: "card", required: true, payload: { text: "", ...native } };
  const candidates: Array<Array<Unit>> = [
    ...(last ? [[...units.slice(0, -1), { ...withPayload(last, native), kind: "card" as const }]] : []),
    ...(native.card ? [[...units, alone]] : []),
  ];
  return candidates.find((all) => account.adapter.render?.fits?.((all.at(-1) ?? alone).payload, message) !== false);
};

/** The text units of a message, with its card and controls in the most native form that fits. */
function* contentUnits(account: Account, message: ChannelMessage, written: MarkdownDocument): Steps<Array<Unit>> {
  const { format, mentions, card, template } = message.body;
  // If it is refused, the text is sent instead.
  if (template && account.connection.capabilities().interactive?.templates)
    return [
      {
        kind: "card",
        required: true,
        payload: { text: "", template },
        plainText: toPlainText([...written, ...cardAsDocument(card ?? {})]),
      },
    ];
  const plain = format === "plain" && !card && !mentions;
  const unitsWith = (words: MarkdownDocument): Steps<Array<Unit>> => {
    const whole = withMentions(words.length === 0 ? written : [...written, ...words], mentions);
    const document = whole.length === 0 ? whole : (account.adapter.render?.decorate?.(whole, message) ?? whole);
    return textUnits(account, message, document, plain);
  };
  if (!card && !hasControls(message)) return yield* unitsWith([]);

  // A form with nothing to introduce it is introduced by its title.
  const title = written.length === 0 && !card ? literalDocument(message.body.form?.title ?? "") : [];
  for (const { words, payload } of presentations(account, message)) {
    const native = payload.card ?? payload.buttons ?? payload.selects;
    const labels = written.length + words.length === 0 && !payload.card ? payload.selects?.[0]?.label : undefined;
    const units = yield* unitsWith([...title, ...literalDocument(labels ?? ""), ...words]);
    if (!native) return units.map((unit, index) => (index === units.length - 1 ? withPayload(unit, payload) : unit));
    const fitted = withNativeContent(account, message, units, payload);
    if (fitted) return fitted;
  }
  throw new Error("No presentation is words alone");
}

export function* renderUnits(
  account: Account,
  given: ChannelMessage,
  parse: typeof parseInSteps = parseInSteps,
): Steps<ReadonlyArray<Unit>> {
  const message = account.adapter.render?.arrange?.(given) ?? given;
  const { interactive, text: limits } = account.connection.capabilities();
  const { text, format, poll, reaction } = message.body;
  const attachments = message.attachments ?? [];

  const inWords = [
    ...attachments
      .filter((item) => !canAttach(account, item, message.target))
      .map((item) => attachmentAsText(item, account.settings)),
    ...(poll && !interactive?.polls ? [pollAsText(poll, account.settings)] : []),
  ];
  const parsed = format === "plain" ? literalDocument(text) : yield* parse(text);

  yield;
  const units = yield* contentUnits(account, message, [...parsed, ...inWords.flatMap(literalDocument)]);
  const media = attachments
    .filter((item) => canAttach(account, item, message.target))
    .map((item) => mediaUnit(account, item));
  const last = units.at(-1);
  if (
    last?.kind === "text" &&
    // Not every platform notifies for a mention in a caption.
    !last.payload.mentions &&
    media[0] &&
    units.length === 1 &&
    textLength(last.payload.text, limits.unit) <= (limits.captionLength ?? 0)
  ) {
    media[0] = { ...withPayload(media[0], last.payload), plainText: last.plainText };
    units.pop();
  }
  units.push(...media);
  if (poll && interactive?.polls) units.push({ kind: "card", required: true, payload: { text: "", poll } });

  const visible = quoting(units, quotedBy(account, message));
  if (reaction === undefined || !interactive?.reactions) return visible;
  // A reaction sent with a message is optional, so that its refusal does not fail the message.
  const required = visible.length === 0;
  return [...visible, { kind: "unknown", required, payload: { text: "" }, action: { type: "react", ...reaction } }];
}

/** Literal text in the channel's markup. */
export const renderLiteral = (account: Account, message: ChannelMessage, text: string): ReadonlyArray<Unit> =>
  atOnce(textUnits(account, message, literalDocument(text), true));

/** The same units with nothing in them that a platform could refuse to parse. */
export const asPlainText = (
  account: Account,
  message: ChannelMessage,
  units: ReadonlyArray<RenderedMessageUnit>,
): ReadonlyArray<Unit> =>
  units.flatMap((unit): ReadonlyArray<Unit> => {
    const { action, payload, required } = unit;
    if (unit.kind === "preview" || (action !== undefined && action.type !== "edit")) return [unit];
    const { attachment, card, poll } = payload;
    // The numbers must be those of the whole message, even if its selects were sent as buttons.
    const controls = payload.buttons || payload.selects ? controlsOf(message) : undefined;
    const words = [
      unit.plainText ?? payload.text,
      attachment?.url === undefined ? "" : attachmentAsText(attachment),
      poll ? pollAsText(poll, account.settings) : "",
      card ? toPlainText(cardAsDocument(card)) : "",
      controls ? controlsAsText(controls, account.settings) : "",
    ];
    // Where a card or controls are the likely cause of the refusal, the mentions are kept.
    const people = card || controls ? message.body.mentions?.filter(({ id }) => payload.mentions?.includes(id)) : [];
    const document = withMentions(literalDocument(words.filter(Boolean).join("\n\n")), people);
    const choicesInWords = payload.choicesInWords || (controls && choicesOf(controls).length > 0) || undefined;
    const texts = atOnce(textUnits(account, message, document, !people?.length)).map((text, index, all) => ({
      ...(index === all.length - 1 ? withPayload(text, { choicesInWords }) : text),
      required,
      action: index === 0 ? action : undefined,
    }));
    const upload = attachment?.blobId === undefined ? [] : [{ ...mediaUnit(account, attachment), required }];
    return quoting([...texts, ...upload], payload.replyToId);
  });
