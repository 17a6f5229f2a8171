import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { type ApiResponse, type DeliveryError, type Http, makeApiClient, notSent } from "../../sdk/index.js";
import type { SynologyConfig } from "./config.js";

const TOO_FAST_WAIT_MS = 1500;

const Success = Schema.Struct({ success: Schema.Literal(true) });
const isRefusal = Schema.is(
  Schema.Struct({ success: Schema.Literal(false), error: Schema.Struct({ code: Schema.Int }) }),
);

/** Refusals come as HTTP 200. Their wording can quote the message, so only the code is read. */
const classify = ({ json }: ApiResponse): DeliveryError | undefined => {
  if (!isRefusal(json)) return undefined;
  const said = (meaning: string): string => `Synology Chat answered error ${json.error.code}: ${meaning}`;
  switch (json.error.code) {
    case 404:
      return notSent("auth", said("the token is wrong. Copy the incoming URL into apiUrl again"));
    case 105:
      return notSent("auth", said("the URL has no token, or the NAS has blocked this address (see Auto Block)"));
    case 411:
      return notSent("rate_limit", said("posting too fast"), { retryAfterMs: TOO_FAST_WAIT_MS, scope: "account" });
    case 800:
      return notSent("not_found", said("there is no such recipient"), { missing: "conversation" });
    case 410:
      return notSent("invalid_payload", said("the text is too long"));
    case 117:
    case 120:
    case 407:
      return notSent("invalid_payload", said("the message or its file was refused"));
    default:
      return notSent("unknown", said("the request was refused"));
  }
};

export interface ChatApi {
  readonly post: (payload: object) => Effect.Effect<unknown, DeliveryError>;
  readonly probe: Effect.Effect<unknown, DeliveryError>;
}

export const makeChatApi = ({ apiUrl, ca }: SynologyConfig, isBot: boolean): Effect.Effect<ChatApi, never, Http> =>
  Effect.map(makeApiClient({ label: "Synology Chat", baseUrl: "", classify, ca }), (client) => {
    const url = Redacted.value(apiUrl);
    const { origin, pathname } = new URL(url);
    return {
      post: (payload) =>
        client({ method: "POST", path: url, body: { form: { payload: JSON.stringify(payload) } } }, Success),
      // An incoming webhook's token can only post, so all that can be asked is whether the NAS is up.
      probe: isBot
        ? client({ method: "GET", path: url.replace("method=chatbot", "method=user_list") }, Success)
        : client(
            {
              method: "GET",
              path: origin + pathname,
              query: { api: "SYNO.API.Info", version: 1, method: "query", query: "SYNO.Chat.External" },
              accept: ({ status }) => status < 500,
            },
            Schema.Unknown,
          ),
    };
  });
