// One thing that can be asked of a gateway. The HTTP API, its OpenAPI document and the CLI are all made from these.
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { decodeStrictly, problemsInWords } from "../../../domain/Problems.js";
import type { Admin, AdminError } from "../../../services/admin/Admin.js";
import type { CoreServices } from "../../Core.js";
import type { SqlServices } from "../../storage/Sqlite.js";

export const ERROR_STATUS = {
  invalid: 400,
  unauthorized: 401,
  not_found: 404,
  method_not_allowed: 405,
  conflict: 409,
  too_large: 413,
  internal: 500,
  unavailable: 503,
} as const;

/** The body of every refusal. */
export const Refusal = Schema.Struct({
  error: Schema.Literal(...Record.keys(ERROR_STATUS)),
  message: Schema.String,
}).annotations({ identifier: "Refusal" });

export class ApiError extends Data.TaggedError("ApiError")<typeof Refusal.Type> {}

export type ApiServices = CoreServices | Admin | SqlServices;
export type OperationError = ApiError | AdminError;

export interface Operation<Input = unknown, Encoded = unknown, Output = unknown> {
  readonly name: string;
  readonly summary: string;
  readonly method: "GET" | "POST" | "PATCH" | "DELETE";
  /** Each `:name` is one of the input's fields. */
  readonly path: string;
  /** The fields that come in the query, where the rest come as JSON. Without a body, they all do. */
  readonly query?: ReadonlyArray<string>;
  readonly input: Schema.Schema<Input, Encoded> & { readonly fields: Schema.Struct.Fields };
  /** It describes JSON, so nothing is encoded on the way out. */
  readonly output: Schema.Schema<Output>;
  run(input: Input): Effect.Effect<Output, OperationError, ApiServices>;
  /** 200 unless said otherwise. */
  status?(input: Input): number;
}

export interface AnyOperation extends Omit<Operation, "input" | "output"> {
  readonly input: Schema.Schema.AnyNoContext & { readonly fields: Schema.Struct.Fields };
  readonly output: Schema.Schema.AnyNoContext;
}

export const operation = <Input, Encoded, Output>(
  definition: Operation<Input, Encoded, Output>,
): Operation<Input, Encoded, Output> => definition;

export const hasBody = ({ method }: Pick<AnyOperation, "method">): boolean => method === "POST" || method === "PATCH";

const codeOf = (error: AdminError): ApiError["error"] => {
  switch (error._tag) {
    case "InvalidMessage":
      return error.tooLarge ? "too_large" : "invalid";
    case "InvalidRequest":
      return "invalid";
    case "Forbidden":
      return "unauthorized";
    case "InvalidState":
    case "KeyReused":
      return "conflict";
    case "NotFound":
      return "not_found";
    case "NotRunning":
    case "StoreError":
      return "unavailable";
  }
};

export const asApiError = (error: OperationError): ApiError =>
  error._tag === "ApiError" ? error : new ApiError({ error: codeOf(error), message: error.message });

/** Checks the input and runs the operation. */
export const perform = (
  operation: AnyOperation,
  given: unknown,
): Effect.Effect<{ readonly status: number; readonly body: unknown }, ApiError, ApiServices> =>
  Either.match(decodeStrictly<unknown, unknown>(operation.input, given), {
    onLeft: (problems) => new ApiError({ error: "invalid", message: problemsInWords(problems) }),
    onRight: (input) =>
      Effect.mapBoth(operation.run(input), {
        onFailure: asApiError,
        onSuccess: (body) => ({ status: operation.status?.(input) ?? 200, body }),
      }),
  });
