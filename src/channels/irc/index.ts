import * as Effect from "effect/Effect";
import {
  type ChannelDefinition,
  defineChannelMessageAdapter,
  makeCurrentConnection,
  Sockets,
} from "../../sdk/index.js";
import { IrcConfig } from "./config.js";
import { ANSWER_TIMEOUT_MS } from "./exchange.js";
import { lowerCase, resolveTarget } from "./names.js";
import { sendLine } from "./send.js";
import { runSession, type Session } from "./session.js";
import { MAX_LINE_BYTES, relayedBytes, toIrcText, worstCaseMask } from "./text.js";

const irc: ChannelDefinition<IrcConfig, typeof IrcConfig.Encoded> = defineChannelMessageAdapter({
  id: "irc",
  label: "IRC",
  config: IrcConfig,
  capabilities: {
    text: { maxLength: MAX_LINE_BYTES, unit: "bytes", singleLine: true },
    threads: { reply: true },
    receive: { lossWindow: "What is said while Waybill is not connected is lost, unless the server has its history." },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const sockets = yield* Sockets;
    const current = yield* makeCurrentConnection<Session>();
    let latest: Session | undefined;
    const offer: typeof current.hold = (session) => {
      latest = session;
      return current.hold(session);
    };
    return {
      // Credentials can be checked only by connecting, which is the source's job.
      login: Effect.succeed({ identity: lowerCase(`${config.sasl?.account ?? config.nick}@${config.host}`) }),
      send: {
        needsSource: true,
        timeoutMs: ANSWER_TIMEOUT_MS,
        send: (part) => Effect.flatMap(current.get, (session) => sendLine(session, part)),
      },
      receive: { source: (context) => runSession(config, sockets, offer, context) },
      render: {
        format: (document) => ({ text: toIrcText(document) }),
        measure: ({ text }, { id }) => relayedBytes(worstCaseMask(config.nick, latest?.presence.self()), id, text),
      },
      resolveTarget,
      normalizeId: lowerCase,
      budgets: () => [{ key: "connection", intervalMs: config.lineInterval, burst: config.lineBurst }],
    };
  }),
});

export default irc;
