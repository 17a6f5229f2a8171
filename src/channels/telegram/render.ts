// Styles go beside the text as entities, so Telegram never parses it.
import {
  type Block,
  type Inline,
  type MessageRenderAdapter,
  type StyledSpan,
  toPlainText,
  toStyledText,
} from "../../sdk/index.js";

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
  readonly type: (typeof TYPES)[StyledSpan["style"]];
  readonly offset: number;
  length: number;
  readonly url?: string;
  readonly language?: string;
}

/** Telegram refuses a whole message for a link to anything but a web address with a dot in its host. */
const LINKABLE = /^https?:\/\/[^/?#]+\.[^/?#]/i;

const spellOutInline = (inline: Inline): Inline => {
  if (!("children" in inline)) return inline;
  if (inline.type !== "link" || LINKABLE.test(inline.url)) {
    return { ...inline, children: inline.children.map(spellOutInline) };
  }
  return { type: "text", text: toPlainText([{ type: "paragraph", children: [inline] }]) };
};

/** Writes out the address of each link that Telegram would refuse. A table's are written out already. */
const spellOutLinks = (block: Block): Block => {
  if ("children" in block) return { ...block, children: block.children.map(spellOutInline) };
  if (block.type === "quote") return { ...block, blocks: block.blocks.map(spellOutLinks) };
  if (block.type !== "list") return block;
  return { ...block, items: block.items.map((item) => ({ ...item, blocks: item.blocks.map(spellOutLinks) })) };
};

const endOf = ({ offset, length }: Entity): number => offset + length;

/**
 * Only a blockquote may contain a code entity. So code in a link label becomes plain, and other styles skip over code.
 */
const toEntities = (spans: ReadonlyArray<StyledSpan>): ReadonlyArray<Entity> => {
  const entities: Array<Entity> = [];
  let around: Array<Entity> = [];
  for (const { style, ...span } of spans) {
    const entity = { type: TYPES[style], ...span };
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

export const render: MessageRenderAdapter = {
  format: (document) => {
    const { text, spans } = toStyledText(document.map(spellOutLinks));
    return spans.length === 0 ? { text } : { text, data: toEntities(spans) };
  },
  // Too many entities count as too much text, so that the message is split and keeps them all.
  measure: ({ text, data = [] }) => {
    const entities = data as ReadonlyArray<Entity>;
    const linkBytes = entities.reduce((sum, { url = "" }) => sum + Buffer.byteLength(url), 0);
    const load = Math.max(entities.length / MAX_ENTITIES, linkBytes / MAX_LINK_BYTES);
    return load > 1 ? Math.max(text.length, Math.ceil(load * MAX_TEXT_LENGTH)) : text.length;
  },
};
