// Mattermost has no switch for mentions. It looks for them in all text but code, after escapes are undone.
import { controlsFit, type MarkdownDocument, type MessageRenderAdapter, toCommonMark } from "../../sdk/index.js";

/** An `@` inside a word, as in an email address, mentions nobody. */
const breakMentions = (text: string): string => text.replace(/(?<![\p{L}\p{N}])@/gu, "@\u200b");

/** A mention needs a username, which is looked up when the part is sent. Until then it is `<@id>`, which no text can be. */
export const toMattermostMarkdown = (document: MarkdownDocument): string =>
  toCommonMark(document, {
    text: breakMentions,
    mention: (id) => (/^[a-z0-9]{26}$/.test(id) ? `<@${id}>` : undefined),
  });

export const render: MessageRenderAdapter = {
  format: (document) => ({ text: toMattermostMarkdown(document) }),
  fits: (payload) => controlsFit(payload, { buttons: 25, buttonLabel: 150, options: 100 }),
};
