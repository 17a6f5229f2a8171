import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  Http,
  isPlatformUrl,
  libraryAgents,
  loadOptionalPeer,
  type MessageTarget,
  makeEchoLookup,
  notSent,
  streamDownload,
} from "../../sdk/index.js";
import { makeFetch } from "./fetch.js";
import { GROUP_PREFIX } from "./inbound.js";
import { call, type Library } from "./library.js";
import { makeQuotes } from "./quotes.js";
import { format, send, threadOf } from "./send.js";
import { makeSession } from "./session.js";
import { listen } from "./source.js";

const ZALO_WEB = "https://chat.zalo.me";
/** A sender's client names a file's address, so only Zalo's own hosts are fetched. */
const FILE_DOMAINS = "zdn.vn zadn.vn zalo.me zaloapp.com dlfl.vn dlfl.me dlmd.me flchat.vn mdchat.me".split(" ");

const resolveTarget = (id: string): MessageTarget | string =>
  /^(group:)?\d{1,30}$/.test(id)
    ? { kind: id.startsWith(GROUP_PREFIX) ? "group" : "direct", id }
    : "A Zalo Personal address is a numeric user id, or group: and a group's id";

export const makeZaloPersonal = (load: () => Promise<Library>): ChannelDefinition<object, object> =>
  defineChannelMessageAdapter<object, object>({
    id: "zalo-personal",
    label: "Zalo Personal",
    config: Schema.Struct({}),
    capabilities: {
      text: { maxLength: 2000 },
      attachments: { upload: true, remoteUrl: false },
      threads: { reply: true },
      interactive: { mentions: true },
      live: { edit: false, delete: false, typingMs: 5000 },
      delivery: { lookup: "presence" },
      receive: { lossWindow: "Zalo replays only its most recent messages, so a long downtime loses the rest." },
      origin: "registry",
      personal: true,
    },
    make: Effect.fnUntraced(function* () {
      const { Zalo } = yield* loadOptionalPeer("zca-js@2.2", load);
      const http = yield* Http;
      const { state } = yield* AccountHost;
      const [echoes, quotes] = [makeEchoLookup(state), makeQuotes(state)];
      // Unless told otherwise, the library asks a registry for its latest version at each login.
      const session = yield* makeSession(
        new Zalo({
          checkUpdate: false,
          logging: false,
          selfListen: true,
          polyfill: yield* makeFetch,
          agent: (yield* libraryAgents)?.agent,
        }),
      );
      return {
        login: session.api.pipe(
          Effect.tap((api) =>
            Effect.tapError(
              call(() => api.keepAlive()),
              ({ kind }) => (kind === "unknown" ? session.drop : Effect.void),
            ),
          ),
          Effect.map((api) => ({ identity: api.getOwnId() })),
        ),
        refreshCredentials: session.drop,
        send: {
          // The end of an upload is reported on the socket.
          needsSource: true,
          send: (part) =>
            echoes.track(
              part,
              Effect.flatMap(session.api, (api) => send(api, part, quotes)),
            ),
          reconcileUnknownSend: echoes.find,
        },
        receive: {
          source: (context) => Effect.flatMap(session.api, (api) => listen(api, echoes, quotes, context)),
          download: ({ ref: url = "" }) =>
            isPlatformUrl(url, ZALO_WEB, FILE_DOMAINS)
              ? streamDownload(http, { url })
              : notSent("permission", "The file is not on one of Zalo's hosts"),
        },
        live: {
          typing: ({ target }) =>
            Effect.flatMap(session.api, (api) => call(() => api.sendTypingEvent(...threadOf(target)))),
        },
        render: { format },
        resolveTarget,
        directTarget: directBy(resolveTarget),
        // Zalo publishes no limits, and bans accounts that look automated.
        budgets: () => [{ key: "account", intervalMs: 1500, burst: 3 }],
      };
    }),
  });
