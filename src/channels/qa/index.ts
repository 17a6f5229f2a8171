import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { AccountHost, type ChannelDefinition, defineChannelMessageAdapter, jsonOrigin } from "../../sdk/index.js";
import { chatRender } from "../web/content.js";
import { capabilitiesFor, QaConfig } from "./config.js";
import { roomInFile } from "./log.js";
import { makeReceive } from "./receive.js";
import { makeQaRoom, type QaRoom } from "./room.js";
import { makeOutbound } from "./send.js";

type QaChannel = ChannelDefinition<QaConfig, typeof QaConfig.Encoded>;

/** A chat that needs no platform. A test can pass its own room, to inspect it and to keep it across crashes. */
export const qaChannel = (given?: QaRoom): QaChannel =>
  defineChannelMessageAdapter({
    id: "qa",
    label: "Local chat",
    config: QaConfig,
    capabilities: capabilitiesFor(Schema.decodeSync(QaConfig)({})),
    make: Effect.fnUntraced(function* (config) {
      const host = yield* AccountHost;
      const { directory } = host;
      const inFile = given || directory === undefined ? undefined : yield* roomInFile(directory);
      const room = given ?? inFile?.room ?? makeQaRoom();
      return {
        ...makeOutbound(config, room, config.name, inFile && host.chats),
        capabilities: capabilitiesFor(config),
        login: room.serve({ operation: "login" }, Effect.succeed({ identity: config.name })),
        receive: yield* makeReceive(room, config.name, host),
        render: chatRender,
        directTarget: (id) => ({ kind: "direct", id }),
        origin: jsonOrigin,
        forget: inFile?.forget,
      };
    }),
  });

const qa: QaChannel = qaChannel();
export default qa;
