import * as Effect from "effect/Effect";
import {
  AccountHost,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  type JsonRpc,
  makeCurrentConnection,
  Processes,
  Sockets,
} from "../../sdk/index.js";
import { SignalConfig } from "./config.js";
import { makeDownload } from "./download.js";
import { connect, makeReceive } from "./receive.js";
import { MAX_UPLOAD_BYTES, makeSend, render } from "./send.js";
import { budgets, resolveTarget } from "./target.js";

const signal: ChannelDefinition<SignalConfig, typeof SignalConfig.Encoded> = defineChannelMessageAdapter({
  id: "signal",
  label: "Signal",
  config: SignalConfig,
  capabilities: {
    // Longer text would go as an attachment, which cannot be edited.
    text: { maxLength: 2000, unit: "bytes", captionLength: 2000 },
    attachments: { upload: true, remoteUrl: false, voice: true, maxBytes: MAX_UPLOAD_BYTES },
    threads: { reply: true },
    interactive: { mentions: true, reactions: true },
    // Signal's apps allow ten edits. Two are left over for repeats of the last.
    live: { edit: true, delete: true, typingMs: 15_000, intervalMs: 3000, maxEdits: 8, staleAfterMs: 60_000 },
    receive: {
      lossWindow: "signal-cli acknowledges a message before Waybill stores it, so a crash in between loses it.",
    },
    origin: "registry",
    personal: true,
  },
  make: Effect.fnUntraced(function* (config) {
    const { number } = config;
    const open = connect(config).pipe(
      Effect.provideService(Processes, yield* Processes),
      Effect.provideService(Sockets, yield* Sockets),
    );
    const current = yield* makeCurrentConnection<JsonRpc>();
    const call: JsonRpc["call"] = (method, params, result, timeoutMs) =>
      Effect.flatMap(current.get, (rpc) => rpc.call(method, { account: number, ...params }, result, timeoutMs));
    return {
      login: Effect.succeed({ identity: number }),
      receive: {
        ...makeReceive(config, open, current, (yield* AccountHost).state),
        download: makeDownload(config, call),
      },
      ...makeSend(call, number),
      render,
      resolveTarget,
      isAlias: (address) => address.startsWith("+"),
      directTarget: directBy(resolveTarget),
      budgets,
    };
  }),
});

export default signal;
