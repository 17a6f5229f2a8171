import type { MessageRenderAdapter } from "../../sdk/index.js";
import { fits, fitsForm } from "./cards.js";
import { toDiscordMarkdown } from "./markdown.js";

export const MAX_TEXT_LENGTH = 2000;

export const render: MessageRenderAdapter = {
  format: (document) => ({ text: toDiscordMarkdown(document) }),
  fits,
  fitsForm,
};
