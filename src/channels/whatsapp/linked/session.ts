// One Baileys socket, from its opening to its close. Its callbacks become a queue.
import type { BinaryNode, SocketConfig, WAMessage, WASocket } from "baileys";
import * as Effect from "effect/Effect";
import * as Runtime from "effect/Runtime";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import {
  type Correlator,
  type DeliveryError,
  type EventQueue,
  makeCorrelator,
  makeEventQueue,
  notSent,
  type Pausable,
} from "../../../sdk/index.js";
import type { Device } from "./device.js";
import { type Baileys, silentLogger } from "./library.js";

export type SocketEvent =
  | { readonly type: "open" | "credentials" }
  | { readonly type: "qr"; readonly text: string }
  | { readonly type: "messages"; readonly messages: ReadonlyArray<WAMessage> }
  | { readonly type: "close"; readonly code: number | undefined };

export interface Session {
  readonly socket: WASocket;
  readonly device: Device;
  readonly socketEvents: EventQueue<SocketEvent>;
  /** The server's answer to each message by its id: an error code, or none. */
  readonly acks: Correlator<string | undefined>;
}

export type OpenSession = (device: Device) => Effect.Effect<Session, never, Scope.Scope>;

const isBoom = Schema.is(Schema.Struct({ output: Schema.Struct({ statusCode: Schema.Number }) }));

export const statusCodeOf = (error: unknown): number | undefined =>
  isBoom(error) ? error.output.statusCode : undefined;

/** The closes after which the device's keys are of no more use. */
export const UNLINKED: ReadonlyArray<number | undefined> = [401, 411];

/** Baileys reports every unknown stream error as 500, so that code is treated as transient. */
export const closeFailure = (code: number | undefined): DeliveryError => {
  if (UNLINKED.includes(code)) return notSent("auth", "The device was unlinked. Restart the account to pair it again");
  if (code === 403) return notSent("auth", "WhatsApp has blocked this number");
  if (code === 440)
    return notSent("auth", "Another program connected as this device. Stop it, and restart the account");
  if (code === 405)
    return notSent("transient", "WhatsApp refused this client's version: set webVersion to a current one");
  return notSent("transient", `The connection to WhatsApp closed (${code ?? "no code"})`);
};

export const sessionOpener =
  (baileys: Baileys, options: Partial<SocketConfig>): OpenSession =>
  (device) =>
    Effect.gen(function* () {
      const runtime = yield* Effect.runtime<never>();
      const socketEvents = makeEventQueue<SocketEvent>();
      const acks = yield* makeCorrelator<string | undefined>();

      const connect = (): WASocket => {
        const socket = baileys.makeWASocket({
          ...options,
          auth: device.auth,
          logger: silentLogger,
          // A device that shows as online silences the phone's own notifications.
          markOnlineOnConnect: false,
          syncFullHistory: false,
          emitOwnEvents: false,
        });
        // What a paused socket has not read is not acknowledged, so it waits at WhatsApp.
        const report = (socketEvent: SocketEvent): void =>
          socketEvents.push(socketEvent, (socket.ws as unknown as { readonly socket: Pausable | null }).socket);
        socket.ev.on("creds.update", () => report({ type: "credentials" }));
        // Messages that waited at the server come as `append`, and count as much as `notify`.
        socket.ev.on("messages.upsert", ({ messages }) => report({ type: "messages", messages }));
        socket.ev.on("connection.update", ({ connection, qr, lastDisconnect }) => {
          if (qr) report({ type: "qr", text: qr });
          if (connection === "open") report({ type: "open" });
          if (connection !== "close") return;
          // Baileys holds back messages that it has acknowledged, and would drop them with the socket.
          socket.ev.flush();
          report({ type: "close", code: statusCodeOf(lastDisconnect?.error) });
        });
        socket.ws.on("CB:ack,class:message", ({ attrs }: BinaryNode) =>
          Runtime.runFork(runtime, acks.answer(attrs.id ?? "", attrs.error)),
        );
        return socket;
      };
      // The close is not awaited, because a dead peer would delay it for half a minute.
      const socket = yield* Effect.acquireRelease(Effect.sync(connect), (open) =>
        Effect.sync(() => void open.end(undefined).catch(() => undefined)),
      );
      return { socket, device, socketEvents, acks };
    });
