import * as Either from "effect/Either";
import * as FastCheck from "effect/FastCheck";
import { expect, it } from "vitest";
import { decodeStrictly, problemsInWords } from "../../src/domain/Problems.js";
import { Instant } from "../../src/domain/settings/Instant.js";

const read = (input) => Either.getOrElse(decodeStrictly(Instant, input), problemsInWords);
const NINE = Date.UTC(2027, 2, 1, 9);

it.each([NINE, `${NINE}`, "2027-03-01T09:00Z", "2027-03-01 10:00:00+01", "2027-03-01t03:30:00.000000-0530"])(
  "reads %s",
  (input) => expect(read(input)).toBe(NINE),
);

it.each([
  ["2027-03-01T09:00:00", "has no time zone"],
  ["2027-03-01", "expected a time with its offset"],
  ["tomorrow", "expected a time with its offset"],
  [true, "expected a time with its offset"],
  [NINE / 1000, "If it is seconds"],
  [`${NINE / 1000}.5`, "If it is seconds"],
  [NINE * 1000, "too large"],
  ["2027-02-30T09:00Z", "not a time that exists"],
  ["2027-03-01T25:00Z", "not a time that exists"],
  ["2027-03-01T09:00+25:00", "not a time that exists"],
])("refuses %s", (input, words) => expect(read(input)).toContain(words));

it("gives the same moment for every offset", () => {
  const offsets = FastCheck.integer({ min: -12 * 60, max: 14 * 60 });
  FastCheck.assert(
    FastCheck.property(FastCheck.integer({ min: 1e12, max: 4e12 }), offsets, (time, minutes) => {
      const offset = (minutes < 0 ? "-" : "+") + new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
      expect(read(new Date(time + minutes * 60_000).toISOString().replace("Z", offset))).toBe(time);
    }),
    { seed: 1 },
  );
});
