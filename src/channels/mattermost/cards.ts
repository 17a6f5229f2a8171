// A card and its controls as a message attachment.
import { createHmac } from "node:crypto";
import * as Redacted from "effect/Redacted";
import {
  callbackData,
  cardAsDocument,
  cardSummary,
  hexColor,
  isChoice,
  literalDocument,
  type MarkdownDocument,
  type OutboundPart,
} from "../../sdk/index.js";
import type { MattermostConfig } from "./config.js";
import { toMattermostMarkdown } from "./render.js";

/** Mattermost does not sign a press. It does keep an action's context from its users, so a secret there proves one. */
export const pressSecret = (token: Redacted.Redacted<string>, channelId: string): string =>
  createHmac("sha256", Redacted.value(token)).update(`press ${channelId}`).digest("base64url");

const literal = (text: string): string => toMattermostMarkdown(literalDocument(text));

/** Nothing for a part that is only text. */
export const attachmentsOf = (
  { token, webhookUrl: url }: MattermostConfig,
  part: OutboundPart,
  channelId: string,
): ReadonlyArray<object> | undefined => {
  const { card, buttons = [], selects = [], target } = part;
  if (!card && buttons.length + selects.length === 0) return undefined;
  const { title, text, fields, table, image, color } = card ?? {};
  const context = { secret: pressSecret(token, channelId), thread: target.threadId };
  // An attachment has no button that opens a link.
  const links: MarkdownDocument = buttons.flatMap((button) =>
    isChoice(button)
      ? []
      : {
          type: "paragraph",
          children: [{ type: "link", url: button.url, children: [{ type: "text", text: button.label }] }],
        },
  );
  const actions = [
    ...selects.map(({ label, options }) => ({
      type: "select",
      name: label,
      options: options.map((option) => ({ text: option.label, value: callbackData(option) })),
      integration: { url, context },
    })),
    ...buttons.filter(isChoice).map((button) => ({
      type: "button",
      name: literal(button.label),
      style: button.style,
      integration: { url, context: { ...context, token: callbackData(button) } },
    })),
  ];
  return [
    {
      fallback: literal(cardSummary(part, 300)),
      color: color && hexColor(color),
      title: title && literal(title),
      text: toMattermostMarkdown([...cardAsDocument({ text, table }), ...literalDocument(image?.alt ?? ""), ...links]),
      fields: fields?.map(({ label, value, inline }) => ({
        title: literal(label),
        value: literal(value),
        short: inline === true,
      })),
      image_url: image?.url,
      actions: actions.map((action, index) => ({ id: `waybill${index}`, ...action })),
    },
  ];
};
