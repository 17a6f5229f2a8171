// Schemas for values as people write them. A config file reaches these as text, so that ids keep every digit;
// code may pass numbers and booleans.
import * as Duration_ from "effect/Duration";
import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";

export type Scalar = string | number | boolean;

/** Spaces, and the invisible marks that come along when a token or a phone number is copied from a page. */
const isPadding = (character: string | undefined): boolean =>
  /[\s\u200B\u200E\u200F\u202A-\u202E\u2060\u2066-\u2069]/.test(character ?? "");

const trimmed = (text: string): string => {
  let [start, end] = [0, text.length];
  while (isPadding(text[start])) start++;
  while (end > start && isPadding(text[end - 1])) end--;
  return text.slice(start, end);
};

const scalar = <A>(
  expected: string,
  to: Schema.Schema<A>,
  read: (text: string, given: Scalar) => A | undefined,
  write: (value: A) => Scalar,
  json: object,
): Schema.Schema<A, Scalar> =>
  Schema.transformOrFail(
    Schema.Union(Schema.String, Schema.Number, Schema.Boolean).annotations({
      message: () => ({ message: `expected ${expected}`, override: true }),
      jsonSchema: json,
    }),
    to,
    {
      decode: (input, _, ast) =>
        typeof input === "number" && Math.abs(input) > Number.MAX_SAFE_INTEGER
          ? Either.left(new ParseResult.Type(ast, input, "is a number too long to keep its digits: put it in quotes"))
          : Either.fromNullable(
              read(trimmed(String(input)), input),
              () => new ParseResult.Type(ast, input, `expected ${expected}`),
            ),
      encode: (value) => ParseResult.succeed(write(value)),
    },
  );

const same = <A extends Scalar>(value: A): A => value;
/** A `false` in place of an id or a secret is a bug in the caller, and must not become the string "false". */
const someText = (text: string, given: Scalar): string | undefined =>
  text === "" || typeof given === "boolean" ? undefined : text;
const TEXT = { type: "string" };
const TEXT_OR_NUMBER = { anyOf: [{ type: "string" }, { type: "number" }] };

export const Text: Schema.Schema<string, Scalar> = scalar("some text", Schema.String, someText, same, TEXT);

export const Id: Schema.Schema<string, Scalar> = scalar("an id", Schema.String, someText, same, TEXT_OR_NUMBER);

/** Never logged or stored, and scrubbed from whatever a channel says about a failure. */
export const Secret: Schema.Schema<Redacted.Redacted<string>, Scalar> = scalar(
  "a secret that is not empty",
  Schema.RedactedFromSelf(Schema.String),
  (text, given) => (someText(text, given) ? Redacted.make(text) : undefined),
  Redacted.value,
  TEXT,
);

const FLAGS = new Map([
  ["true", true],
  ["yes", true],
  ["on", true],
  ["false", false],
  ["no", false],
  ["off", false],
]);

export const Flag: Schema.Schema<boolean, Scalar> = scalar(
  "true or false",
  Schema.Boolean,
  (text) => FLAGS.get(text.toLowerCase()),
  same,
  { anyOf: [{ type: "boolean" }, TEXT] },
);

export const Int = (min: number, max: number): Schema.Schema<number, Scalar> =>
  scalar(
    `a whole number from ${min} to ${max}`,
    Schema.Number,
    (text) => (/^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max ? Number(text) : undefined),
    same,
    TEXT_OR_NUMBER,
  );

export const Choice = <const Choices extends readonly [string, ...Array<string>]>(
  ...choices: Choices
): Schema.Schema<Choices[number], Scalar> =>
  scalar<Choices[number]>(
    `one of ${choices.join(", ")}`,
    Schema.Literal(...choices),
    (text) => choices.find((choice) => choice.toLowerCase() === text.toLowerCase()),
    same,
    { type: "string", enum: choices },
  );

const UNITS: ReadonlyArray<readonly [RegExp, Duration_.DurationInput]> = [
  [/^(ms|millis|milliseconds?)$/, "1 millis"],
  [/^(s|secs?|seconds?)$/, "1 second"],
  [/^(m|mins?|minutes?)$/, "1 minute"],
  [/^(h|hrs?|hours?)$/, "1 hour"],
  [/^(d|days?)$/, "1 day"],
  [/^(w|weeks?)$/, "1 week"],
];

const readDuration = (text: string): number | undefined => {
  // Durations are encoded in milliseconds, which need more digits.
  const [, amount, name = ""] = /^(\d{1,9}(?:\.\d+)?|\d{10,15}(?=ms$))\s*([a-z]+)$/i.exec(text) ?? [];
  // `M` is refused, since many read it as a month.
  const unit = name === "M" ? undefined : UNITS.find(([pattern]) => pattern.test(name.toLowerCase()))?.[1];
  return unit === undefined ? undefined : Math.round(Number(amount) * Duration_.toMillis(unit));
};

/** `5m` or `5 minutes`, decoded to milliseconds. A bare number is refused: its unit would be a guess. */
export const Duration: Schema.Schema<number, Scalar> = scalar(
  "a duration with its unit, such as 30s, 5m, 2 hours or 30 days",
  Schema.Number,
  readDuration,
  (millis) => `${millis}ms`,
  TEXT,
);

/** A duration that must be positive. People write 0 to mean "no limit", but it would act as the strictest one. */
export const TimeLimit: Schema.Schema<number, Scalar> = Duration.pipe(
  Schema.filter((millis) => millis > 0 || "expected a duration above zero. For no limit, give a long one"),
);

/** An address with one of these schemes, less any trailing slash. */
export const UrlOf = (...schemes: ReadonlyArray<string>): Schema.Schema<string, Scalar> =>
  scalar(
    `an address that starts with ${schemes.map((scheme) => `${scheme}://`).join(" or ")}`,
    Schema.String,
    (text) =>
      URL.canParse(text) && schemes.includes(new URL(text).protocol.slice(0, -1))
        ? text.replace(/\/+$/, "")
        : undefined,
    same,
    TEXT,
  );

export const Url: Schema.Schema<string, Scalar> = UrlOf("https", "http");

/** A list, or its one item alone. Text with commas is a list too, which is how a variable can hold one. */
export const List = <A, I>(item: Schema.Schema<A, I>): Schema.Schema<ReadonlyArray<A>, I | ReadonlyArray<I>> =>
  Schema.transform(
    Schema.Union(Schema.encodedSchema(item), Schema.Array(Schema.encodedSchema(item))),
    Schema.Array(item),
    {
      decode: (given) =>
        (typeof given === "string" ? given.split(",").filter((piece) => piece.trim()) : [given].flat()) as Array<I>,
      encode: (items) => items,
    },
  );

export const withDefault = <A, I>(
  schema: Schema.Schema<A, I>,
  value: NoInfer<A>,
): Schema.optionalWith<Schema.Schema<A, I>, { default: () => A }> =>
  Schema.optionalWith(schema, { default: () => value });
