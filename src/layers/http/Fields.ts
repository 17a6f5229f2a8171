// An operation's input is one set of fields, gathered from the request's body, query, path and headers.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import type * as Schema from "effect/Schema";
import { decodeStrictly, problemsInWords } from "../../domain/Problems.js";
import { type ApiError, invalid } from "./ApiError.js";
import { parseFields } from "./Body.js";
import type { IncomingRequest } from "./Exchange.js";
import { withMemory, withVerifiedBody } from "./ReadBody.js";

type Fields = Record<string, unknown>;
type Entries = ReadonlyArray<readonly [name: string, value: string]>;

/** An upload's files go to disk, so it counts for its buffers and a usual `message` field. */
const UPLOAD_MEMORY_BYTES = 256 * 1024;

/** Unknown fields are refused, and the error names each field that is wrong. */
export const decodeFields = <A, I>(schema: Schema.Schema<A, I>, fields: unknown): Either.Either<A, ApiError> =>
  Either.mapLeft(decodeStrictly(schema, fields), (problems) => invalid(problemsInWords(problems)));

/** Letting one of two values win could send a message, or a bulk change, to the wrong place. */
const merge = (body: Fields, others: Entries): Either.Either<Fields, ApiError> => {
  if (others.length === 0) return Either.right(body);
  const fields = new Map(Object.entries(body));
  for (const [name, value] of others) {
    const earlier = fields.get(name) ?? value;
    if (Predicate.isObject(earlier) || String(earlier) !== value)
      return Either.left(invalid(`"${name.slice(0, 100)}" is given twice, and the values differ`));
    fields.set(name, value);
  }
  return Either.right(Object.fromEntries(fields));
};

/** HTTP would silently change these values: a header is read as Latin-1, and a `+` in a query as a space. */
const encodingMistake = ({ headers, query }: IncomingRequest): ApiError | undefined => {
  if (/[^ -~]/.test(String(headers["idempotency-key"] ?? "")))
    return invalid('The header Idempotency-Key takes ASCII. Give any other key as "idempotencyKey" in the body');
  const to = query.get("to");
  return to !== null && /^ \d/.test(to) ? invalid('"to" starts with a space. In a query, write + as %2B') : undefined;
};

const idempotencyHeader = ({ fields }: { readonly fields: object }, { headers }: IncomingRequest): Entries => {
  const key = headers["idempotency-key"];
  return typeof key === "string" && "idempotencyKey" in fields ? [["idempotencyKey", key]] : [];
};

/** Reads and decodes a request's input. Uploaded files stay on disk until `use` ends. */
export const withInput = <A, I, B, E, R>(
  schema: Schema.Schema<A, I> & { readonly fields: Schema.Struct.Fields },
  request: IncomingRequest,
  pathParams: Entries,
  use: (input: A) => Effect.Effect<B, E, R>,
): Effect.Effect<B, E | ApiError, R> => {
  const mistake = encodingMistake(request);
  if (mistake) return mistake;
  const others = [...request.query, ...pathParams, ...idempotencyHeader(schema, request)];
  const run = (body: Fields): Effect.Effect<B, E | ApiError, R> =>
    Effect.flatMap(
      Either.flatMap(merge(body, others), (fields) => decodeFields(schema, fields)),
      use,
    );
  if (!["POST", "PUT", "PATCH"].includes(request.method)) return run({});
  // Any other content type is read as JSON, since `curl -d` labels JSON as a form.
  if (!/^multipart\//i.test(request.headers["content-type"] ?? ""))
    return withVerifiedBody(request, (body) => Effect.flatMap(parseFields(body), run));
  return Effect.promise(() => import("./Multipart.js")).pipe(
    Effect.flatMap(({ readMultipart }) => readMultipart(request)),
    Effect.flatMap(run),
    Effect.scoped,
    (upload) => withMemory(UPLOAD_MEMORY_BYTES, upload),
  );
};
