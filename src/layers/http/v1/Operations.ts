// The API's endpoints by name. An operation's input is its path, query and body fields in one object.
import * as HttpApi from "@effect/platform/HttpApi";
import type { HttpApiEndpoint } from "@effect/platform/HttpApiEndpoint";
import type { HttpApiGroup } from "@effect/platform/HttpApiGroup";
import * as Context from "effect/Context";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { Simplify } from "effect/Types";
import type { Permission } from "../../../domain/access/Principal.js";
import { WaybillApi } from "./Api.js";
import { RequiredPermission } from "./Endpoint.js";

type Endpoints = HttpApiGroup.Endpoints<(typeof WaybillApi)["groups"][string]>;
type OrEmpty<Fields> = [Fields] extends [never] ? unknown : Fields;
type FieldsOf<Endpoint extends HttpApiEndpoint.Any> = OrEmpty<HttpApiEndpoint.PathParsed<Endpoint>> &
  OrEmpty<HttpApiEndpoint.UrlParams<Endpoint>> &
  OrEmpty<HttpApiEndpoint.Payload<Endpoint>>;

type Signatures = {
  readonly [Endpoint in Endpoints as Endpoint["name"]]: {
    readonly input: Simplify<FieldsOf<Endpoint>>;
    readonly output: HttpApiEndpoint.Success<Endpoint>;
  };
};

export type OperationName = keyof Signatures;
/** The event stream has no single result: read it with any client for server-sent events. */
export type RequestName = Exclude<OperationName, "streamEvents">;
export type Input<Name extends OperationName> = Signatures[Name]["input"];
export type Output<Name extends OperationName> = Signatures[Name]["output"];

export interface Operation {
  readonly group: string;
  readonly endpoint: HttpApiEndpoint.AnyWithProps;
  readonly input: Schema.Schema<object, unknown> & { readonly fields: Schema.Struct.Fields };
  readonly permission: Permission;
  /** It answers 202 unless the caller waits. */
  readonly accepts: boolean;
}

/** Every path, query and body schema in the API is a Struct. */
const fieldsOf = (schema: Option.Option<object>): Schema.Struct.Fields =>
  Option.match(schema, { onNone: () => ({}), onSome: (struct) => (struct as Operation["input"]).fields });

/** A body may also take keys that it does not name, as an account's config does. */
const recordsOf = (schema: Option.Option<object>): Schema.IndexSignature.NonEmptyRecords =>
  Option.match(schema, {
    onNone: () => [],
    onSome: (struct) => (struct as Schema.Struct<Schema.Struct.Fields>).records,
  }) as unknown as Schema.IndexSignature.NonEmptyRecords;

const reflect = (): Readonly<Record<OperationName, Operation>> => {
  const operations: Record<string, Operation> = {};
  HttpApi.reflect(WaybillApi, {
    onGroup: () => {},
    onEndpoint: ({ group, endpoint, successes, mergedAnnotations }) => {
      const { pathSchema, urlParamsSchema, payloadSchema } = endpoint;
      const fields = { ...fieldsOf(pathSchema), ...fieldsOf(urlParamsSchema), ...fieldsOf(payloadSchema) };
      operations[endpoint.name] = {
        group: group.identifier,
        endpoint: endpoint as unknown as Operation["endpoint"],
        input: Schema.Struct(fields, ...recordsOf(payloadSchema)) as unknown as Operation["input"],
        permission: Context.get(mergedAnnotations, RequiredPermission),
        accepts: successes.has(202),
      };
    },
  });
  return operations as Record<OperationName, Operation>;
};

export const OPERATIONS: Readonly<Record<OperationName, Operation>> = reflect();
