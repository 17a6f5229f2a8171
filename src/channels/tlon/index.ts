import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  AccountHost,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  type MessageRenderAdapter,
  makeCurrentConnection,
  toPlainText,
} from "../../sdk/index.js";
import { TlonConfig } from "./config.js";
import { makeContext } from "./context.js";
import { makeSend } from "./send.js";
import { makeShip } from "./ship.js";
import { listen, type Poke } from "./source.js";
import { toStory } from "./story.js";
import { resolveTarget } from "./target.js";

const MAX_LENGTH = 10_000;
/** The ship takes 256,000 bytes in its own encoding, so this leaves room. */
const MAX_STORY_BYTES = 100_000;

const makeRender = ({ modelSignature }: TlonConfig): MessageRenderAdapter => {
  let lastSent = 0;
  return {
    format: (document) => ({ text: toPlainText(document), data: toStory(document) }),
    measure: ({ text, data }) =>
      Math.max(text.length, Math.ceil((Buffer.byteLength(JSON.stringify(data)) * MAX_LENGTH) / MAX_STORY_BYTES)),
    decorate: (document, { model }) =>
      modelSignature && model
        ? [
            ...document,
            {
              type: "paragraph",
              children: [{ type: "italic", children: [{ type: "text", text: `Written by ${model}` }] }],
            },
          ]
        : document,
    // Tlon tells an author's messages apart by the time at which each was sent.
    prepare: () =>
      Effect.map(Clock.currentTimeMillis, (now) => {
        lastSent = Math.max(now, lastSent + 1);
        return lastSent;
      }),
  };
};

const tlon: ChannelDefinition<TlonConfig, typeof TlonConfig.Encoded> = defineChannelMessageAdapter({
  id: "tlon",
  label: "Tlon",
  config: TlonConfig,
  capabilities: {
    text: { maxLength: MAX_LENGTH, captionLength: MAX_LENGTH },
    attachments: { upload: false, remoteUrl: true },
    threads: { reply: false, nativeThread: true },
    interactive: { mentions: true, reactions: true },
    delivery: { lookup: "presence" },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* (config) {
    const { state } = yield* AccountHost;
    const ship = yield* makeShip(config);
    const current = yield* makeCurrentConnection<Poke>();
    return {
      login: Effect.zipRight(
        ship.scry("/chat/dm/invited", Schema.Unknown),
        Effect.map(ship.name, (identity) => ({ identity })),
      ),
      refreshCredentials: ship.logOut,
      send: makeSend(ship, state, current),
      // The ship writes a heartbeat every 20 seconds.
      receive: {
        ...makeContext(ship),
        source: (context) => listen(ship, state, current, context),
        stallAfterMs: 90_000,
      },
      render: makeRender(config),
      resolveTarget,
      directTarget: directBy(resolveTarget),
      budgets: () => [{ key: "ship", intervalMs: 200, burst: 10 }],
    };
  }),
});

export default tlon;
