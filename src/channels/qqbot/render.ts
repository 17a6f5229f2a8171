import {
  type AttachmentKind,
  type ChannelMessage,
  formatWithMentions,
  type MessageAttachment,
  type MessageRenderAdapter,
  toCommonMark,
  toMarkup,
} from "../../sdk/index.js";

/** QQ reads these tags anywhere, code included. A zero-width space makes them text. */
const neutralizeTags = (text: string): string =>
  text.replace(/<(?=qqbot-|[@#]|emoji:|faceType=)|@(?=everyone)/gi, "$&\u200b");

const mentionOf = (id: string): string | undefined =>
  /^[\w-]+$/.test(id) ? `<qqbot-at-user id="${id}" />` : undefined;

/** With Markdown, `data` is the plain text, for when QQ refuses the other. */
export const makeFormat =
  (markdown: boolean): MessageRenderAdapter["format"] =>
  (document) => {
    const plain = formatWithMentions((mention) => neutralizeTags(toMarkup(document, { mention })), mentionOf);
    if (!markdown) return { text: plain };
    const text = formatWithMentions(
      (mention) => neutralizeTags(toCommonMark(document, { tables: false, mention })),
      mentionOf,
    );
    return { text, data: plain };
  };

const TAG_KINDS: Readonly<Record<string, AttachmentKind>> = {
  img: "image",
  voice: "voice",
  video: "video",
  file: "file",
};
const TAG = /^<qq(img|voice|video|file)>(https:\/\/[^\s<>]+)<\/qq\1>\s*$/;
const FENCE = /^ {0,3}(`{3,}|~{3,})/;

/** A line that is only `<qqimg>https://…</qqimg>`, outside code, becomes an attachment. A path is never read. */
export const withTaggedMedia = (message: ChannelMessage): ChannelMessage => {
  if (message.body.format === "plain" || !message.body.text.includes("<qq")) return message;
  const tagged: Array<MessageAttachment> = [];
  let fence: string | undefined;
  const lines = message.body.text.split("\n").filter((line) => {
    const mark = FENCE.exec(line)?.[1];
    if (fence === undefined) fence = mark;
    else if (mark?.startsWith(fence)) fence = undefined;
    const [, tag = "", url] = (fence === undefined && TAG.exec(line)) || [];
    const kind = TAG_KINDS[tag];
    if (kind) tagged.push({ kind, url });
    return kind === undefined;
  });
  const attachments = [...(message.attachments ?? []), ...tagged];
  return { ...message, body: { ...message.body, text: lines.join("\n") }, attachments };
};
