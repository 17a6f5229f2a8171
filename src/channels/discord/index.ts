import * as Effect from "effect/Effect";
import {
  AccountHost,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  Http,
  runInBackground,
  Sockets,
} from "../../sdk/index.js";
import { makeRest } from "./api.js";
import { makeChannelCache } from "./channelCache.js";
import { DiscordConfig } from "./config.js";
import { makeContext } from "./context.js";
import { TURN_ON_CONTENT } from "./errors.js";
import { makeSource } from "./gateway.js";
import { downloadAttachment } from "./inbound.js";
import { registerCommands } from "./interactions.js";
import { MAX_TEXT_LENGTH, render } from "./render.js";
import { makeLive, makeSend, RECOVERY } from "./send.js";
import { budgets, resolveTarget } from "./target.js";

const NO_CONTENT = `In servers, the bot can read only the messages that mention it. ${TURN_ON_CONTENT}`;

const discord: ChannelDefinition<DiscordConfig, typeof DiscordConfig.Encoded> = defineChannelMessageAdapter({
  id: "discord",
  label: "Discord",
  config: DiscordConfig,
  capabilities: {
    text: { maxLength: MAX_TEXT_LENGTH, captionLength: MAX_TEXT_LENGTH },
    attachments: { upload: true, remoteUrl: false, maxBytes: 10 * 1024 * 1024 },
    threads: { reply: true, nativeThread: true },
    interactive: {
      buttons: true,
      selects: true,
      cards: true,
      forms: true,
      commands: true,
      mentions: true,
      privateReplies: true,
      polls: true,
      reactions: true,
    },
    live: { edit: true, delete: true, progress: true, typingMs: 10_000, intervalMs: 1200, staleAfterMs: 60_000 },
    delivery: { ...RECOVERY, silent: true },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const { state } = yield* AccountHost;
    const http = yield* Http;
    const scope = yield* Effect.scope;
    const rest = yield* makeRest(config);
    const source = makeSource(config.token, yield* Sockets, {
      config,
      rest,
      state,
      channelCache: makeChannelCache(rest, state),
      backfilled: new Map(),
      inBackground: (request) => runInBackground("A Discord request", request, scope),
    });
    return {
      login: Effect.map(rest.login, (bot) => ({ identity: bot.id, warnings: bot.readsContent ? [] : [NO_CONTENT] })),
      send: makeSend(rest, state, config.token),
      receive: {
        ...makeContext(rest),
        source,
        stallAfterMs: 120_000,
        download: (attachment) => downloadAttachment(rest, http, attachment),
      },
      live: makeLive(rest),
      render,
      resolveTarget,
      isAlias: (address) => address.startsWith("user:"),
      directTarget: (id) => resolveTarget(`user:${id}`, undefined),
      registerCommands: registerCommands(rest),
      budgets,
    };
  }),
});

export default discord;
