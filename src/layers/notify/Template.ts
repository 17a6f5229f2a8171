// The `json` format. A template is Markdown with Mustache tags. It is parsed with a placeholder for each value, and the
// values are put into the parsed document, so a value is text wherever it stands.
import * as Either from "effect/Either";
import Mustache from "mustache";
import { toCommonMark } from "../../domain/markdown/commonMark.js";
import type { Block, Inline, Inlines } from "../../domain/markdown/Document.js";
import { parseMarkdown } from "../../domain/markdown/parse.js";
import { toPlainText } from "../../domain/markdown/plain.js";
import type { NotifySettings } from "../../domain/settings/NotifySettings.js";
import { hashOf, type Notification, UnreadablePayload, webUrl } from "./Notification.js";

const MAX_VALUES = 10_000;
/** Private-use characters. A web address keeps a scheme, so that `[a]({{url}})` is read as a link. */
const PLACEHOLDER = /(?:\uE000|https:\/\/\uE002)(\d+)\uE001/g;

const hasTag = (spans: Mustache.TemplateSpans, types: string): boolean =>
  spans.some(([type, , , , inner]) => types.includes(type) || (Array.isArray(inner) && hasTag(inner, types)));

export const templateProblem = (template: string): string | undefined => {
  try {
    return hasTag(Mustache.parse(template), ">") ? "has a partial, and there are none to include" : undefined;
  } catch (error) {
    return `is not a Mustache template: ${(error as Error).message}`;
  }
};

const asText = (value: unknown): string => {
  if (Array.isArray(value)) return value.map(asText).join(", ");
  return typeof value === "object" && value !== null ? JSON.stringify(value) : String(value ?? "");
};

/** `{{{a}}}` is the same as `{{a}}`: there is no way to have a value read as markup. */
const render = (template: string, payload: unknown, write: (text: string) => string): string => {
  const value = (token: ReadonlyArray<string>, context: Mustache.Context): string =>
    write(asText(context.lookup(token[1] ?? "")));
  return Object.assign(new Mustache.Writer(), { escapedValue: value, unescapedValue: value }).render(
    template,
    payload as Mustache.Context,
  );
};

const filled = (blocks: ReadonlyArray<Block>, values: ReadonlyArray<string>): ReadonlyArray<Block> => {
  const fill = (text: string): string => text.replace(PLACEHOLDER, (_, index) => values[Number(index)] ?? "");
  const inlines = (items: Inlines): Inlines =>
    items.flatMap((item): Inline | Inlines => {
      if ("text" in item) return { ...item, text: fill(item.text) };
      const children = inlines(item.children);
      if (item.type !== "link") return { ...item, children };
      const url = item.url.search(PLACEHOLDER) === -1 ? item.url : webUrl(fill(item.url));
      return url === undefined ? children : { ...item, url, children };
    });
  return blocks.map((block): Block => {
    switch (block.type) {
      case "code":
        return { ...block, text: fill(block.text) };
      case "quote":
        return { ...block, blocks: filled(block.blocks, values) };
      case "list":
        return { ...block, items: block.items.map((item) => ({ ...item, blocks: filled(item.blocks, values) })) };
      case "table":
        return { ...block, header: block.header.map(inlines), rows: block.rows.map((row) => row.map(inlines)) };
      case "rule":
        return block;
      default:
        return { ...block, children: inlines(block.children) };
    }
  });
};

export const readJson = (
  { template, updateKey }: Pick<NotifySettings, "template" | "updateKey">,
  payload: unknown,
): Either.Either<ReadonlyArray<Notification>, UnreadablePayload> => {
  const values: Array<string> = [];
  const source = render(
    template ?? "",
    payload,
    (text) => `${webUrl(text) ? "https://\uE002" : "\uE000"}${values.push(text) - 1}\uE001`,
  );
  if (values.length > MAX_VALUES) {
    return Either.left(new UnreadablePayload({ message: `it fills the template with more than ${MAX_VALUES} values` }));
  }
  const document =
    template === undefined
      ? [{ type: "code", language: "json", text: JSON.stringify(payload, null, 2) } as const]
      : filled(parseMarkdown(source), values);
  if (toPlainText(document).trim() === "") {
    // A template with sections may choose to say nothing. One without them has missed the fields that it names.
    return hasTag(Mustache.parse(template ?? ""), "#^")
      ? Either.right([])
      : Either.left(new UnreadablePayload({ message: "it has none of the fields that the template names" }));
  }
  // Payloads that lack a part of the key must not all replace each other.
  let isWhole = true;
  const key = render(updateKey ?? "", payload, (text) => {
    isWhole &&= text !== "";
    return text;
  });
  return Either.right([
    { content: { text: toCommonMark(document) }, updateKey: key && isWhole ? hashOf(key) : undefined },
  ]);
};
