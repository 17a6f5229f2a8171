import * as Either from "effect/Either";
import type * as Schema from "effect/Schema";
import { InvalidMessage } from "../../domain/intent/SendRequest.js";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";

/** A caller without types can misspell a key, and ignoring it could send the message somewhere else. */
export const decodeRequest = <A, I>(schema: Schema.Schema<A, I>, request: unknown): Either.Either<A, InvalidMessage> =>
  Either.mapLeft(
    decodeStrictly(schema, request),
    (problems) => new InvalidMessage({ message: problemsInWords(problems) }),
  );
