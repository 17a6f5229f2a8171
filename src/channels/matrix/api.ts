import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  cacheLast,
  type Decryptor,
  type DeliveryError,
  type Downloaded,
  Http,
  makeApiClient,
  notSent,
  path,
  streamDownload,
} from "../../sdk/index.js";
import type { MatrixConfig } from "./config.js";
import { classify } from "./errors.js";
import { isRoomEvent, type RoomEvent } from "./events.js";

export interface Self {
  readonly userId: string;
  readonly deviceId: string | undefined;
}

interface Page {
  readonly chunk: ReadonlyArray<unknown>;
  /** Left out, there is nothing older. */
  readonly end?: string;
}

export interface MatrixApi {
  /** Paths are under /_matrix/client/v3. */
  readonly call: ApiClient;
  readonly whoami: Effect.Effect<Self, DeliveryError>;
  /** The cached result of `whoami`. It asks first if there is none. */
  readonly self: Effect.Effect<Self, DeliveryError>;
  readonly event: (room: string, eventId: string) => Effect.Effect<RoomEvent, DeliveryError>;
  /** A room's events, newest first. */
  readonly history: (room: string, filter: object, from?: string, to?: string) => Effect.Effect<Page, DeliveryError>;
  /** The latest replies in a thread, newest first. */
  readonly thread: (room: string, rootId: string, limit: number) => Effect.Effect<Page, DeliveryError>;
  /** Gives the `mxc://` address. */
  readonly upload: (content: Blob, name: string | undefined) => Effect.Effect<string, DeliveryError>;
  readonly download: (mxc: string, makeDecryptor?: () => Decryptor) => Effect.Effect<Downloaded, DeliveryError>;
}

export const Done = Schema.Struct({});

const Whoami = Schema.Struct({ user_id: Schema.String, device_id: Schema.optional(Schema.String) });
const History = Schema.Struct({ chunk: Schema.Array(Schema.Unknown), end: Schema.optional(Schema.String) });
const Uploaded = Schema.Struct({ content_uri: Schema.String });

const PAGE_SIZE = 100;

export const makeMatrixApi = Effect.fnUntraced(function* ({
  apiUrl,
  token,
}: MatrixConfig): Effect.fn.Return<MatrixApi, never, Http> {
  const http = yield* Http;
  const headers = { authorization: `Bearer ${Redacted.value(token)}` };
  const under = (base: string): Effect.Effect<ApiClient, never, Http> =>
    makeApiClient({ label: "Matrix", baseUrl: `${apiUrl}/_matrix/${base}`, headers, classify });
  const call = yield* under("client/v3");
  const v1 = yield* under("client/v1");
  const media = yield* under("media/v3");

  const whoami = Effect.mapBoth(call({ method: "GET", path: "/account/whoami", timeoutMs: 20_000 }, Whoami), {
    onFailure: (error) =>
      error.kind === "not_found" ? notSent("not_found", "No Matrix homeserver answers at apiUrl") : error,
    onSuccess: ({ user_id, device_id }): Self => ({ userId: user_id, deviceId: device_id }),
  });
  const me = cacheLast(whoami);
  return {
    call,
    whoami: me.ask,
    self: me.last,
    // Anyone can post a malformed event, so one must not be treated as a transient homeserver error.
    event: (room, eventId) =>
      Effect.filterOrFail(
        call({ method: "GET", path: path`/rooms/${room}/event/${eventId}` }, Schema.Object),
        isRoomEvent,
        () => notSent("unknown", "The event cannot be read"),
      ),
    history: (room, filter, from, to) => {
      const query = { dir: "b", from, to, limit: PAGE_SIZE, filter: JSON.stringify(filter) };
      return call({ method: "GET", path: path`/rooms/${room}/messages`, query }, History);
    },
    thread: (room, rootId, limit) =>
      v1(
        { method: "GET", path: path`/rooms/${room}/relations/${rootId}/m.thread`, query: { dir: "b", limit } },
        History,
      ),
    upload: (content, filename) => {
      const headers = { "content-type": content.type || "application/octet-stream" };
      return Effect.map(
        media({ method: "POST", path: "/upload", query: { filename }, headers, body: { raw: content } }, Uploaded),
        ({ content_uri }) => content_uri,
      );
    },
    // The named server is only a part of the path: the file always comes through our own homeserver.
    download: (mxc, makeDecryptor) => {
      const [, server, id] = /^mxc:\/\/([^/]+)\/([\w-]+)$/.exec(mxc) ?? [];
      if (server === undefined || id === undefined) return notSent("not_found", "The file has no mxc:// address");
      const url = apiUrl + path`/_matrix/client/v1/media/download/${server}/${id}`;
      return streamDownload(http, { url, headers }, makeDecryptor);
    },
  };
});
