// Marks the people that a message may notify. Markdown has no syntax for this, so text alone never makes a mention.

import { escapeRegExp } from "../Text.js";
import { type Block, type Inline, type Inlines, type MarkdownDocument, paragraphOf, textOf } from "./Document.js";

export interface Mentioned {
  readonly id: string;
  readonly name?: string;
}

const withAt = (name: string): string => (name.startsWith("@") ? name : `@${name}`);

const mentionOf = ({ id, name }: Mentioned): Inline => ({ type: "text", text: withAt(name ?? id), mention: id });

/**
 * Turns `<@id>`, `@id` and `@name` into mentions, for the given people only. Those whom the text does not name are
 * mentioned at its start. Code, links and tables are left alone.
 */
export const withMentions = (document: MarkdownDocument, people: ReadonlyArray<Mentioned> = []): MarkdownDocument => {
  if (people.length === 0) return document;
  const bySpelling = new Map(
    people.flatMap((person) =>
      [`<${withAt(person.id)}>`, withAt(person.id), withAt(person.name ?? person.id)].map(
        (form) => [form, person] as const,
      ),
    ),
  );
  const spellings = [...bySpelling.keys()].sort((a, b) => b.length - a.length).map(escapeRegExp);
  const pattern = new RegExp(
    `(?<![\\p{L}\\p{N}_/])(${spellings.join("|")})(?![\\p{L}\\p{N}_]|[.:-][\\p{L}\\p{N}])`,
    "u",
  );
  const named = new Set<string>();

  const markText = (text: string): Inlines =>
    text.split(pattern).flatMap((piece, index) => {
      const person = index % 2 === 1 ? bySpelling.get(piece) : undefined;
      if (person) named.add(person.id);
      return person ? mentionOf(person) : piece === "" ? [] : textOf(piece);
    });
  const markInlines = (inlines: Inlines): Inlines =>
    inlines.flatMap((inline): Inlines => {
      if (inline.type === "text") return markText(inline.text);
      return "text" in inline || inline.type === "link"
        ? [inline]
        : [{ ...inline, children: markInlines(inline.children) }];
    });
  const markBlock = (block: Block): Block => {
    if (block.type === "paragraph" || block.type === "heading")
      return { ...block, children: markInlines(block.children) };
    if (block.type === "quote") return { ...block, blocks: block.blocks.map(markBlock) };
    if (block.type !== "list") return block;
    return { ...block, items: block.items.map((item) => ({ ...item, blocks: item.blocks.map(markBlock) })) };
  };

  const marked = document.map(markBlock);
  const lead = people.filter(({ id }) => !named.has(id)).flatMap((person) => [mentionOf(person), textOf(" ")]);
  if (lead.length === 0) return marked;
  const [first, ...rest] = marked;
  return first?.type === "paragraph"
    ? [paragraphOf([...lead, ...first.children]), ...rest]
    : [paragraphOf(lead.slice(0, -1)), ...marked];
};

const idsInInlines = (inlines: Inlines): ReadonlyArray<string> =>
  inlines.flatMap((inline) => ("text" in inline ? (inline.mention ?? []) : idsInInlines(inline.children)));

/** The ids of the people that a document mentions. */
export const mentionedIn = (document: MarkdownDocument): ReadonlyArray<string> =>
  document.flatMap((block) => {
    if (block.type === "paragraph" || block.type === "heading") return idsInInlines(block.children);
    if (block.type === "quote") return mentionedIn(block.blocks);
    return block.type === "list" ? block.items.flatMap((item) => mentionedIn(item.blocks)) : [];
  });
