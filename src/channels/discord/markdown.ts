import { type Block, type MarkdownDocument, toCommonMark } from "../../sdk/index.js";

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

/**
 * Discord shows the backslashes in a link's label. They can be left out before paired brackets, and before a mark that
 * has no partner. Any other label is written beside its address.
 */
const link = (label: string, url: string): string => {
  const escaped = [...label.matchAll(/\\(.)/g)].map(([, character]) => character).join("");
  const bare = label.replace(/\\(.)/g, "$1");
  const marks = escaped.replace(/[[\]]/g, "");
  const isSafe =
    /^(\[\])*$/.test(escaped.replace(/[^[\]]/g, "")) &&
    !/[\\<&]/.test(marks) &&
    !bare.includes("](") &&
    [...marks].every((mark) => bare.indexOf(mark) === bare.lastIndexOf(mark));
  // A backslash inside code is text.
  return escaped === "" || (isSafe && !label.includes("`")) ? `[${bare}](${url})` : `${label} (<${url}>)`;
};

/** A role is named as in an allowlist, by `role:<id>`. */
const MENTIONABLE = /^(role:)?(\d{1,20})$/;

const mention = (id: string): string | undefined => {
  const [, role, digits] = MENTIONABLE.exec(id) ?? [];
  return digits && `<@${role ? "&" : ""}${digits}>`;
};

export const toDiscordMarkdown = (document: MarkdownDocument): string =>
  toCommonMark(document.map(toSupportedBlock), { link, tables: false, mention });

/** Discord notifies only those who are listed here. An edit needs it too, or Discord looks for mentions afresh. */
export const allowedMentions = (ids: ReadonlyArray<string> | undefined): object => {
  const valid = ids?.filter((id) => MENTIONABLE.test(id));
  return {
    parse: [],
    replied_user: false,
    users: valid?.filter((id) => !id.startsWith("role:")),
    roles: valid?.filter((id) => id.startsWith("role:")).map((id) => id.slice("role:".length)),
  };
};
