// From a request under /v1 to the operation that it asks for, and that operation's input.
import type { IncomingMessage } from "node:http";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import type * as Scope from "effect/Scope";
import type { Answer } from "./Answer.js";
import { type AnyOperation, ApiError, type ApiServices, hasBody, perform } from "./api/Operation.js";
import { invalid, parseFields, readBody } from "./Body.js";

type Routes = ReadonlyArray<{ readonly operation: AnyOperation; readonly pattern: RegExp }>;

export const routesFor = (operations: ReadonlyArray<AnyOperation>): Routes =>
  operations.map((operation) => ({
    operation,
    pattern: new RegExp(`^${operation.path.replace(/:(\w+)/g, "(?<$1>[^/]+)")}/?$`),
  }));

export const decodeSegment = (segment: string): string =>
  Either.getOrElse(
    Either.try(() => decodeURIComponent(segment)),
    () => segment,
  );

const isMultipart = ({ headers }: IncomingMessage): boolean => /^multipart\//i.test(headers["content-type"] ?? "");

const multipartFields = (request: IncomingMessage): Effect.Effect<Record<string, unknown>, ApiError, Scope.Scope> =>
  Effect.flatMap(
    Effect.promise(() => import("./Multipart.js")),
    ({ readMultipart }) => readMultipart(request),
  );

type Given = ReadonlyArray<readonly [name: string, value: string]>;

const keyOf = ({ input }: AnyOperation, { headers }: IncomingMessage): Given => {
  const key = headers["idempotency-key"];
  return typeof key === "string" && "idempotencyKey" in input.fields ? [["idempotencyKey", key]] : [];
};

/** Letting one of two values win could send a message, or a change in bulk, to the wrong place. */
const merged = (body: Record<string, unknown>, others: Given): Either.Either<Record<string, unknown>, ApiError> => {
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

/** These would be read as other values than were meant: another address, or a key that does not repeat. */
const garbled = ({ headers }: IncomingMessage, query: URLSearchParams): ApiError | undefined => {
  if (/[^ -~]/.test(String(headers["idempotency-key"] ?? "")))
    return invalid('The header Idempotency-Key takes ASCII. Give any other key as "idempotencyKey" in the body');
  const to = query.get("to");
  return to !== null && /^ \d/.test(to) ? invalid('"to" starts with a space. In a query, write + as %2B') : undefined;
};

export const noSuchRoute = (routes: Routes, path: string): ApiError => {
  const methods = routes.flatMap(({ operation, pattern }) => (pattern.test(path) ? operation.method : []));
  return methods.length === 0
    ? new ApiError({ error: "not_found", message: "There is no such operation: see /v1/openapi.json" })
    : new ApiError({ error: "method_not_allowed", message: `This path takes ${methods.join(" or ")}` });
};

/** Nothing, if the request is for none of these routes. */
export const serveRoute = (
  routes: Routes,
  request: IncomingMessage,
  path: string,
  query: URLSearchParams,
): Effect.Effect<Answer, ApiError, ApiServices> | undefined => {
  const route = routes.find(({ operation, pattern }) => operation.method === request.method && pattern.test(path));
  if (route === undefined) return undefined;
  const refusal = garbled(request, query);
  if (refusal) return refusal;
  const { operation, pattern } = route;
  const inPath = Object.entries(pattern.exec(path)?.groups ?? {}).map(
    ([name, value]) => [name, decodeSegment(value)] as const,
  );
  const run = (fields: Record<string, unknown>): Effect.Effect<Answer, ApiError, ApiServices> =>
    Effect.flatMap(merged(fields, [...query, ...inPath, ...keyOf(operation, request)]), (input) =>
      perform(operation, input),
    );
  if (!hasBody(operation)) return run({});
  if (isMultipart(request)) return Effect.scoped(Effect.flatMap(multipartFields(request), run));
  return Effect.flatMap(Effect.flatMap(readBody(request), parseFields), run);
};
