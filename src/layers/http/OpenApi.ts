// The API's description, made from the Schemas that check its requests.
import * as JSONSchema from "effect/JSONSchema";
import * as Record from "effect/Record";
import type * as Schema from "effect/Schema";
import { DescriptionAnnotationId } from "effect/SchemaAST";
import { type AnyOperation, hasBody, Refusal } from "./api/Operation.js";
import { EventFilter } from "./EventStream.js";
import { packageVersion } from "./Pages.js";

type Definitions = Record<string, JSONSchema.JsonSchema7>;

const describe = ({ ast }: Schema.Schema.AnyNoContext, definitions: Definitions): JSONSchema.JsonSchema7 =>
  JSONSchema.fromAST(ast, { definitions, definitionPath: "#/components/schemas/", target: "openApi3.1" });

/** Effect gives every `unknown` the same `$id`, and validators refuse a document that repeats one. */
const withoutIds = (document: object): object =>
  JSON.parse(JSON.stringify(document, (key, value) => (key === "$id" ? undefined : value)));

/** A setting's own JSON Schema stands in for all that is said of it, so this is read from the field. */
const descriptionOf = (field: Schema.Struct.Field | undefined): unknown =>
  field && "annotations" in field.ast ? field.ast.annotations[DescriptionAnnotationId] : undefined;

const asJson = (schema: unknown): object => ({ "application/json": { schema } });

const MULTIPART = {
  "multipart/form-data": {
    schema: {
      type: "object",
      properties: {
        message: { type: "string", contentMediaType: "application/json", description: "The JSON body" },
        file: { type: "array", items: { type: "string", contentMediaType: "application/octet-stream" } },
      },
    },
  },
};

const requestOf = (
  operation: Pick<AnyOperation, "input" | "path" | "method" | "query">,
  definitions: Definitions,
): object => {
  const { properties = {}, required = [] } = describe(
    operation.input,
    definitions,
  ) as Partial<JSONSchema.JsonSchema7Object>;
  const placeOf = (name: string): "path" | "query" | "body" => {
    if (operation.path.split("/").includes(`:${name}`)) return "path";
    return hasBody(operation) && !operation.query?.includes(name) ? "body" : "query";
  };
  const [outside, inBody] = Record.partition(properties, (_, name) => placeOf(name) === "body");
  const parameters = [
    ...Object.entries(outside).map(([name, schema]) => ({
      name,
      in: placeOf(name),
      description: descriptionOf(operation.input.fields[name]),
      required: required.includes(name),
      schema,
    })),
    ...("idempotencyKey" in inBody ? [{ name: "Idempotency-Key", in: "header", schema: { type: "string" } }] : []),
  ];
  if (Record.isEmptyRecord(inBody)) return { parameters };
  const needed = required.filter((name) => name in inBody);
  const body = asJson({ type: "object", properties: inBody, required: needed, additionalProperties: false });
  const content = "attachments" in inBody ? { ...body, ...MULTIPART } : body;
  return { parameters, requestBody: { required: needed.length > 0, content } };
};

export const openApiDocument = (operations: ReadonlyArray<AnyOperation>): object => {
  const schemas: Definitions = {};
  const refusal = {
    default: { description: "A refusal, with its cause", content: asJson(describe(Refusal, schemas)) },
  };
  const paths: Record<string, object> = {};
  for (const operation of operations) {
    const path = operation.path.replace(/:(\w+)/g, "{$1}");
    const done = { description: "Done, or stored to be done", content: asJson(describe(operation.output, schemas)) };
    const described = {
      operationId: operation.name,
      summary: operation.summary,
      ...requestOf(operation, schemas),
      responses: { [operation.status ? "2XX" : "200"]: done, ...refusal },
    };
    paths[path] = { ...paths[path], [operation.method.toLowerCase()]: described };
  }
  paths["/v1/events"] = {
    get: {
      operationId: "streamEvents",
      summary: "Server-sent events, named intent, inbox and account, as they happen.",
      ...requestOf({ input: EventFilter, path: "", method: "GET" }, schemas),
      responses: {
        200: { description: "A stream", content: { "text/event-stream": { schema: { type: "string" } } } },
        ...refusal,
      },
    },
  };
  return withoutIds({
    openapi: "3.1.0",
    info: { title: "Waybill", version: packageVersion() },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  });
};
