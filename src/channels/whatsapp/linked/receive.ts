import * as Effect from "effect/Effect";
import {
  acceptOrWait,
  type CurrentConnection,
  drainOnStop,
  type HttpService,
  type InboundEvent,
  type MessageReceiveAdapter,
  notSent,
  unsealLink,
} from "../../../sdk/index.js";
import type { Devices } from "./device.js";
import { downloadMedia } from "./download.js";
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
    const eventsIn = (batch: Iterable<SocketEvent>): ReadonlyArray<InboundEvent> =>
      [...batch]
        .flatMap((socketEvent) => (socketEvent.type === "messages" ? socketEvent.messages : []))
        .map((message) => toEvent(baileys, message, device));
    let unstored: ReadonlyArray<SocketEvent> = [];
    // WhatsApp will not resend what Baileys has read. The socket is closed first, so that it reads no more.
    yield* drainOnStop(
      Effect.suspend(() => {
        socket.ev.flush();
        socket.end(undefined).catch(() => undefined);
        return accept(eventsIn([...unstored, ...socketEvents.takeRest()]));
      }),
    );
    while (true) {
      const batch = yield* socketEvents.takeBatch;
      unstored = batch;
      yield* acceptOrWait({ accept }, eventsIn(batch));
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
