// A client derived from `WaybillApi`, with one method for each operation.
import * as HttpApiClient from "@effect/platform/HttpApiClient";
import * as HttpClient from "@effect/platform/HttpClient";
import type { HttpClientError } from "@effect/platform/HttpClientError";
import * as HttpClientRequest from "@effect/platform/HttpClientRequest";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type * as ParseResult from "effect/ParseResult";
import * as Record from "effect/Record";
import type * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type { AttachmentInput } from "../../../domain/message/Content.js";
import { decodeStrictly, problemsInWords } from "../../../domain/Problems.js";
import { type ApiError, invalid } from "../ApiError.js";
import { WaybillApi } from "./Api.js";
import { type Input, OPERATIONS, type Operation, type Output, type RequestName } from "./Operations.js";

/** An input with no required field can be left out. */
export type Arguments<Name extends RequestName> =
  Record<never, never> extends Input<Name> ? [input?: Input<Name>] : [input: Input<Name>];

/** `ApiError` means that nothing was changed. After any other error, the request may have been carried out. */
export type ClientError = ApiError | HttpClientError | ParseResult.ParseError;

export type Client = {
  readonly [Name in RequestName]: (...input: Arguments<Name>) => Effect.Effect<Output<Name>, ClientError>;
};

export type PromiseClient = {
  readonly [Name in RequestName]: (...input: Arguments<Name>) => Promise<Output<Name>>;
};

export interface ClientOptions {
  /** The gateway's address, such as `http://127.0.0.1:8642`. */
  readonly url: string;
  readonly token: string | Redacted.Redacted<string>;
}

type Fields = { readonly attachments?: ReadonlyArray<AttachmentInput> };
type Method = (request: object) => Effect.Effect<unknown, ClientError>;

/** A multipart file carries a name and a type, and no other field. */
const fitsMultipart = ({ content, name, mimeType, ...others }: AttachmentInput): boolean =>
  content !== undefined && name !== undefined && Object.values(others).every((value) => value === undefined);

const withBytes = (attachment: AttachmentInput): Effect.Effect<AttachmentInput> => {
  const { content } = attachment;
  return content instanceof Blob
    ? Effect.promise(async () => ({ ...attachment, content: new Uint8Array(await content.arrayBuffer()) }))
    : Effect.succeed(attachment);
};

/** Files go as multipart where they can, since base64 in JSON is limited to 2 MiB. */
const payloadOf = Effect.fnUntraced(function* (
  { endpoint }: Operation,
  input: Fields,
): Effect.fn.Return<object, ParseResult.ParseError> {
  const { attachments = [], ...fields } = input;
  if (attachments.length === 0) return input;
  if (!attachments.every(fitsMultipart))
    return { ...fields, attachments: yield* Effect.forEach(attachments, withBytes) };
  const schema = Option.getOrThrow(endpoint.payloadSchema) as Schema.Schema<object, unknown>;
  const form = new FormData();
  form.append("message", JSON.stringify(yield* Schema.encode(schema)(fields)));
  for (const { content, name, mimeType } of attachments) {
    const type = mimeType ?? (content instanceof Blob ? content.type : undefined);
    form.append("file", new Blob([content as Blob], { type }), name);
  }
  return form;
});

/** The derived method encodes each part of the request with its own schema, which picks that part's fields. */
const call = Effect.fnUntraced(function* (
  operation: Operation,
  method: Method,
  given: object,
): Effect.fn.Return<unknown, ClientError> {
  // Encoding alone would drop a misspelt field without a word.
  const input = yield* Effect.mapError(decodeStrictly(Schema.typeSchema(operation.input), given), (problems) =>
    invalid(problemsInWords(problems)),
  );
  return yield* method({ path: input, urlParams: input, headers: {}, payload: yield* payloadOf(operation, input) });
});

export const makeClient = Effect.fnUntraced(function* ({
  url,
  token,
}: ClientOptions): Effect.fn.Return<Client, never, HttpClient.HttpClient> {
  const httpClient = HttpClient.mapRequest(yield* HttpClient.HttpClient, HttpClientRequest.bearerToken(token));
  const baseUrl = url.replace(/\/+$/, "");
  const { streamEvents: _, ...requests } = OPERATIONS;
  return Record.map(requests, (operation, name) => {
    // Each is derived at its first use: deriving all of them takes longer than a command's whole request.
    let method: Method | undefined;
    return Effect.fnUntraced(function* (input: object = {}) {
      const options = { group: operation.group, endpoint: name, httpClient, baseUrl };
      method ??= yield* HttpApiClient.endpoint(WaybillApi, options as never) as Effect.Effect<Method>;
      return yield* call(operation, method, input);
    });
  }) as Client;
});
