import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  AppleMessages,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  type Login,
  type MessageCapabilities,
  makeOwnMessages,
  maybe,
} from "../../sdk/index.js";
import { makeServerApi } from "./api.js";
import { BlueBubblesConfig } from "./config.js";
import { makeReceive } from "./receive.js";
import { makeLive, makeSend, type ServerFeatures } from "./send.js";

const ServerInfo = Schema.Struct({
  data: Schema.Struct({
    detected_icloud: maybe(Schema.String),
    detected_imessage: maybe(Schema.String),
    os_version: maybe(Schema.String),
    private_api: maybe(Schema.Boolean),
    helper_connected: maybe(Schema.Boolean),
  }),
});

const WITH_PRIVATE_API: MessageCapabilities = {
  ...AppleMessages.capabilities,
  threads: { reply: true },
  interactive: { reactions: true },
  live: { edit: false, delete: false, typingMs: 30_000 },
};

const bluebubbles: ChannelDefinition<BlueBubblesConfig, typeof BlueBubblesConfig.Encoded> = defineChannelMessageAdapter(
  {
    id: "bluebubbles",
    label: "BlueBubbles",
    config: BlueBubblesConfig,
    capabilities: WITH_PRIVATE_API,
    make: Effect.fnUntraced(function* (config) {
      const own = makeOwnMessages((yield* AccountHost).state);
      const api = yield* makeServerApi(config);
      const server: ServerFeatures = { privateApi: false, unifiedChats: false, edits: false };
      const login = Effect.map(api.call({ method: "GET", path: "/server/info" }, ServerInfo), ({ data }): Login => {
        const macOS = Number.parseInt(data.os_version ?? "", 10);
        server.unifiedChats = macOS >= 26;
        server.edits = macOS >= 13;
        server.privateApi = data.private_api === true && data.helper_connected === true;
        const identity = data.detected_icloud || data.detected_imessage || "default";
        const warnings = ["Replies, reactions and typing are off, because the server's Private API is not connected"];
        return server.privateApi ? { identity } : { identity, capabilities: AppleMessages.capabilities, warnings };
      });
      return {
        login,
        send: makeSend(api, own, server),
        receive: makeReceive(config, api, own, server),
        live: makeLive(api, server),
        resolveTarget: AppleMessages.resolveTarget,
        normalizeId: AppleMessages.normalizeId,
        directTarget: directBy(AppleMessages.resolveTarget),
        budgets: AppleMessages.budgets,
      };
    }),
  },
);

export default bluebubbles;
