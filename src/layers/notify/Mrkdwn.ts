// Reads Slack's mrkdwn, which is not Markdown: `*a*` is bold, and a link is `<url|label>`.

import { unescapeSlack } from "../../channels/slack/entities.js";
import {
  type Inline,
  type Inlines,
  type MarkdownDocument,
  paragraphOf,
  textOf,
} from "../../domain/markdown/Document.js";
import { link } from "./Notification.js";

const MARKS = { "*": "bold", _: "italic", "~": "strike" } as const;

const marked = (mark: string): string =>
  `(?<![\\p{L}\\p{N}\\\\/])[${mark}](?!\\s)[^${mark}\\n]+(?<!\\s)[${mark}](?![\\p{L}\\p{N}])`;
const INLINE = new RegExp(
  `(\`[^\`\\n]+\`|<(?:[@#!]|https?://|mailto:)[^<>\\n]+>|https?://[^\\s<>]+|${Object.keys(MARKS).map(marked).join("|")})`,
  "u",
);

/** A mention becomes its name as text, so it notifies nobody. */
const angled = (inner: string): Inline => {
  const [target = "", ...rest] = unescapeSlack(inner).split("|");
  const label = rest.join("|");
  if (!/^[@#!]/.test(target)) return link(label || target.replace(/^mailto:/, ""), target);
  if (target.startsWith("!")) return textOf(label || `@${target.slice(1)}`);
  return textOf(target[0] + (label.replace(/^[@#]/, "") || target.slice(1)));
};

export const readMrkdwnInlines = (text: string): Inlines =>
  text.split(INLINE).flatMap((piece, index): Inlines => {
    if (index % 2 === 0 || piece.startsWith("h")) return piece === "" ? [] : [textOf(unescapeSlack(piece))];
    const inner = piece.slice(1, -1);
    if (piece.startsWith("`")) return [{ type: "code", text: unescapeSlack(inner) }];
    if (piece.startsWith("<")) return [angled(inner)];
    return [{ type: MARKS[piece[0] as keyof typeof MARKS], children: readMrkdwnInlines(inner) }];
  });

const QUOTED_LINES = /((?:^(?:>|&gt;).*\n?)+)/m;

const paragraphsOf = (text: string): MarkdownDocument =>
  text
    .split(/\n[ \t]*\n/)
    .flatMap((piece) => (piece.trim() === "" ? [] : paragraphOf(readMrkdwnInlines(piece.trim()))));

export const readMrkdwn = (text: string): MarkdownDocument =>
  text.split(/```(.+?)```/s).flatMap((piece, index): MarkdownDocument => {
    if (index % 2 === 1) return [{ type: "code", text: unescapeSlack(piece.replace(/^\n|\n$/g, "")) }];
    return piece.split(QUOTED_LINES).flatMap((lines, position): MarkdownDocument => {
      if (position % 2 === 0) return paragraphsOf(lines);
      const blocks = paragraphsOf(lines.replace(/^(?:>|&gt;) ?/gm, ""));
      return blocks.length === 0 ? [] : [{ type: "quote", blocks }];
    });
  });
