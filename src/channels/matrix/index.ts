import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import {
  AccountHost,
  type ChannelDefinition,
  type ChannelMessage,
  type DeliveryError,
  defineChannelMessageAdapter,
  jsonOrigin,
  makeCurrentConnection,
  path,
} from "../../sdk/index.js";
import { Done, makeMatrixApi } from "./api.js";
import { MatrixConfig } from "./config.js";
import { loadEncryption } from "./crypto/index.js";
import { downloadFile } from "./media.js";
import { deviceSince, KEY_WINDOW_MS, lookUp } from "./recovery.js";
import { MAX_TEXT_BYTES, render } from "./render.js";
import { makeRooms } from "./rooms.js";
import { editPart, react, redact, sendPart } from "./send.js";
import type { Session } from "./session.js";
import { runSync } from "./sync.js";
import { budgets, resolveTarget } from "./target.js";
import { fetchThread } from "./thread.js";

const TYPING_MS = 30_000;

const matrix: ChannelDefinition<MatrixConfig, typeof MatrixConfig.Encoded> = defineChannelMessageAdapter({
  id: "matrix",
  label: "Matrix",
  config: MatrixConfig,
  capabilities: {
    text: { maxLength: MAX_TEXT_BYTES, unit: "bytes", captionLength: 2000 },
    attachments: { upload: true, remoteUrl: false, voice: true },
    threads: { reply: true, nativeThread: true },
    interactive: { mentions: true, tables: true, reactions: true },
    // Each edit is an event, and spends the same allowance as a message.
    live: { edit: true, delete: true, marksDrafts: true, typingMs: TYPING_MS, intervalMs: 5000, staleAfterMs: 60_000 },
    delivery: { keyWindowMs: KEY_WINDOW_MS, lookup: "exact", silent: true },
    origin: "native",
  },
  make: Effect.fnUntraced(function* (config) {
    const { state, secretState } = yield* AccountHost;
    const api = yield* makeMatrixApi(config);
    const openCipher = yield* loadEncryption(config.encryption);
    const current = yield* makeCurrentConnection<Session>();
    const inSession =
      <Args extends ReadonlyArray<unknown>, A>(
        run: (session: Session, ...args: Args) => Effect.Effect<A, DeliveryError>,
      ) =>
      (...args: Args): Effect.Effect<A, DeliveryError> =>
        Effect.flatMap(current.get, (session) => run(session, ...args));
    // A turn that is resumed after a restart can ask for a file before the keys are loaded.
    const nextSession = Effect.retry(current.get, { schedule: Schedule.spaced("500 millis"), times: 120 });
    let keysCountFrom = 0;

    const setTyping = ({ target }: ChannelMessage, json: object): Effect.Effect<void, DeliveryError> =>
      Effect.flatMap(api.self, ({ userId }) =>
        api.call({ method: "PUT", path: path`/rooms/${target.id}/typing/${userId}`, body: { json } }, Done),
      );

    return {
      login: Effect.map(api.whoami, ({ userId }) => ({ identity: userId })),
      send: {
        // Only a running sync can tell that a room has become encrypted, or that someone has left it.
        needsSource: true,
        send: inSession(sendPart),
        edit: inSession(editPart),
        delete: inSession(redact),
        react: inSession(react),
        reconcileUnknownSend: inSession(lookUp),
        recovery: ({ firstAttemptAt }) => ({
          keyWindowMs: firstAttemptAt >= keysCountFrom ? KEY_WINDOW_MS : undefined,
          lookup: "exact",
        }),
      },
      receive: {
        source: Effect.fnUntraced(function* (context) {
          const self = yield* api.self;
          const rooms = makeRooms(api);
          keysCountFrom = yield* deviceSince(state, self);
          const session = { api, self, rooms, cipher: yield* openCipher({ api, self, rooms }, secretState) };
          yield* current.hold(session);
          yield* runSync(config, session, state, context);
        }),
        fetchThread: inSession(fetchThread),
        download: (attachment) => downloadFile(api, nextSession, attachment),
      },
      live: {
        typing: (message) => setTyping(message, { typing: true, timeout: TYPING_MS }),
        stopTyping: (message) => setTyping(message, { typing: false }),
      },
      origin: jsonOrigin,
      render,
      resolveTarget,
      budgets,
    };
  }),
});

export default matrix;
