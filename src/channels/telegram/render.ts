// Styles go beside the text as entities, so Telegram never parses it.
import {
  type Block,
  breakAtNames,
  type Inline,
  type MentionSpan,
  type MessageRenderAdapter,
  type PartPayload,
  type StyledSpan,
  toPlainText,
  toStyledText,
} from "../../sdk/index.js";
import { cardHtml, fitsRichMessage, isNativeTable, isUserId, keyboardFits, richHtml } from "./cards.js";
import { isGuestChat } from "./target.js";

export const MAX_TEXT_LENGTH = 4096;
/** Telegram drops the entities past this many, and refuses a message whose links add up to about 9,500 bytes. */
const MAX_ENTITIES = 100;
const MAX_LINK_BYTES = 6000;

const TYPES = {
  bold: "bold",
  italic: "italic",
  strike: "strikethrough",
  code: "code",
  pre: "pre",
  link: "text_link",
  quote: "blockquote",
} as const;

interface Entity {
  readonly type: (typeof TYPES)[StyledSpan["style"]] | "text_mention";
  readonly offset: number;
  length: number;
  url?: string;
  language?: string;
  readonly user?: object;
}

/** A part's `data`: its entities, with its HTML too if it can go as a rich message. */
type Data = ReadonlyArray<Entity> | { readonly entities: ReadonlyArray<Entity>; readonly html: string } | undefined;

export const entitiesIn = (data: unknown): ReadonlyArray<Entity> | undefined => {
  const given = data as Data;
  return given && "entities" in given ? given.entities : given;
};

/** The part as a rich message, if it has a card or a table. */
export const htmlOf = ({ data, card, plain }: PartPayload): string | undefined => {
  const given = data as Data;
  const html = given && "html" in given && !plain ? given.html : undefined;
  return card ? (html ?? "") + cardHtml(card) : html;
};

/** Telegram refuses a whole message for a link to anything but a web address with a dot in its host. */
const LINKABLE = /^https?:\/\/[^/?#]+\.[^/?#]/i;

/** Writes out the address of each link that Telegram would refuse. */
const spellOutInline = (inline: Inline): Inline => {
  if (!("children" in inline)) return inline;
  if (inline.type !== "link" || LINKABLE.test(inline.url)) {
    return { ...inline, children: inline.children.map(spellOutInline) };
  }
  return { type: "text", text: toPlainText([{ type: "paragraph", children: [inline] }]) };
};

/** A table is left alone: as text it is a code block, with its links written out. */
const mapInlines = (block: Block, change: (inline: Inline) => Inline): Block => {
  const inside = (blocks: ReadonlyArray<Block>): ReadonlyArray<Block> =>
    blocks.map((inner) => mapInlines(inner, change));
  if ("children" in block) return { ...block, children: block.children.map(change) };
  if (block.type === "quote") return { ...block, blocks: inside(block.blocks) };
  if (block.type !== "list") return block;
  return { ...block, items: block.items.map((item) => ({ ...item, blocks: inside(item.blocks) })) };
};

const endOf = ({ offset, length }: Entity): number => offset + length;

/**
 * Only a blockquote may contain a code entity. So code in a link label becomes plain, and other styles skip over code.
 */
const toEntities = (spans: ReadonlyArray<StyledSpan>): ReadonlyArray<Entity> => {
  const entities: Array<Entity> = [];
  let around: Array<Entity> = [];
  for (const { style, offset, length, url, language } of spans) {
    const entity: Entity = { type: TYPES[style], offset, length };
    if (url !== undefined) entity.url = url;
    if (language !== undefined) entity.language = language;
    around = around.filter((outer) => endOf(outer) > entity.offset);
    if (style === "code") {
      if (around.some(({ type }) => type === "text_link")) continue;
      around = around.map((outer) => {
        const rest = { ...outer, offset: endOf(entity), length: endOf(outer) - endOf(entity) };
        outer.length = entity.offset - outer.offset;
        return rest;
      });
      entities.push(...around);
    } else if (style !== "quote") around.push(entity);
    entities.push(entity);
  }
  return entities.filter(({ length }) => length > 0).sort((a, b) => a.offset - b.offset);
};

/** Telegram finds `@username` in any text but code, and notifies its owner. A zero-width space prevents that. */
const breakUsernames = (inline: Inline): Inline => {
  if ("children" in inline) return { ...inline, children: inline.children.map(breakUsernames) };
  const isNative = inline.type === "code" || (inline.mention !== undefined && isUserId(inline.mention));
  // A mention that was asked for by @username is left for Telegram to find.
  if (isNative || inline.mention?.startsWith("@")) return inline;
  return { ...inline, text: breakAtNames(inline.text) };
};

const mentionEntity = (text: string, { userId, offset, length }: MentionSpan): Entity => ({
  type: "text_mention",
  offset,
  length,
  user: { id: Number(userId), is_bot: false, first_name: text.slice(offset + 1, offset + length) },
});

export const render: MessageRenderAdapter = {
  format: (given, { body, target }) => {
    const document = given.map((block) => mapInlines(block, spellOutInline));
    const shown = target.kind === "direct" ? document : document.map((block) => mapInlines(block, breakUsernames));
    const { text, spans, mentions } = toStyledText(shown);
    const people = (mentions ?? []).filter(({ userId }) => isUserId(userId)).map((span) => mentionEntity(text, span));
    const entities =
      people.length === 0 ? toEntities(spans) : [...toEntities(spans), ...people].sort((a, b) => a.offset - b.offset);
    const html = body.card || document.some(isNativeTable) ? richHtml(document) : undefined;
    if (html !== undefined && fitsRichMessage(html)) return { text, data: { entities, html } };
    return entities.length === 0 ? { text } : { text, data: entities };
  },
  fits: (payload, { target }) => {
    if (isGuestChat(target)) return false;
    const hasHtml = payload.text === "" || htmlOf({ ...payload, card: undefined }) !== undefined;
    return keyboardFits(payload) && (!payload.card || (hasHtml && fitsRichMessage(htmlOf(payload) ?? "")));
  },
  // Too many entities count as too much text, so that the message is split and keeps them all.
  measure: ({ text, data }) => {
    const entities = entitiesIn(data) ?? [];
    const linkBytes = entities.reduce((sum, { url = "" }) => sum + Buffer.byteLength(url), 0);
    const load = Math.max(entities.length / MAX_ENTITIES, linkBytes / MAX_LINK_BYTES);
    return load > 1 ? Math.max(text.length, Math.ceil(load * MAX_TEXT_LENGTH)) : text.length;
  },
};
