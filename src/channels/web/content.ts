// Turns an outbound part into what a chat client draws.
import {
  type CardContent,
  callbackData,
  hexColor,
  type MarkdownDocument,
  type MessageRenderAdapter,
  type PartPayload,
  parseMarkdown,
  type RenderedChoice,
  toPlainText,
} from "../../sdk/index.js";
import type { ChatCard, ChatMessage } from "./protocol.js";

const isPlain = (document: MarkdownDocument): boolean =>
  document.length <= 1 &&
  document.every((block) => block.type === "paragraph" && block.children.every(({ type }) => type === "text"));

/** Clients get the parsed tree, so they need no Markdown parser and never build markup from text. */
export const chatRender: MessageRenderAdapter = {
  format: (document) => ({ text: toPlainText(document), data: isPlain(document) ? undefined : document }),
};

const cardOf = (card: CardContent): ChatCard => ({
  ...card,
  document: card.text === undefined ? undefined : parseMarkdown(card.text),
  color: card.color && hexColor(card.color),
});

/** A choice's value stays on the server. */
const choiceOf = (choice: RenderedChoice): { label: string; token: string; style?: string } => ({
  label: choice.label,
  token: callbackData(choice),
  style: choice.style,
});

export type ChatContent = Pick<ChatMessage, "text" | "document" | "card" | "buttons" | "selects">;

export const contentOf = ({
  text,
  data,
  card,
  buttons,
  selects,
}: Pick<PartPayload, "text" | "data" | "card" | "buttons" | "selects">): ChatContent => ({
  text,
  document: data as MarkdownDocument | undefined,
  card: card && cardOf(card),
  buttons: buttons?.map((button) => ("url" in button ? button : choiceOf(button))),
  selects: selects?.map(({ label, options }) => ({ label, options: options.map(choiceOf) })),
});
