// What the endpoint definitions have in common. Clients load this, so it imports nothing of the server.
import * as HttpApiMiddleware from "@effect/platform/HttpApiMiddleware";
import * as HttpApiSchema from "@effect/platform/HttpApiSchema";
import * as HttpApiSecurity from "@effect/platform/HttpApiSecurity";
import * as OpenApi from "@effect/platform/OpenApi";
import * as Context from "effect/Context";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import type { Permission } from "../../../domain/access/Principal.js";
import { ApiError, ERROR_STATUS } from "../ApiError.js";

/** One member for each status, so that a derived client decodes any error response into an `ApiError`. */
const ApiErrors = Schema.Union(
  ...Record.toEntries(ERROR_STATUS).map(([code, status]) =>
    Schema.transform(
      Schema.Struct({ error: Schema.Literal(code), message: Schema.String }),
      Schema.instanceOf(ApiError),
      { decode: (body) => new ApiError(body), encode: ({ error, message }) => ({ error, message }) },
    ).annotations(HttpApiSchema.annotations({ status })),
  ),
);

export class Authentication extends HttpApiMiddleware.Tag<Authentication>()("waybill/Authentication", {
  failure: ApiErrors,
  security: { token: HttpApiSecurity.bearer },
}) {}

/** What an endpoint asks of its caller. Without this annotation, only the root token may call it. */
export class RequiredPermission extends Context.Reference<RequiredPermission>()("waybill/RequiredPermission", {
  defaultValue: (): Permission => "root",
}) {}

export const describe = (needs: Permission, summary: string): Context.Context<never> =>
  Context.add(OpenApi.annotations({ summary, override: { "x-permission": needs } }), RequiredPermission, needs);

/**
 * A path parameter. The router decodes percent-escapes but the derived client does not write them, so this does.
 * A URL drops `.` and `..` from its path, which would then be another operation's.
 */
export const Segment: Schema.Schema<string> = Schema.transform(
  Schema.String,
  Schema.String.pipe(Schema.filter((text) => !/^\s*\.{0,2}\s*$/.test(text) || "expected an id or a name")),
  { decode: (text) => text, encode: (text) => encodeURIComponent(text) },
);

export const ById = Schema.Struct({ id: Segment });

/** For `setUrlParams`, which wants strings: our scalars also encode to numbers and booleans, which a query can hold. */
export const inQuery = <A, I>(fields: Schema.Schema<A, I>): Schema.Schema<A, Record<string, string | undefined>> =>
  fields as unknown as Schema.Schema<A, Record<string, string | undefined>>;
