import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  authorizedBy,
  type ChannelDefinition,
  controlsFit,
  type DeliveryError,
  defineChannelMessageAdapter,
  Http,
  type IssuedToken,
  isPlatformUrl,
  type MessageCapabilities,
  makeApiClient,
  makeTokenCache,
  notSent,
  Sockets,
  streamDownload,
  unsealLink,
} from "../../sdk/index.js";
import { QqConfig } from "./config.js";
import { MAX_UPLOAD_BYTES } from "./content.js";
import { classify } from "./errors.js";
import { makeFormat, withTaggedMedia } from "./render.js";
import { makeSequenceAllocator } from "./replies.js";
import { makeSend } from "./send.js";
import { makeSource } from "./socket.js";
import { makeStream } from "./stream.js";
import { budgets, isInGuild, resolveTarget } from "./target.js";
import { makeWebhook } from "./webhook.js";

const FILE_DOMAINS = ["qq.com", "qq.com.cn", "qpic.cn", "ugcimg.cn"];

const Granted = Schema.Struct({
  access_token: Schema.String,
  expires_in: Schema.Union(Schema.Number, Schema.NumberFromString),
});

const capabilitiesWith = (markdown: boolean): MessageCapabilities => ({
  text: { maxLength: 3600, unit: "bytes" },
  attachments: { upload: true, remoteUrl: true, voice: true, maxBytes: MAX_UPLOAD_BYTES },
  interactive: { buttons: markdown, buttonsType: markdown, mentions: true },
  live: { edit: false, delete: true, nativeStream: markdown, intervalMs: 500 },
  origin: "registry",
});

const issueToken = ({
  appId,
  appSecret,
  tokenUrl,
}: QqConfig): Effect.Effect<Effect.Effect<IssuedToken, DeliveryError>, never, Http> =>
  Effect.map(makeApiClient({ label: "QQ", baseUrl: tokenUrl, classify }), (api) => {
    const json = { appId, clientSecret: Redacted.value(appSecret) };
    return Effect.map(api({ method: "POST", path: "", body: { json }, timeoutMs: 20_000 }, Granted), (granted) => ({
      token: Redacted.make(granted.access_token),
      expiresInMs: granted.expires_in * 1000,
    }));
  });

const qqBot: ChannelDefinition<QqConfig, typeof QqConfig.Encoded> = defineChannelMessageAdapter({
  id: "qqbot",
  label: "QQ Bot",
  config: QqConfig,
  capabilities: capabilitiesWith(false),
  make: Effect.fnUntraced(function* (config) {
    const { appId, appSecret, apiUrl, mode, markdown } = config;
    const http = yield* Http;
    const token = yield* makeTokenCache(yield* issueToken(config));
    const api = yield* makeApiClient({
      label: "QQ",
      baseUrl: apiUrl,
      headers: authorizedBy(token, "QQBot"),
      classify,
    });
    const transport =
      mode === "webhook"
        ? { webhook: makeWebhook(appSecret) }
        : { source: makeSource(api, yield* Sockets, token, config) };
    return {
      capabilities: capabilitiesWith(markdown),
      login: Effect.as(api({ method: "GET", path: "/users/@me" }, Schema.Object), { identity: appId }),
      refreshCredentials: token.invalidate,
      send: makeSend(api),
      receive: {
        ...transport,
        download: ({ ref }) =>
          Effect.flatMap(unsealLink(ref, appSecret), (url) =>
            isPlatformUrl(url, apiUrl, FILE_DOMAINS)
              ? streamDownload(http, { url })
              : notSent("permission", "The attachment is not hosted by QQ"),
          ),
      },
      render: {
        arrange: withTaggedMedia,
        format: makeFormat(markdown),
        fits: (payload, { target }) => !isInGuild(target) && controlsFit(payload, { buttons: 5, buttonLabel: 10 }),
        prepare: makeSequenceAllocator((yield* AccountHost).state),
      },
      live: { stream: makeStream(api) },
      resolveTarget,
      budgets,
    };
  }),
});

export default qqBot;
