import * as Either from "effect/Either";
import * as ParseResult from "effect/ParseResult";
import type * as Schema from "effect/Schema";
import type { InboundEvent } from "../domain/inbox/Inbound.js";

/** Undefined when it is not JSON. */
export const parseJson = (text: string | Buffer): unknown =>
  Either.getOrUndefined(Either.try((): unknown => JSON.parse(text.toString())));

/** A failure gives the path of the bad value and never the value, which may be a secret or message text. */
export const decodeQuietly = <A, I>(schema: Schema.Schema<A, I>, value: unknown): Either.Either<A, string> =>
  Either.mapLeft(ParseResult.decodeUnknownEither(schema)(value), (issue) => {
    const path = ParseResult.ArrayFormatter.formatIssueSync(issue)[0]?.path ?? [];
    return path.length === 0 ? "it is not of the expected form" : `${path.join(".")} is missing or of the wrong type`;
  });

export const ignoredEvent = (key: string, reason: string): InboundEvent => ({ kind: "ignored", key, reason });

/** Decodes one platform event. An unreadable one is recorded and skipped, so it blocks no other. */
export const decodeEvent = <A, I>(
  schema: Schema.Schema<A, I>,
  key: string,
  value: unknown,
  toEvent: (decoded: A) => InboundEvent,
): InboundEvent =>
  Either.match(decodeQuietly(schema, value), {
    onLeft: (why) => ignoredEvent(key, `unreadable: ${why}`),
    onRight: toEvent,
  });
