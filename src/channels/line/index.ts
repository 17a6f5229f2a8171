import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  type ChannelDefinition,
  decodeWebhookBody,
  defineChannelMessageAdapter,
  directBy,
  Http,
  type MessageCapabilities,
  type MessageReceiveAdapter,
  type MessageTarget,
  makeApiClient,
  path,
  streamDownload,
  verifyHmac,
} from "../../sdk/index.js";
import { DEFAULT_API_URL, LineConfig } from "./config.js";
import { classify } from "./errors.js";
import { ANONYMOUS, toEvent } from "./inbound.js";
import { makeQuotes, type Quotes } from "./quotes.js";
import { makeGrant, makeTokenRefusals } from "./replies.js";
import { makeRender, makeSend, RETRY_KEY_WINDOW_MS } from "./send.js";

const TYPING_SECONDS = 10;

const BotInfo = Schema.Struct({ userId: Schema.String });
const Profile = Schema.Struct({ displayName: Schema.String });
const Callback = Schema.Struct({ events: Schema.Array(Schema.Unknown) });

const resolveTarget = (id: string, threadId: string | undefined): MessageTarget | string => {
  if (!/^[UCR][0-9a-f]{32}$/.test(id))
    return "A LINE address is U (a user), C (a group) or R (a room) and 32 hex digits";
  return threadId === undefined ? { kind: id.startsWith("U") ? "direct" : "group", id } : "LINE has no threads";
};

const webhook =
  (secret: Redacted.Redacted<string>, quotes: Quotes): MessageReceiveAdapter["webhook"] =>
  (request, receiver) =>
    Effect.gen(function* () {
      const signature = request.headers["x-line-signature"];
      yield* verifyHmac({ signature, secret, signed: [request.body], encoding: "base64" });
      const { events } = yield* decodeWebhookBody(request, Callback);
      const now = yield* Clock.currentTimeMillis;
      yield* receiver.accept(yield* Effect.forEach(events, (event) => toEvent(event, now, quotes)));
      return {};
    });

/** A reply's token guards against a duplicate only for its first minute, so an account that uses reply tokens declares none. */
const capabilitiesWith = (replyTokens: boolean): MessageCapabilities => ({
  text: { maxLength: 5000 },
  attachments: { upload: false, remoteUrl: true },
  threads: { reply: true },
  interactive: { cards: true, mentions: true, buttons: true },
  live: { edit: false, delete: false, typingMs: TYPING_SECONDS * 1000 },
  delivery: { keyWindowMs: replyTokens ? undefined : RETRY_KEY_WINDOW_MS, silent: true },
  origin: "registry",
});

const line: ChannelDefinition<LineConfig, typeof LineConfig.Encoded> = defineChannelMessageAdapter({
  id: "line",
  label: "LINE",
  config: LineConfig,
  capabilities: capabilitiesWith(true),
  make: Effect.fnUntraced(function* ({ apiUrl, token, webhookSecret, replyTokens }) {
    const { state } = yield* AccountHost;
    const http = yield* Http;
    const headers = { authorization: `Bearer ${Redacted.value(token)}` };
    const api = yield* makeApiClient({ label: "LINE", baseUrl: apiUrl, headers, classify });
    const dataUrl = apiUrl === DEFAULT_API_URL ? "https://api-data.line.me" : apiUrl;
    const quotes = makeQuotes(state);
    return {
      capabilities: capabilitiesWith(replyTokens),
      login: Effect.map(api({ method: "GET", path: "/v2/bot/info" }, BotInfo), ({ userId }) => ({
        identity: userId,
      })),
      send: makeSend(api, quotes, makeTokenRefusals(state)),
      render: makeRender(replyTokens ? makeGrant(state) : undefined, quotes),
      receive: {
        webhook: webhook(webhookSecret, quotes),
        // A profile can be read directly only for the account's friends.
        fetchName: ({ id }, chat) => {
          if (id.startsWith(ANONYMOUS)) return Effect.succeed(undefined);
          const inRoom = path`/v2/bot/${chat.id.startsWith("C") ? "group" : "room"}/${chat.id}/member/${id}`;
          const profile = api(
            { method: "GET", path: chat.kind === "direct" ? path`/v2/bot/profile/${id}` : inRoom },
            Profile,
          );
          return Effect.map(profile, ({ displayName }) => displayName);
        },
        download: ({ ref = "" }) =>
          streamDownload(http, { url: dataUrl + path`/v2/bot/message/${ref}/content`, headers }),
      },
      live: {
        typing: ({ target }) => {
          if (target.kind !== "direct") return Effect.void;
          const json = { chatId: target.id, loadingSeconds: TYPING_SECONDS };
          return api({ method: "POST", path: "/v2/bot/chat/loading/start", body: { json } }, Schema.Unknown);
        },
      },
      resolveTarget,
      directTarget: directBy(resolveTarget),
      budgets: () => [{ key: "bot", intervalMs: 1, burst: 100 }],
    };
  }),
});

export default line;
