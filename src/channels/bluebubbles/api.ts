import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type ApiResponse,
  type DeliveryError,
  type Downloaded,
  Http,
  type MessageAttachment,
  makeApiClient,
  maybe,
  maybeSent,
  notSent,
  path,
  statusFailure,
  streamDownload,
} from "../../sdk/index.js";
import type { BlueBubblesConfig } from "./config.js";

export interface ServerApi {
  readonly call: ApiClient;
  /** Messages with their chats and attachments, each decoded by the caller's own schema. */
  readonly query: <A, I>(params: object, row: Schema.Schema<A, I>) => Effect.Effect<ReadonlyArray<A>, DeliveryError>;
  readonly download: (attachment: MessageAttachment) => Effect.Effect<Downloaded, DeliveryError>;
}

const decodeAnswer = Schema.decodeUnknownOption(
  Schema.Struct({
    status: maybe(Schema.Number),
    error: maybe(Schema.Struct({ message: maybe(Schema.String) })),
  }),
);
const isFailedRow = Schema.is(Schema.Struct({ data: Schema.Struct({ error: Schema.Positive }) }));

const NOT_REGISTERED = 22;

/** The error that Messages itself recorded in the row's error column. */
export const notDelivered = (code: number): DeliveryError =>
  code === NOT_REGISTERED
    ? notSent("not_found", "The recipient is not on iMessage", { missing: "conversation" })
    : notSent("unknown", `Messages could not deliver it (error ${code})`);

/** The server's error text can quote the AppleScript that it ran, and so the message. It is never passed on. */
const classify = ({ status: httpStatus, json, retryAfterMs }: ApiResponse): DeliveryError | undefined => {
  const answer = decodeAnswer(json);
  const { status = httpStatus, error } = answer._tag === "Some" ? answer.value : { error: undefined };
  if (status < 400) return undefined;
  if (status === 401) return notSent("auth", "BlueBubbles says that the password is wrong");
  if (isFailedRow(json)) return notDelivered(json.data.error);
  const reason = error?.message ?? "";
  if (/^(Message|Attachment) is already queued/.test(reason)) {
    return maybeSent("BlueBubbles is still working on an earlier attempt", "conflict");
  }
  if (/^iMessage Private API (Helper )?is not/.test(reason)) {
    return notSent("transient", "The Private API of BlueBubbles is off, or its helper is not connected");
  }
  if (/^Chat does not exist/.test(reason)) {
    return notSent("not_found", "BlueBubbles knows no such chat", { missing: "conversation" });
  }
  if (/^Selected message does not exist/.test(reason)) {
    return notSent("not_found", "BlueBubbles knows no such message", { missing: "message" });
  }
  return statusFailure(status, `BlueBubbles answered ${status}`, { retryAfterMs });
};

export const makeServerApi = Effect.fnUntraced(function* ({
  apiUrl,
  token,
}: BlueBubblesConfig): Effect.fn.Return<ServerApi, never, Http> {
  const http = yield* Http;
  const baseUrl = `${apiUrl}/api/v1`;
  const query = { password: Redacted.value(token) };
  const client = yield* makeApiClient({ label: "BlueBubbles", baseUrl, classify });
  const call: ApiClient = (request, schema) => client({ ...request, query: { ...request.query, ...query } }, schema);
  return {
    call,
    query: (params, row) =>
      Effect.map(
        call(
          { method: "POST", path: "/message/query", body: { json: { ...params, with: ["chat", "attachment"] } } },
          Schema.Struct({ data: Schema.Array(row) }),
        ),
        ({ data }) => data,
      ),
    download: ({ ref = "" }) =>
      streamDownload(http, { url: `${baseUrl}${path`/attachment/${ref}/download`}?${new URLSearchParams(query)}` }),
  };
});
