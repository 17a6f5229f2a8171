import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import {
  AccountHost,
  breakAtNames,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  formatWithMentions,
  type MessageCapabilities,
  shortKey,
  toCommonMark,
} from "../../sdk/index.js";
import { makeBot } from "./bot.js";
import { TalkConfig } from "./config.js";
import { makeHistory } from "./history.js";
import { roomTarget } from "./inbound.js";
import { makeReceive } from "./receive.js";

/** Only a user: `@all` and a group would notify people who were not listed. */
const mentionOf = (id: string): string | undefined =>
  /^users\/(?!all$)([\w .@'-]+)$/.exec(id)?.[1]?.replace(/.+/, '@"$&"');

const BOT_ONLY: MessageCapabilities = {
  text: { maxLength: 32_000, unit: "codepoints" },
  threads: { reply: true, nativeThread: true },
  interactive: { mentions: true, tables: true, reactions: true },
  delivery: { silent: true },
  receive: { lossWindow: "Talk calls a webhook once, so what is said while Waybill is down is lost." },
  origin: "registry",
};

const WITH_USER: MessageCapabilities = {
  ...BOT_ONLY,
  delivery: { silent: true, lookup: "exact" },
  receive: { lossWindow: "Downtime loses messages only where the user is no member or the bot has yet to hear any." },
};

const nextcloudTalk: ChannelDefinition<TalkConfig, typeof TalkConfig.Encoded> = defineChannelMessageAdapter({
  id: "nextcloud-talk",
  label: "Nextcloud Talk",
  config: TalkConfig,
  capabilities: BOT_ONLY,
  make: Effect.fnUntraced(function* (config) {
    const { accountId, state } = yield* AccountHost;
    const { user, appPassword, directRooms, botName = accountId } = config;
    const audience = { botName, directRooms };
    const history = user && appPassword ? yield* makeHistory(config, user, appPassword) : undefined;
    const { send, react, probe } = yield* makeBot(config, history?.find, state);
    return {
      capabilities: history ? WITH_USER : BOT_ONLY,
      // Talk knows a bot by its secret alone.
      login: Effect.as(history?.probe ?? probe, { identity: shortKey(Redacted.value(config.webhookSecret), 16) }),
      send: { send, react, reconcileUnknownSend: history?.find },
      receive: makeReceive(config, audience, history, state),
      // The server looks for mentions in the raw text, so code is not safe from it either.
      render: {
        format: (document) => ({
          text: formatWithMentions((mention) => breakAtNames(toCommonMark(document, { mention })), mentionOf),
        }),
      },
      resolveTarget: (to, threadId) => {
        if (!/^[a-z0-9]{4,30}$/.test(to))
          return "A Nextcloud Talk address is a conversation's token, the end of its link: n3xtc10ud";
        if (threadId !== undefined && !/^[1-9]\d{0,14}$/.test(threadId))
          return "A Nextcloud Talk thread is named by the id of its first message";
        return { ...roomTarget(to, audience), threadId };
      },
      budgets: ({ id }) => [{ key: `room:${id}`, intervalMs: 250, burst: 10 }],
    };
  }),
});

export default nextcloudTalk;
