// What a format makes of a tool's webhook. Messages are built as documents, so nothing in a payload is read as markup.
import { hash } from "node:crypto";
import * as Data from "effect/Data";
import * as Either from "effect/Either";
import type * as Schema from "effect/Schema";
import { toCommonMark } from "../../domain/markdown/commonMark.js";
import {
  type Inline,
  type Inlines,
  type MarkdownDocument,
  paragraphOf,
  textOf,
} from "../../domain/markdown/Document.js";
import type { Content } from "../../domain/message/Content.js";
import { decodeQuietly } from "../../sdk/decode.js";

/** The message says where the payload is wrong, and never quotes it. */
export class UnreadablePayload extends Data.TaggedError("UnreadablePayload")<{ readonly message: string }> {}

export interface Notification {
  readonly content: Pick<Content, "text" | "card">;
  readonly updateKey?: string;
  /** It is the first with its update key, so nothing need be looked up or stored for that key yet. */
  readonly isFirst?: boolean;
  /** It is good news, so the destination's `mentions` are left out. */
  readonly withoutMentions?: boolean;
}

export const hashOf = (...parts: ReadonlyArray<unknown>): string =>
  hash("sha256", JSON.stringify(parts), "base64url").slice(0, 32);

export const decodePayload = <A, I>(
  schema: Schema.Schema<A, I>,
  payload: unknown,
): Either.Either<A, UnreadablePayload> =>
  Either.mapLeft(decodeQuietly(schema, payload), (message) => new UnreadablePayload({ message }));

type Maybe<A> = A | null | undefined | false | "";

export const present = <A>(items: ReadonlyArray<Maybe<A>>): Array<A> =>
  items.filter((item): item is A => Boolean(item));

const MAX_URL_LENGTH = 2000;

export const webUrl = (url: Maybe<string>): string | undefined =>
  url && url.length <= MAX_URL_LENGTH && /^https?:\/\//i.test(url) && URL.canParse(url)
    ? new URL(url).href.replace(/[`|\\]/g, encodeURIComponent)
    : undefined;

export const bold = (text: string): Inline => ({ type: "bold", children: [textOf(text)] });

/** Plain text, unless the address is a web address. */
export const link = (label: string, address: Maybe<string>): Inline => {
  const url = webUrl(address);
  return url ? { type: "link", url, children: [textOf(label)] } : textOf(label);
};

export const joined = (pieces: ReadonlyArray<Inlines>, separator: string): Inlines =>
  pieces
    .filter(({ length }) => length > 0)
    .flatMap((piece, index) => (index === 0 ? piece : [textOf(separator), ...piece]));

/** One paragraph, with a line for each of these that is not empty. */
export const linesOf = (...lines: ReadonlyArray<Inlines>): MarkdownDocument => {
  const children = joined(lines, "\n");
  return children.length === 0 ? [] : [paragraphOf(children)];
};

export interface CardParts {
  readonly title?: string;
  readonly body: MarkdownDocument;
  readonly fields?: ReadonlyArray<{ readonly label: string; readonly value: string; readonly inline?: boolean }>;
  readonly color?: string;
  readonly image?: string;
}

const [MAX_TITLE, MAX_TEXT, MAX_FIELDS, MAX_FIELD_VALUE] = [256, 20_000, 25, 1000];

const isBlank = (text: string): boolean => text.trim() === "";

/** A card. What is too long for one goes as an ordinary message instead, which is split, so nothing is cut off. */
export const cardOf = ({ title, body, fields = [], color, image }: CardParts): Content => {
  const text = toCommonMark(body);
  const fits =
    (title ?? "").length <= MAX_TITLE &&
    text.length <= MAX_TEXT &&
    fields.length <= MAX_FIELDS &&
    fields.every(({ label, value }) => !isBlank(label) && label.length <= MAX_TITLE && value.length <= MAX_FIELD_VALUE);
  const filled = fields.filter(({ value }) => !isBlank(value));
  const heading = title === undefined || isBlank(title) ? undefined : title;
  const url = webUrl(image);
  if (fits && (heading ?? url ?? filled[0] ?? (color && !isBlank(text)))) {
    return {
      card: {
        title: heading,
        text: isBlank(text) ? undefined : text,
        fields: filled,
        color,
        image: url ? { url } : undefined,
      },
    };
  }
  const lines = filled.map(
    ({ label, value }): Inlines => joined([isBlank(label) ? [] : [bold(label)], [textOf(value)]], ": "),
  );
  return {
    text: toCommonMark([
      ...linesOf(heading ? [bold(heading)] : []),
      ...body,
      ...linesOf(...lines, url ? [textOf(url)] : []),
    ]),
  };
};
