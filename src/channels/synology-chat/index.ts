import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import {
  breakAtNames,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  type MarkdownDocument,
  type MessageTarget,
  shortKey,
  toPlainText,
} from "../../sdk/index.js";
import { makeChatApi } from "./api.js";
import { readIncomingUrl, SynologyConfig } from "./config.js";
import { makeReceive } from "./receive.js";

const NO_CHANNEL =
  "Posts start nothing until channelId names the incoming webhook's channel. The inbox shows each post's.";

/** Chat has no escapes, and reads `<url|label>` as a link. */
const toChatText = (document: MarkdownDocument): string =>
  breakAtNames(toPlainText(document)).replace(/<(?=[^<>]*\||[a-z][\w+.-]*:|[@!#])/gi, "<\u200b");

const toPerson = (to: string): MessageTarget | string =>
  /^[1-9]\d{0,14}$/.test(to)
    ? { kind: "direct", id: to }
    : "A Synology Chat bot writes to a numeric user id, such as 5";

/** The URL alone decides where a post lands, so a message for anywhere else must be refused. */
const toChannel =
  (id = "channel") =>
  (to: string): MessageTarget | string =>
    to === id || to === "channel"
      ? { kind: "channel", id }
      : `This account's incoming webhook posts only in its own channel: set to as "${id}"`;

const synologyChat: ChannelDefinition<SynologyConfig, typeof SynologyConfig.Encoded> = defineChannelMessageAdapter({
  id: "synology-chat",
  label: "Synology Chat",
  config: SynologyConfig,
  capabilities: {
    text: { maxLength: 2000, captionLength: 2000 },
    attachments: { upload: false, remoteUrl: true },
    receive: { lossWindow: "Chat calls a webhook once, so what is said while Waybill is down is lost." },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const { channelId, webhookSecret } = config;
    const { isBot, token } = readIncomingUrl(config.apiUrl);
    const api = yield* makeChatApi(config, isBot);
    const secret = webhookSecret ?? (isBot ? token : undefined);
    return {
      // Chat names no bot or webhook, and the token decides where a post goes.
      login: Effect.as(api.probe, {
        identity: shortKey(Redacted.value(token), 16),
        warnings: secret && !isBot && channelId === undefined ? [NO_CHANNEL] : [],
      }),
      send: {
        send: ({ text, attachment, target }) =>
          Effect.as(
            api.post({ text, file_url: attachment?.url, user_ids: isBot ? [Number(target.id)] : undefined }),
            {},
          ),
      },
      receive: secret && makeReceive({ secret, isBot, channelId }),
      render: { format: (document) => ({ text: toChatText(document) }) },
      resolveTarget: isBot ? toPerson : toChannel(channelId),
      directTarget: isBot ? toPerson : undefined,
      budgets: () => [{ key: "account", intervalMs: 1000, burst: 1 }],
    };
  }),
});

export default synologyChat;
