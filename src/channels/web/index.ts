import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  type MessageCapabilities,
} from "../../sdk/index.js";
import { WebConfig } from "./config.js";
import { chatRender } from "./content.js";
import { chatFiles } from "./files.js";
import { ChatItem } from "./protocol.js";
import { makeReceive } from "./receive.js";
import { makeOutbound, type StoredChats, TYPING_MS } from "./send.js";

const MAX_LENGTH = 16_000;

const capabilitiesFor = ({ history }: WebConfig): MessageCapabilities => ({
  text: { maxLength: MAX_LENGTH, captionLength: MAX_LENGTH },
  attachments: { upload: true, remoteUrl: true, maxBytes: 25_000_000 },
  threads: { reply: true },
  interactive: { buttons: true, selects: true, cards: true, forms: true, tables: true, reactions: true },
  live: { edit: true, delete: true, progress: true, marksDrafts: true, typingMs: TYPING_MS, intervalMs: 200 },
  delivery: { silent: true, keyWindowMs: history },
});

const web: ChannelDefinition<WebConfig, typeof WebConfig.Encoded> = defineChannelMessageAdapter({
  id: "web",
  label: "Web chat",
  config: WebConfig,
  capabilities: capabilitiesFor(Schema.decodeSync(WebConfig)({})),
  make: Effect.fnUntraced(function* (config) {
    const host = yield* AccountHost;
    const chats: StoredChats = {
      log: (visitorId) => host.chats.log(visitorId, ChatItem, config.history),
      files: (visitorId) => chatFiles(host.chats, visitorId, config.history),
    };
    return {
      ...makeOutbound(chats),
      capabilities: capabilitiesFor(config),
      receive: yield* makeReceive(config, host, chats),
      render: chatRender,
      resolveTarget: (id, threadId) => (threadId === undefined ? { kind: "direct", id } : "A web chat has no threads"),
    };
  }),
});

export default web;
