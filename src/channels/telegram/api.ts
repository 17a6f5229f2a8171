import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiRequest,
  cacheLast,
  type DeliveryError,
  type Downloaded,
  Http,
  type MessageAttachment,
  makeApiClient,
  streamDownload,
} from "../../sdk/index.js";
import type { TelegramConfig } from "./config.js";
import { classify, wrongToken } from "./errors.js";

export type Params = Readonly<Record<string, unknown>>;

export interface Bot {
  readonly id: string;
  readonly username: string | undefined;
}

export interface BotApi {
  /** `options.body` replaces the JSON one, for an upload. */
  readonly call: <A, I>(
    method: string,
    params: Params,
    answer: Schema.Schema<A, I>,
    options?: Pick<ApiRequest, "body" | "timeoutMs" | "accept">,
  ) => Effect.Effect<A, DeliveryError>;
  readonly getMe: Effect.Effect<Bot, DeliveryError>;
  /** The cached result of `getMe`. It asks first if there is none. */
  readonly bot: Effect.Effect<Bot, DeliveryError>;
  readonly download: (attachment: MessageAttachment) => Effect.Effect<Downloaded, DeliveryError>;
}

/** Telegram's ids have at most 52 bits. A number past what JSON holds exactly is refused, never rounded. */
export const Id = Schema.Union(Schema.Int, Schema.String);

/** The answer of a method whose result is not needed. */
export const Done = Schema.Struct({ ok: Schema.Literal(true) });

const Me = Schema.Struct({ result: Schema.Struct({ id: Id, username: Schema.optional(Schema.String) }) });
const StoredFile = Schema.Struct({ result: Schema.Struct({ file_path: Schema.String }) });

export const makeBotApi = Effect.fnUntraced(function* ({
  apiUrl,
  token,
}: TelegramConfig): Effect.fn.Return<BotApi, never, Http> {
  const http = yield* Http;
  const botPath = `bot${Redacted.value(token)}`;
  const client = yield* makeApiClient({ label: "Telegram", baseUrl: `${apiUrl}/${botPath}/`, classify });
  const call: BotApi["call"] = (method, params, answer, options) =>
    client({ method: "POST", path: method, body: { json: params }, ...options }, answer);

  const getMe = Effect.mapBoth(call("getMe", {}, Me, { timeoutMs: 20_000 }), {
    // A malformed token gets 404. Elsewhere that can mean a method which the server lacks.
    onFailure: (error) => (error.kind === "not_found" ? wrongToken() : error),
    onSuccess: ({ result }): Bot => ({ id: String(result.id), username: result.username }),
  });
  const me = cacheLast(getMe);
  return {
    call,
    getMe: me.ask,
    bot: me.last,
    download: ({ ref }) =>
      Effect.flatMap(call("getFile", { file_id: ref }, StoredFile), ({ result }) =>
        streamDownload(http, { url: `${apiUrl}/file/${botPath}/${result.file_path}` }),
      ),
  };
});
