import * as Data from "effect/Data";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { UnstorableRecord } from "../../services/ports/store/StoreError.js";

export const ERROR_STATUS = {
  invalid: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  timeout: 408,
  conflict: 409,
  expired: 410,
  too_large: 413,
  rate_limited: 429,
  internal: 500,
  unavailable: 503,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

/** The body of every error response. */
export const ErrorBody = Schema.Struct({
  error: Schema.Literal(...Record.keys(ERROR_STATUS)),
  message: Schema.String,
}).annotations({ identifier: "Refusal" });

export class ApiError extends Data.TaggedError("ApiError")<
  typeof ErrorBody.Type & { /** Seconds, for the `Retry-After` header. */ readonly retryAfter?: number }
> {}

export const invalid = (message: string): ApiError => new ApiError({ error: "invalid", message });

/** The code of each service error, by its tag. A handler that can fail with any other error does not compile. */
const CODES = {
  InvalidMessage: "invalid",
  InvalidRequest: "invalid",
  InvalidCursor: "invalid",
  Forbidden: "forbidden",
  NotFound: "not_found",
  KeyReused: "conflict",
  InvalidState: "conflict",
  CursorExpired: "expired",
  NotRunning: "unavailable",
  StoreError: "unavailable",
} as const satisfies Record<string, ErrorCode>;

export type HandlerError =
  ApiError | { readonly _tag: keyof typeof CODES; readonly message: string; readonly tooLarge?: boolean };

const codeOf = (error: Exclude<HandlerError, ApiError>): ErrorCode => {
  if (error.tooLarge) return "too_large";
  return error instanceof UnstorableRecord ? "invalid" : CODES[error._tag];
};

export const asApiError = (error: HandlerError): ApiError =>
  error._tag === "ApiError" ? error : new ApiError({ error: codeOf(error), message: error.message });
