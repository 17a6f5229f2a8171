import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  authorizedBy,
  type ChannelDefinition,
  decodeWebhookBody,
  defineChannelMessageAdapter,
  Http,
  makeApiClient,
  path,
  shortKey,
  streamDownload,
} from "../../sdk/index.js";
import { makeToken, makeVerifier } from "./auth.js";
import { fits } from "./cards.js";
import { GoogleChatConfig } from "./config.js";
import { toEvent } from "./inbound.js";
import { render } from "./render.js";
import { classify, makeSend } from "./send.js";
import { budgets, resolveTarget } from "./target.js";

const googleChat: ChannelDefinition<GoogleChatConfig, typeof GoogleChatConfig.Encoded> = defineChannelMessageAdapter({
  id: "googlechat",
  label: "Google Chat",
  config: GoogleChatConfig,
  capabilities: {
    // A whole message may be 32,000 bytes, buttons included.
    text: { maxLength: 28_000, unit: "bytes" },
    attachments: { upload: false, remoteUrl: true },
    threads: { reply: false, nativeThread: true },
    interactive: { selects: true, cards: true, mentions: true, privateReplies: true, buttons: true },
    live: { edit: true, delete: true, intervalMs: 2000 },
    // Google states no window for a request id, but a client-assigned message id stays taken while the message exists.
    delivery: { keyWindowMs: 24 * 60 * 60_000 },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const { apiUrl, clientEmail, addOnProject, audience } = config;
    const http = yield* Http;
    const token = yield* makeToken(config);
    const verify = yield* makeVerifier(config);
    const authorized = authorizedBy(token);
    const api = yield* makeApiClient({ label: "Google Chat", baseUrl: apiUrl, headers: authorized, classify });
    const listOneSpace = api({ method: "GET", path: "/v1/spaces", query: { pageSize: 1 } }, Schema.Object);
    const pressFunction = addOnProject === undefined ? "press" : audience;
    return {
      login: Effect.as(listOneSpace, { identity: clientEmail }),
      refreshCredentials: token.invalidate,
      send: makeSend(api, pressFunction),
      receive: {
        webhook: Effect.fnUntraced(function* (request, receiver) {
          yield* verify(request);
          const body = yield* decodeWebhookBody(request, Schema.Object);
          yield* receiver.accept([toEvent(body, shortKey(request.body.toString(), 32))]);
          return { body: {} };
        }),
        download: ({ ref = "" }) =>
          Effect.flatMap(authorized, (headers) =>
            streamDownload(http, { url: apiUrl + path`/v1/media/${ref}?alt=media`, headers }),
          ),
      },
      render: { ...render, fits: (payload) => fits(payload, pressFunction) },
      resolveTarget,
      budgets,
    };
  }),
});

export default googleChat;
