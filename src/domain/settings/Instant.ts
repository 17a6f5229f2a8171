import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";

const EXPECTED = "expected a time with its offset, such as 2027-03-01T09:00:00+01:00, or epoch milliseconds";
const ISO = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?:(:\d\d)(\.\d+)?)?(Z|[+-]\d\d(?::?\d\d)?)?$/;
/** As milliseconds this is in 1973, and as seconds it is in 5138. */
const LEAST_MS = 1e11;
/** As milliseconds this is in 2286, and as microseconds it is in 1970. */
const MOST_MS = 1e13;

const fromEpoch = (count: number): Either.Either<number, string> => {
  if (count < LEAST_MS) return Either.left("is too small for epoch milliseconds. If it is seconds, multiply by 1000");
  return count > MOST_MS ? Either.left("is too large for epoch milliseconds") : Either.right(Math.ceil(count));
};

const fromIso = (text: string): Either.Either<number, string> => {
  const [, day, minute, second = ":00", fraction = "", zone] = ISO.exec(text.toUpperCase()) ?? [];
  if (day === undefined) return Either.left(EXPECTED);
  if (zone === undefined) return Either.left("has no time zone: end it with Z, or with an offset such as +01:00");
  const wall = `${day}T${minute}${second}`;
  const offset = zone.replace(/^([+-]\d\d):?(\d\d)?$/, (_, hours, minutes = "00") => `${hours}:${minutes}`);
  const time = Date.parse(wall + fraction + offset);
  // Date.parse takes 30 February for a day in March.
  return Number.isNaN(time) || !new Date(`${wall}Z`).toISOString().startsWith(wall)
    ? Either.left("is not a time that exists")
    : Either.right(time);
};

const read = (text: string): Either.Either<number, string> =>
  /^\d+(\.\d+)?$/.test(text) ? fromEpoch(Number(text)) : fromIso(text);

/** A point in time, decoded to epoch milliseconds. Its time zone and unit are never guessed. */
export const Instant: Schema.Schema<number, string | number> = Schema.transformOrFail(
  Schema.Union(Schema.String, Schema.Number).annotations({
    message: () => ({ message: EXPECTED, override: true }),
    jsonSchema: { anyOf: [{ type: "string", format: "date-time" }, { type: "number" }] },
  }),
  Schema.Number,
  {
    decode: (input, _, ast) =>
      Either.mapLeft(read(String(input).trim()), (problem) => new ParseResult.Type(ast, input, problem)),
    encode: ParseResult.succeed,
  },
);
