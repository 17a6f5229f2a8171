// A session with the ship's web server.
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import type * as Stream from "effect/Stream";
import {
  type ApiResponse,
  type DeliveryError,
  Http,
  makeApiClient,
  makeTokenCache,
  notSent,
  statusFailure,
} from "../../sdk/index.js";
import type { TlonConfig } from "./config.js";

const SESSION_MS = 24 * 60 * 60_000;
const COOKIE = /urbauth-(~[a-z-]+)=[^;,\s]+/;

export interface Ship {
  /** With its `~`. */
  readonly name: Effect.Effect<string, DeliveryError>;
  readonly logOut: Effect.Effect<void>;
  readonly scry: <A, I>(path: string, schema: Schema.Schema<A, I>) => Effect.Effect<A, DeliveryError>;
  readonly put: (channel: string, actions: ReadonlyArray<object>) => Effect.Effect<void, DeliveryError>;
  readonly watch: (
    channel: string,
  ) => Effect.Effect<Stream.Stream<Uint8Array, DeliveryError>, DeliveryError, Scope.Scope>;
}

const classify = ({ status }: Pick<ApiResponse, "status">): DeliveryError | undefined =>
  status === 401 || status === 403 ? notSent("auth", "The ship refused the session") : undefined;

export const makeShip = Effect.fnUntraced(function* ({
  apiUrl,
  token,
  ca,
}: TlonConfig): Effect.fn.Return<Ship, never, Http | Scope.Scope> {
  const http = yield* Http;
  const session = yield* makeTokenCache(
    Effect.gen(function* () {
      const body = { form: { password: Redacted.value(token) } };
      const { status, headers } = yield* http.request({ method: "POST", url: `${apiUrl}/~/login`, body, ca });
      if ([400, 401, 403].includes(status)) {
        return yield* notSent("auth", "The ship refused the access code. Set token to what +code prints.");
      }
      const cookie = status < 400 ? COOKIE.exec(headers["set-cookie"] ?? "")?.[0] : undefined;
      if (cookie) return { token: Redacted.make(cookie), expiresInMs: SESSION_MS };
      return yield* statusFailure(status, `The ship answered a login with HTTP ${status} and no session`);
    }),
  );
  const headers = Effect.map(session.get, (cookie) => ({ cookie: Redacted.value(cookie) }));
  const client = yield* makeApiClient({ label: "The ship", baseUrl: `${apiUrl}/~`, headers, classify, ca });
  return {
    name: Effect.map(headers, ({ cookie }) => cookie.replace(COOKIE, "$1")),
    logOut: session.invalidate,
    scry: (path, schema) => client({ method: "GET", path: `/scry${path}.json` }, schema),
    put: (channel, json) => client({ method: "PUT", path: `/channel/${channel}`, body: { json } }, Schema.Void),
    watch: Effect.fnUntraced(function* (channel) {
      const url = `${apiUrl}/~/channel/${channel}`;
      const answer = yield* http.stream({
        method: "GET",
        url,
        headers: { ...(yield* headers), accept: "text/event-stream" },
        ca,
      });
      if (answer.status === 200) return answer.body;
      return yield* classify(answer) ??
        notSent("transient", `The ship answered its event stream with HTTP ${answer.status}`);
    }),
  };
});
