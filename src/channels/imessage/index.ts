import * as Effect from "effect/Effect";
import {
  AccountHost,
  AppleMessages,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  type JsonRpc,
  makeCurrentConnection,
  makeOwnMessages,
  Processes,
} from "../../sdk/index.js";
import { IMessageConfig } from "./config.js";
import { makeReceive } from "./receive.js";
import { start } from "./rpc.js";
import { makeSend } from "./send.js";

const imessage: ChannelDefinition<IMessageConfig, typeof IMessageConfig.Encoded> = defineChannelMessageAdapter({
  id: "imessage",
  label: "iMessage",
  config: IMessageConfig,
  capabilities: AppleMessages.capabilities,
  make: Effect.fnUntraced(function* (config) {
    const own = makeOwnMessages((yield* AccountHost).state);
    const open = Effect.provideService(start(config), Processes, yield* Processes);
    const current = yield* makeCurrentConnection<JsonRpc>();
    return {
      send: makeSend(current, own),
      receive: makeReceive(config, open, current, own),
      resolveTarget: AppleMessages.resolveTarget,
      normalizeId: AppleMessages.normalizeId,
      directTarget: directBy(AppleMessages.resolveTarget),
      budgets: AppleMessages.budgets,
    };
  }),
});

export default imessage;
