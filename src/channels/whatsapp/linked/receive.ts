import * as Effect from "effect/Effect";
import {
  acceptOrWait,
  type CurrentConnection,
  drainOnStop,
  type HttpService,
  type MessageReceiveAdapter,
  notSent,
  unsealLink,
} from "../../../sdk/index.js";
import type { Devices } from "./device.js";
import { downloadMedia } from "./download.js";
import type { Edits } from "./edits.js";
import { toEvent } from "./inbound.js";
import type { Baileys } from "./library.js";
import type { DevicePairing } from "./pairing.js";
import { closeFailure, type Session, type SocketEvent, UNLINKED } from "./session.js";

export const makeReceive = (
  baileys: Baileys,
  devices: Devices,
  pairing: DevicePairing,
  current: CurrentConnection<Session>,
  http: HttpService,
  edits: Edits,
): MessageReceiveAdapter => ({
  download: ({ ref }) =>
    devices.paired.pipe(
      Effect.mapError(({ message }) => notSent("transient", message)),
      Effect.flatMap((device) => (device ? unsealLink(ref, device.secret) : closeFailure(401))),
      Effect.flatMap((unsealed) => downloadMedia(baileys, http, unsealed)),
    ),
  // There is no stall watchdog, because Baileys pings the server and closes the socket when that goes unanswered.
  source: Effect.fnUntraced(function* ({ accept, ready }) {
    const session = yield* pairing.connect;
    const { socket, device, socketEvents } = session;
    const store = Effect.fnUntraced(function* (batch: ReadonlyArray<SocketEvent>): Effect.fn.Return<void> {
      const messages = batch.flatMap((socketEvent) => (socketEvent.type === "messages" ? socketEvent.messages : []));
      const events = (yield* edits.decrypt(messages)).map((message) => toEvent(baileys, message, device));
      yield* acceptOrWait({ accept }, events);
      // This comes second, so that no turn waits for it.
      yield* edits.keepSecrets(messages);
    });
    let unstored: ReadonlyArray<SocketEvent> = [];
    // WhatsApp will not resend what Baileys has read. The socket is closed first, so that it reads no more.
    yield* drainOnStop(
      Effect.suspend(() => {
        socket.ev.flush();
        socket.end(undefined).catch(() => undefined);
        return store([...unstored, ...socketEvents.takeRest()]);
      }),
    );
    while (true) {
      const batch = yield* socketEvents.takeBatch;
      unstored = batch;
      yield* store(batch);
      unstored = [];
      if (batch.some(({ type }) => type === "credentials")) yield* device.save;
      const close = batch.find((socketEvent) => socketEvent.type === "close");
      if (close) {
        if (UNLINKED.includes(close.code)) yield* devices.forget;
        return yield* closeFailure(close.code);
      }
      if (batch.some(({ type }) => type === "open")) yield* Effect.zipRight(current.hold(session), ready);
    }
  }),
});
