import * as Arbitrary from "effect/Arbitrary";
import * as Either from "effect/Either";
import * as fc from "effect/FastCheck";
import * as Schema from "effect/Schema";
import { describe, expect, it } from "vitest";
import { isDecoded, jsonGuard, quickDecode, quickIs } from "../../src/domain/JsonGuard.js";

const { Struct, optional } = Schema;
const Strict = Struct({ inner: Struct({ a: Schema.String }) }).annotations({
  parseOptions: { onExcessProperty: "error" },
});
const Sample = Struct({
  id: Schema.String,
  count: Schema.Int,
  status: Schema.Literal("open", "closed"),
  flag: optional(Schema.Boolean),
  maybe: Schema.NullOr(Schema.Number),
  list: Schema.Array(Schema.Union(Struct({ kind: Schema.Literal("a"), at: Schema.Number }), Schema.String)),
  pair: optional(Schema.Tuple(Schema.String, Schema.Boolean)),
  names: optional(Schema.Record({ key: Schema.String, value: Schema.Boolean })),
  strict: optional(Strict),
  raw: optional(Schema.Unknown),
});
const good = { id: "x", count: 1, status: "open", maybe: null, list: ["s", { kind: "a", at: 1 }] };
const guard = jsonGuard(Sample);

describe("jsonGuard", () => {
  it("accepts plain values, with unknown and undefined fields", () => {
    expect(guard({ ...good, flag: undefined, other: [1], raw: { a: null }, strict: { inner: { a: "" } } })).toBe(true);
  });

  it.each([
    { id: undefined },
    { maybe: Number.NaN },
    { count: 1.5 },
    { list: [undefined] },
    { list: [{ kind: "a" }] },
    { raw: 1n },
    { other: new Date(0) },
    { strict: { inner: { a: "", b: "" } } },
  ])("refuses %o", (change) => expect(guard({ ...good, ...change })).toBe(false));

  it("never accepts what Schema would refuse once it is stored", () => {
    const field = fc.constantFrom(...Object.keys(Sample.fields));
    const value = fc.oneof(fc.anything({ maxDepth: 2, withBigInt: true, withDate: true }), fc.constant(undefined));
    let accepted = 0;
    const property = fc.property(Arbitrary.make(Sample), field, value, (valid, name, replacement) => {
      const changed = { ...valid, raw: undefined, [name]: replacement };
      if (!guard(changed)) return;
      accepted++;
      expect(Schema.is(Sample)(JSON.parse(JSON.stringify(changed)))).toBe(true);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
    expect(accepted).toBeGreaterThan(20);
  });

  it("leaves what is not JSON to Schema in quickIs", () => {
    const is = quickIs(Struct({ bytes: Schema.Uint8ArrayFromSelf }));
    expect([is({ bytes: new Uint8Array(1) }), is({ bytes: "" })]).toEqual([true, false]);
  });
});

describe("quickDecode", () => {
  const Transforming = Struct({
    ...Sample.fields,
    trimmed: optional(Schema.Trim),
    either: optional(Schema.Union(Schema.NumberFromString, Schema.String)),
    defaults: optional(Struct({ n: Schema.optionalWith(Schema.Number, { default: () => 7 }) })),
  });

  it("gives back the very value that needs no decoding", () =>
    expect(Either.getOrThrow(quickDecode(Transforming, good))).toBe(good));

  it("always gives what Schema gives", () => {
    const field = fc.constantFrom(...Object.keys(Transforming.fields), "unknown");
    const value = fc.oneof(
      fc.anything({ maxDepth: 2 }),
      fc.constantFrom(undefined, " a ", "12", {}, [{ kind: "a", at: 1, x: 1 }]),
    );
    let quick = 0;
    const property = fc.property(field, value, (name, replacement) => {
      const changed = { ...good, [name]: replacement };
      quick += Number(isDecoded(Transforming, changed));
      expect(Either.getRight(quickDecode(Transforming, changed))).toEqual(
        Either.getRight(Schema.decodeUnknownEither(Transforming)(changed)),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 1000 });
    expect(quick).toBeGreaterThan(50);
  });
});
