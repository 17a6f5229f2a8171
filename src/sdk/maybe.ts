import * as Either from "effect/Either";
import * as Schema from "effect/Schema";

/** A field that a platform may leave out or set to null. */
export const maybe = <A, I>(
  schema: Schema.Schema<A, I>,
): Schema.optionalWith<Schema.Schema<A, I>, { nullable: true }> => Schema.optionalWith(schema, { nullable: true });

/** A field of a message's content. If it has an unexpected form it counts as absent, so the rest is still read. */
export const lenient = <A, I>(
  schema: Schema.Schema<A, I>,
): Schema.optionalWith<Schema.Schema<A | undefined, I | undefined>, { exact: true }> =>
  Schema.optionalWith(Schema.UndefinedOr(schema).annotations({ decodingFallback: () => Either.right(undefined) }), {
    exact: true,
  });
