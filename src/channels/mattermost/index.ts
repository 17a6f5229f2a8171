import * as Effect from "effect/Effect";
import {
  type ChannelDefinition,
  defineChannelMessageAdapter,
  jsonOrigin,
  type MessageCapabilities,
} from "../../sdk/index.js";
import { makeServer } from "./api.js";
import { MattermostConfig } from "./config.js";
import { makeWebhook } from "./interactions.js";
import { makeReceive } from "./receive.js";
import { render } from "./render.js";
import { makeLive, makeSend } from "./send.js";
import { budgets, resolveTarget } from "./target.js";

const MAX_TEXT_LENGTH = 16_383;

/** The server reports a press only to a webhook. */
const capabilitiesWith = (hasWebhook: boolean): MessageCapabilities => ({
  text: { maxLength: MAX_TEXT_LENGTH, unit: "codepoints", captionLength: MAX_TEXT_LENGTH },
  attachments: { upload: true, remoteUrl: false },
  threads: { reply: false, nativeThread: true },
  interactive: {
    buttons: hasWebhook,
    selects: hasWebhook,
    cards: true,
    tables: true,
    commands: true,
    mentions: true,
    reactions: true,
  },
  live: { edit: true, delete: true, progress: true, typingMs: 5000 },
  delivery: { keyWindowMs: 30_000, lookup: "exact" },
  origin: "native",
});

const mattermost: ChannelDefinition<MattermostConfig, typeof MattermostConfig.Encoded> = defineChannelMessageAdapter({
  id: "mattermost",
  label: "Mattermost",
  config: MattermostConfig,
  capabilities: capabilitiesWith(false),
  make: (config) =>
    Effect.map(makeServer(config), (server) => ({
      login: Effect.map(server.login, ({ id }) => ({ identity: id })),
      send: makeSend(server, config),
      capabilities: capabilitiesWith(config.webhookUrl !== undefined),
      receive: {
        ...makeReceive(server, config.replyInThread),
        webhook: (config.webhookUrl ?? config.commandTokens) ? makeWebhook(server, config) : undefined,
      },
      live: makeLive(server),
      origin: jsonOrigin,
      render,
      resolveTarget,
      isAlias: (address) => address.startsWith("user:"),
      directTarget: (id) => resolveTarget(`user:${id}`, undefined),
      budgets,
    })),
});

export default mattermost;
