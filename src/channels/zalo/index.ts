import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ChannelDefinition,
  type DeliveryError,
  defineChannelMessageAdapter,
  Http,
  notSent,
  type OutboundPart,
  type PartReceipt,
  streamDownload,
} from "../../sdk/index.js";
import { type BotApi, Done, Id, makeBotApi } from "./api.js";
import { ZaloConfig } from "./config.js";
import { toEvent } from "./inbound.js";
import { makeReceive } from "./receive.js";

const TEXT_TIMEOUT_MS = 30_000;
/** Zalo fetches a photo before it answers. */
const PHOTO_TIMEOUT_MS = 150_000;

const Me = Schema.Struct({ result: Schema.Struct({ id: Id, display_name: Schema.optional(Schema.String) }) });
const Sent = Schema.Struct({ result: Schema.Struct({ message_id: Id }) });

const send = (api: BotApi, { target, text, attachment }: OutboundPart): Effect.Effect<PartReceipt, DeliveryError> => {
  if (attachment && attachment.kind !== "image") {
    return Effect.fail(notSent("invalid_payload", "A Zalo bot can attach only pictures, so this goes as a link"));
  }
  const photo = { chat_id: target.id, photo: attachment?.url, caption: text || undefined };
  return Effect.map(
    attachment
      ? api("sendPhoto", photo, Sent, { timeoutMs: PHOTO_TIMEOUT_MS })
      : api("sendMessage", { chat_id: target.id, text }, Sent, { timeoutMs: TEXT_TIMEOUT_MS }),
    ({ result }) => ({ platformMessageId: String(result.message_id) }),
  );
};

const zalo: ChannelDefinition<ZaloConfig, typeof ZaloConfig.Encoded> = defineChannelMessageAdapter({
  id: "zalo",
  label: "Zalo",
  config: ZaloConfig,
  capabilities: {
    text: { maxLength: 2000, captionLength: 2000 },
    attachments: { upload: false, remoteUrl: true },
    live: { edit: false, delete: false, typingMs: 5000 },
    receive: { lossWindow: "Zalo hands each update over once, so a crash or downtime can lose it." },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const http = yield* Http;
    const api = yield* makeBotApi(config);
    let botName: string | undefined;
    return {
      login: Effect.map(api("getMe", {}, Me), ({ result }) => {
        botName = result.display_name;
        return { identity: String(result.id) };
      }),
      send: { send: (part) => send(api, part), timeoutMs: PHOTO_TIMEOUT_MS },
      receive: {
        ...makeReceive(config, api, (update) => toEvent(update, botName)),
        download: ({ ref: url }) =>
          url?.startsWith("https://")
            ? streamDownload(http, { url })
            : notSent("permission", "The file is not on HTTPS"),
      },
      live: { typing: ({ target }) => api("sendChatAction", { chat_id: target.id, action: "typing" }, Done) },
      resolveTarget: (to) =>
        /^[\w.-]{1,128}$/.test(to)
          ? { kind: "direct", id: to }
          : "A Zalo address is a chat id, as its messages give it",
      budgets: ({ id }) => [
        { key: `chat:${id}`, intervalMs: 1000, burst: 3 },
        { key: "bot", intervalMs: 100, burst: 10 },
      ],
    };
  }),
});

export default zalo;
