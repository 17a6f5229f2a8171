import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import {
  AccountHost,
  authorizedBy,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  type MessageSendAdapter,
  makeApiClient,
  makeOAuthToken,
  type OAuthOptions,
  path,
} from "../../sdk/index.js";
import { TeamsConfig } from "./config.js";
import { type Connector, makeConnector } from "./connector.js";
import { render, toActivity } from "./content.js";
import { classify } from "./errors.js";
import { type Files, isInline, MAX_FILE_BYTES, makeFiles } from "./files.js";
import { reactionId } from "./reactions.js";
import { makeReceive } from "./receive.js";
import { makeStream } from "./stream.js";
import { budgets, resolveTarget } from "./target.js";

const makeSend = (connector: Connector, files: Files): MessageSendAdapter => ({
  refusesAttachment: files.refuses,
  send: (part) =>
    (part.attachment && part.content && !isInline(part.attachment)
      ? files.activityFor(part, part.content)
      : toActivity(part)
    ).pipe(
      Effect.flatMap((activity) => connector.post(part.target, activity)),
      Effect.map((id) => ({ platformMessageId: id, threadId: part.target.threadId })),
    ),
  edit: (part, of) =>
    toActivity(part).pipe(
      Effect.flatMap((activity) => connector.put(part.target, of.platformMessageId, activity)),
      Effect.as(of),
    ),
  delete: (target, of) => connector.remove(target, of.platformMessageId),
  react: ({ target }, { messageId, emoji }) =>
    Effect.flatMap(reactionId(emoji), (reaction) => connector.react(target, messageId, reaction)),
});

const teams: ChannelDefinition<TeamsConfig, typeof TeamsConfig.Encoded> = defineChannelMessageAdapter({
  id: "msteams",
  label: "Microsoft Teams",
  config: TeamsConfig,
  capabilities: {
    // A whole activity may be 100 KB as UTF-16, and JSON can double a text.
    text: { maxLength: 20_000 },
    attachments: { upload: true, remoteUrl: true, maxBytes: MAX_FILE_BYTES },
    threads: { reply: false, nativeThread: true },
    interactive: {
      buttons: true,
      selects: true,
      cards: true,
      tables: true,
      forms: true,
      commands: true,
      mentions: true,
      polls: true,
      reactions: true,
    },
    live: { edit: true, delete: true, nativeStream: true, typingMs: 3000, intervalMs: 1500 },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const { appId, appSecret, tenantId, graphUrl, loginUrl } = config;
    const grantFor = (scope: string): OAuthOptions => ({
      label: "Microsoft",
      tokenUrl: loginUrl + path`/${tenantId}/oauth2/v2.0/token`,
      grant: Effect.succeed({
        grant_type: "client_credentials",
        client_id: appId,
        client_secret: Redacted.value(appSecret),
        scope,
      }),
      remedy: "Check appId, tenantId, and that appSecret is the secret's value and has not expired.",
    });
    const token = yield* makeOAuthToken(grantFor("https://api.botframework.com/.default"));
    const graphToken = yield* makeOAuthToken(grantFor(`${new URL(graphUrl).origin}/.default`));
    const headers = authorizedBy(token);
    const api = yield* makeApiClient({ label: "Teams", baseUrl: "", headers, classify });
    const { state } = yield* AccountHost;
    const connector = makeConnector(api, config, state);
    const files = makeFiles(config, {
      connector,
      state,
      graph: yield* makeApiClient({ label: "Microsoft Graph", baseUrl: graphUrl, headers: authorizedBy(graphToken) }),
      anonymous: yield* makeApiClient({ label: "OneDrive", baseUrl: "" }),
    });
    return {
      // The Connector has no read-only call, so the health probe fetches a new token.
      login: token.invalidate.pipe(Effect.zipRight(token.get), Effect.as({ identity: appId })),
      refreshCredentials: token.invalidate,
      send: makeSend(connector, files),
      receive: yield* makeReceive(config, connector, headers, files),
      live: {
        // Typing cannot be shown to one person alone.
        typing: ({ target }) => (target.holderId ? Effect.void : connector.post(target, { type: "typing" })),
        stream: makeStream(connector),
      },
      render,
      resolveTarget,
      isAlias: (address) => address.startsWith("user:"),
      directTarget: (id) => resolveTarget(`user:${id}`, undefined),
      budgets,
    };
  }),
});

export default teams;
