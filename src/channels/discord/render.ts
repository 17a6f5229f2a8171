import { type Block, type MessageRenderAdapter, toCommonMark } from "../../sdk/index.js";

export const MAX_TEXT_LENGTH = 2000;
const DEEPEST_HEADING = 3;

/** Discord has no horizontal rules and only three heading levels, and any three backticks end a code block. */
const toSupportedBlock = (block: Block): Block => {
  switch (block.type) {
    case "rule":
      return { type: "paragraph", children: [{ type: "text", text: "───" }] };
    case "heading":
      return { ...block, level: Math.min(block.level, DEEPEST_HEADING) };
    case "code":
      return { ...block, text: block.text.replace(/``(?=`)/g, "``\u200b") };
    case "quote":
      return { ...block, blocks: block.blocks.map(toSupportedBlock) };
    case "list":
      return { ...block, items: block.items.map((item) => ({ ...item, blocks: item.blocks.map(toSupportedBlock) })) };
    default:
      return block;
  }
};

export const render: MessageRenderAdapter = {
  format: (document) => ({ text: toCommonMark(document.map(toSupportedBlock), { tables: false }) }),
};
