// From a message to the units that a channel can send: parsed once, split on its structure, then formatted.

import type { Unit } from "../../domain/intent/Plan.js";
import { literalDocument, type MarkdownDocument } from "../../domain/markdown/Document.js";
import { parseInSteps } from "../../domain/markdown/parse.js";
import { toPlainText } from "../../domain/markdown/plain.js";
import { eachPart } from "../../domain/markdown/split.js";
import type { PartPayload, RenderedMessageUnit } from "../../domain/message/Batch.js";
import { textLength } from "../../domain/message/Capabilities.js";
import { attachmentAsText, buttonsAsText, pollAsText } from "../../domain/message/Degrade.js";
import type { ChannelMessage, MessageAttachment } from "../../domain/message/Message.js";
import { atOnce, type Steps } from "../../domain/Steps.js";
import type { Account } from "../account/Account.js";
import type { FormattedText } from "../ports/Adapter.js";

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
    units.push({
      kind: "text",
      required: true,
      payload: { text, data, plain: plain || undefined },
      plainText: plainText === text ? undefined : plainText,
    });
  }
  return units;
}

export const canAttach = (account: Account, { url, size = 0, mimeType = "" }: MessageAttachment): boolean => {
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

export function* renderUnits(account: Account, given: ChannelMessage): Steps<ReadonlyArray<Unit>> {
  const message = account.adapter.render?.arrange?.(given) ?? given;
  const { interactive, text: limits } = account.connection.capabilities();
  const { text, format, buttons = [], poll, reaction } = message.body;
  const attachments = message.attachments ?? [];
  const plain = format === "plain";

  const inWords = [
    ...attachments.filter((attachment) => !canAttach(account, attachment)).map(attachmentAsText),
    ...(poll && !interactive?.polls ? [pollAsText(poll)] : []),
  ];
  const written = [...(plain ? literalDocument(text) : yield* parseInSteps(text)), ...inWords.flatMap(literalDocument)];
  const nativeButtons = buttons.length > 0 && interactive?.buttons === true && written.length > 0;
  const whole = nativeButtons ? written : [...written, ...literalDocument(buttonsAsText(buttons))];
  const document = whole.length === 0 ? whole : (account.adapter.render?.decorate?.(whole, message) ?? whole);

  yield;
  const units = yield* textUnits(account, message, document, plain);
  const media = attachments.filter((item) => canAttach(account, item)).map((item) => mediaUnit(account, item));
  const last = units.at(-1);
  if (last && nativeButtons) {
    units[units.length - 1] = { ...withPayload(last, { buttons }), kind: "card" };
  } else if (
    last &&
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
    const { attachment, buttons, poll } = payload;
    const words = [
      unit.plainText ?? payload.text,
      attachment?.url === undefined ? "" : attachmentAsText(attachment),
      poll ? pollAsText(poll) : "",
      buttons ? buttonsAsText(buttons) : "",
    ];
    const texts = renderLiteral(account, message, words.filter(Boolean).join("\n\n")).map((text, index) => ({
      ...text,
      required,
      action: index === 0 ? action : undefined,
    }));
    const upload = attachment?.blobId === undefined ? [] : [{ ...mediaUnit(account, attachment), required }];
    return quoting([...texts, ...upload], payload.replyToId);
  });
