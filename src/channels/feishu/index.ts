import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  authorizedBy,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  Http,
  Sockets,
  streamDownload,
} from "../../sdk/index.js";
import { makeFeishuApi } from "./api.js";
import { FeishuConfig } from "./config.js";
import { makeContext } from "./context.js";
import { MAX_UPLOAD_BYTES } from "./media.js";
import { MAX_CONTENT_BYTES, makeRender } from "./render.js";
import { makeSend, UUID_WINDOW_MS } from "./send.js";
import { makeSource } from "./socket.js";
import { makeStream } from "./stream.js";
import { budgets, resolveTarget } from "./target.js";
import { makeWebhook } from "./webhook.js";

const BotInfo = Schema.Struct({ bot: Schema.Struct({ open_id: Schema.String }) });

const feishu: ChannelDefinition<FeishuConfig, typeof FeishuConfig.Encoded> = defineChannelMessageAdapter({
  id: "feishu",
  label: "Feishu and Lark",
  config: FeishuConfig,
  capabilities: {
    text: { maxLength: MAX_CONTENT_BYTES, unit: "bytes" },
    attachments: { upload: true, remoteUrl: false, voice: true, maxBytes: MAX_UPLOAD_BYTES },
    threads: { reply: true, topic: true },
    interactive: { selects: true, cards: true, tables: true, mentions: true, buttons: true, reactions: true },
    live: { edit: true, delete: true, nativeStream: true, maxEdits: 20 },
    delivery: { keyWindowMs: UUID_WINDOW_MS },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const http = yield* Http;
    const api = yield* makeFeishuApi(config);
    const send = makeSend(api.call, config);
    const transport =
      config.mode === "webhook" && config.webhookSecret
        ? { webhook: makeWebhook(api.call, config.webhookSecret) }
        : { source: makeSource(api, yield* Sockets, config) };
    return {
      login: Effect.map(api.call({ method: "GET", path: "/bot/v3/info" }, BotInfo), ({ bot }) => ({
        identity: bot.open_id,
      })),
      refreshCredentials: api.token.invalidate,
      send,
      receive: {
        ...transport,
        ...makeContext(api.call, config.appId),
        download: ({ ref }) =>
          Effect.flatMap(authorizedBy(api.token), (headers) =>
            streamDownload(http, { url: `${config.apiUrl}/open-apis/im/v1/messages/${ref}`, headers }),
          ),
      },
      live: { stream: makeStream(api.call, send.delete) },
      render: makeRender(config),
      resolveTarget,
      isAlias: (address) => address.startsWith("ou_"),
      directTarget: directBy(resolveTarget),
      budgets,
    };
  }),
});

export default feishu;
