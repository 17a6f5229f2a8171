import * as Effect from "effect/Effect";
import { AccountHost, type ChannelDefinition, defineChannelMessageAdapter, Http, Sockets } from "../../sdk/index.js";
import { makeWebApi } from "./api.js";
import { makeCatchUp } from "./catchUp.js";
import { makeOrRespond } from "./commandReplies.js";
import { SlackConfig } from "./config.js";
import { makeContext } from "./context.js";
import { makeFiles } from "./files.js";
import { makeBotToken } from "./oauth.js";
import { makeReceive } from "./receive.js";
import { render } from "./render.js";
import { allowedTo, capabilities } from "./scopes.js";
import { makeSend, origin } from "./send.js";
import { makeStatus } from "./status.js";
import { makeStream } from "./stream.js";
import { budgets, isUser, resolveTarget } from "./target.js";

const SEND_ONLY = "It only sends. To receive, set appToken (Socket Mode) or webhookSecret (Events API).";

const slack: ChannelDefinition<SlackConfig, typeof SlackConfig.Encoded> = defineChannelMessageAdapter({
  id: "slack",
  label: "Slack",
  config: SlackConfig,
  capabilities,
  make: Effect.fnUntraced(function* (config) {
    const { state } = yield* AccountHost;
    const token = yield* makeBotToken(config);
    const api = yield* makeWebApi(config, token);
    const files = makeFiles(config, api, yield* Http, state);
    const catchUp = yield* makeCatchUp(api, state, config.replyInThread);
    const sendOnly = config.appToken || config.webhookSecret ? [] : [SEND_ONLY];
    return {
      login: Effect.map(api.authTest, (identity) => {
        const allowed = allowedTo(api);
        return { identity, capabilities: allowed.capabilities, warnings: [...allowed.warnings, ...sendOnly] };
      }),
      refreshCredentials: token.invalidate,
      send: makeSend(api, files, yield* makeOrRespond(config)),
      receive: {
        ...makeReceive(config, api, yield* Sockets, catchUp, yield* Effect.scope),
        ...makeContext(api),
        download: files.download,
      },
      live: { ...makeStatus(api, config.assistant?.status), stream: makeStream(api) },
      origin,
      render,
      resolveTarget,
      isAlias: isUser,
      directTarget: (id) => (isUser(id) ? resolveTarget(id, undefined) : "it is not a person's id"),
      budgets,
    };
  }),
});

export default slack;
