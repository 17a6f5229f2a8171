import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  decodeWebhookBody,
  type HttpService,
  isPlatformUrl,
  type KeyValues,
  type MessageReceiveAdapter,
  notSent,
  path,
  streamDownload,
  verifyHmac,
  verifySecret,
  WebhookRefused,
  type WebhookResponse,
} from "../../../sdk/index.js";
import type { CloudConfig } from "../config.js";
import { makeAlbumMarker } from "./albums.js";
import { Notification, toEvents } from "./inbound.js";
import { openWindows } from "./window.js";

const META_DOMAINS = ["fbsbx.com", "facebook.com", "whatsapp.net"];
const StoredMedia = Schema.Struct({ url: Schema.URL });

/** Meta asks this once, when the webhook is saved in the app's dashboard. */
const answerChallenge = (
  query: URLSearchParams,
  verifyToken: Redacted.Redacted<string> | undefined,
): Effect.Effect<WebhookResponse, WebhookRefused> => {
  if (verifyToken === undefined) return new WebhookRefused({ status: 403, message: "The account has no verifyToken" });
  return Effect.flatMap(verifySecret(query.get("hub.verify_token"), verifyToken), () => {
    const body = query.get("hub.challenge");
    return query.get("hub.mode") === "subscribe" && body
      ? Effect.succeed({ body })
      : new WebhookRefused({ status: 400, message: "Expected hub.mode=subscribe and a hub.challenge" });
  });
};

export const makeReceive = (
  config: CloudConfig,
  api: ApiClient,
  http: HttpService,
  state: KeyValues,
  markAlbum = makeAlbumMarker(),
): MessageReceiveAdapter => ({
  webhook: Effect.fnUntraced(function* (request, receiver) {
    if (request.method === "GET") return yield* answerChallenge(request.query, config.verifyToken);
    yield* verifyHmac({
      signature: request.headers["x-hub-signature-256"],
      secret: config.webhookSecret,
      signed: [request.body],
      encoding: "hex",
      prefix: "sha256=",
    });
    const events = toEvents(yield* decodeWebhookBody(request, Notification), config.phoneNumberId).map(markAlbum);
    // This comes first, since an answer can be sent as soon as the message is accepted.
    if (config.template) yield* openWindows(state, events);
    yield* receiver.accept(events);
    return {};
  }),

  download: ({ ref = "" }) =>
    Effect.flatMap(api({ method: "GET", path: path`/${ref}` }, StoredMedia), ({ url }) =>
      isPlatformUrl(url.href, config.apiUrl, META_DOMAINS)
        ? streamDownload(http, { url: url.href, headers: { authorization: `Bearer ${Redacted.value(config.token)}` } })
        : notSent("permission", `The file is at ${url.host}, which is not Meta's and must not see the token`),
    ),
});
