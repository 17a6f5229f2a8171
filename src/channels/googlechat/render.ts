// Chat's markup has no escape character, so a zero-width space after a markup character keeps it literal.
import { type Dialect, type MessageRenderAdapter, toMarkup } from "../../sdk/index.js";

const GAP = "\u200b";
/** URLs are left alone, and so is an underscore inside a word. */
const SIGNS = /(https?:\/\/[^\s<>`*]+)|[*~`]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])/gu;

const breakTags = (text: string): string =>
  text.replace(/<(?=users\/|customEmojis\/|[a-z][a-z+.-]{0,20}:)/gi, `<${GAP}`);

const CHAT: Dialect = {
  // Two adjacent text nodes could form a tag together, so every bracket gets a zero-width space.
  escape: (text) =>
    text.replace(/<(?!\s)/g, `<${GAP}`).replace(SIGNS, (sign, address?: string) => address ?? GAP + sign + GAP),
  mention: (id) => (/^users\/(?!all$)[\w.@+-]+$/.test(id) ? `<${id}>` : undefined),
  bold: "*",
  italic: "_",
  strike: "~",
  code: (code) => `\`${breakTags(code).replaceAll("`", "ˋ")}\``,
  codeBlock: (code) => `\`\`\`\n${breakTags(code).replace(/`(?=``)/g, `\`${GAP}`)}\n\`\`\``,
  link: (label, url) => `<${url.replace(/[<>|]/g, encodeURIComponent)}|${label.replaceAll(">", "›")}>`,
};

export const render: MessageRenderAdapter = { format: (document) => ({ text: toMarkup(document, CHAT) }) };
