import * as Effect from "effect/Effect";
import {
  AccountHost,
  breakAtNames,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  formatWithMentions,
  type MarkdownDocument,
  makeEchoLookup,
  Sockets,
  toMarkup,
} from "../../sdk/index.js";
import { makeAuth } from "./auth.js";
import { loginName, TwitchConfig, whisperedTo } from "./config.js";
import { listen } from "./eventsub.js";
import { makeHelix } from "./helix.js";

const SCOPES = ["user:read:chat", "user:write:chat"];

/** Chat has one line a message. A word joiner keeps Twitch and other bots from taking its start for a command. */
const toChatLine = (document: MarkdownDocument): string =>
  // Twitch highlights a line for whoever it names with an @. A mention has only a name, so it needs the person's login as that.
  formatWithMentions(
    (mention) => breakAtNames(toMarkup(document, { mention })),
    (_id, text) => (/^@\w+$/.test(text) ? text : undefined),
  )
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .replace(/^(?=[/.]|!\S)/, "\u2060");

const twitch: ChannelDefinition<TwitchConfig, typeof TwitchConfig.Encoded> = defineChannelMessageAdapter({
  id: "twitch",
  label: "Twitch",
  config: TwitchConfig,
  capabilities: {
    text: { maxLength: 500 },
    threads: { reply: true },
    interactive: { mentions: true },
    delivery: { lookup: "presence" },
    receive: { lossWindow: "Twitch replays nothing, so what is said while Waybill is not connected is lost." },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const sockets = yield* Sockets;
    const auth = yield* makeAuth(config);
    const helix = yield* makeHelix(config.apiUrl, auth);
    const echoes = makeEchoLookup((yield* AccountHost).state);
    return {
      login: Effect.map(auth.validate, ({ id, scopes }) => ({
        identity: id,
        warnings: SCOPES.filter((scope) => !scopes.includes(scope)).map(
          (scope) => `The token lacks the scope ${scope}: make a new one that has it`,
        ),
      })),
      refreshCredentials: auth.invalidate,
      send: {
        send: (part) => {
          const userId = whisperedTo(part.target.id);
          if (userId !== undefined) return Effect.as(helix.whisper(userId, part.text), {});
          return echoes.track(
            part,
            Effect.map(helix.say(part), (platformMessageId) => ({ platformMessageId, replyToId: part.replyToId })),
          );
        },
        reconcileUnknownSend: echoes.find,
      },
      // Twitch sends a keepalive after ten quiet seconds.
      receive: {
        source: (context) => listen({ config, sockets, auth, helix, echoes }, context),
        stallAfterMs: 30_000,
      },
      render: { format: (document) => ({ text: toChatLine(document) }) },
      resolveTarget: (to) => {
        if (whisperedTo(to)) return { kind: "direct", id: to };
        const id = loginName(to);
        return id === undefined
          ? "A Twitch address is a channel's name, such as twitchdev, or whisper:<user id>"
          : { kind: "channel", id };
      },
      // One a second in a channel, and 20 in any 30 seconds.
      budgets: ({ id }) => [
        { key: `channel:${id}`, intervalMs: 1100, burst: 1 },
        { key: "account", intervalMs: 1800, burst: 3 },
      ],
    };
  }),
});

export default twitch;
