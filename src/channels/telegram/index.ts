import * as Effect from "effect/Effect";
import { AccountHost, type ChannelDefinition, defineChannelMessageAdapter } from "../../sdk/index.js";
import { makeBotApi } from "./api.js";
import { isUserId } from "./cards.js";
import { registerCommands } from "./commands.js";
import { TelegramConfig } from "./config.js";
import { withGuestChats } from "./guest.js";
import { MAX_UPLOAD_BYTES } from "./media.js";
import { makeReceive } from "./receive.js";
import { MAX_TEXT_LENGTH, render } from "./render.js";
import { makeLive, makeSend } from "./send.js";
import { budgets, resolveTarget } from "./target.js";

const telegram: ChannelDefinition<TelegramConfig, typeof TelegramConfig.Encoded> = defineChannelMessageAdapter({
  id: "telegram",
  label: "Telegram",
  config: TelegramConfig,
  capabilities: {
    text: { maxLength: MAX_TEXT_LENGTH, captionLength: 1024 },
    attachments: { upload: true, remoteUrl: true, voice: true, maxBytes: MAX_UPLOAD_BYTES },
    threads: { reply: true, topic: true },
    interactive: {
      buttons: true,
      cards: true,
      tables: true,
      commands: true,
      mentions: true,
      polls: true,
      reactions: true,
    },
    live: { edit: true, delete: true, nativeStream: true, typingMs: 5000, staleAfterMs: 60_000 },
    delivery: { silent: true },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const { state } = yield* AccountHost;
    const api = yield* makeBotApi(config);
    return {
      login: Effect.map(api.getMe, ({ id }) => ({ identity: id })),
      ...withGuestChats(api, state, { send: makeSend(api, state), live: makeLive(api) }),
      receive: makeReceive(config, api, state, yield* Effect.scope),
      render,
      resolveTarget,
      isAlias: (address) => address.startsWith("@"),
      directTarget: (id) => (isUserId(id) ? { kind: "direct", id } : "it is not a person's id"),
      registerCommands: registerCommands(api),
      budgets,
    };
  }),
});

export default telegram;
