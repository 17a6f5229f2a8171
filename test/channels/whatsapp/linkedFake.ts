// Baileys itself, but for its socket: its own code builds, encodes and buffers every message.
import { createCipheriv, createHmac } from "node:crypto";
import { EventEmitter } from "node:events";
import * as baileys from "baileys";
import * as Effect from "effect/Effect";
import { whatsappWith } from "../../../src/channels/whatsapp/index.js";
import { pausable } from "../../support/pausable.js";

export const SELF = { id: "15550000001:7@s.whatsapp.net", lid: "900001:7@lid" };
export const ALICE = { number: "15550000002", jid: "15550000002@s.whatsapp.net", lid: "900002@lid" };
export const GROUP = "120363000000000001@g.us";

const { Message } = baileys.proto;
const overTheWire = (message) => Message.decode(Message.encode(message).finish());

export const sealedImage = async (bytes, mediaKey) => {
  const { cipherKey, iv, macKey } = await baileys.getMediaKeys(mediaKey, "image");
  const cipher = createCipheriv("aes-256-cbc", cipherKey, iv);
  const sealed = Buffer.concat([cipher.update(bytes), cipher.final()]);
  return Buffer.concat([sealed, createHmac("sha256", macKey).update(iv).update(sealed).digest().subarray(0, 10)]);
};

export const linkedPlatform = (scansAtOnce = true) =>
  Effect.map(Effect.clock, (clock) => {
    const fake = { sent: [], sockets: [], ackErrors: [], downloads: [], files: {}, reachable: true, acks: true };
    const [waiting, violations] = [[], []];
    let [typing, ids] = [0, 0];
    const live = () => fake.sockets.find(({ state }) => state === "open");

    const makeWASocket = (config) => {
      const { creds } = config.auth;
      const [ev, ws] = [
        baileys.makeEventBuffer(config.logger),
        Object.assign(new EventEmitter(), { socket: pausable() }),
      ];
      ev.on("creds.update", (update) => Object.assign(creds, update));
      const close = (statusCode) => {
        if (socket.state === "closed") return;
        socket.state = "closed";
        ev.emit("connection.update", { connection: "close", lastDisconnect: { error: { output: { statusCode } } } });
        ev.destroy();
      };
      const scan = () => {
        ev.emit("creds.update", { me: SELF });
        close(515);
      };
      const sendMessage = async (jid, content, options) => {
        if (socket.state !== "open") throw new Error("Connection Closed");
        // A thumbnail is made on another thread, which the test clock would not wait for.
        const whole = content.image ? { ...content, jpegThumbnail: "" } : content;
        const full = await baileys.generateWAMessage(jid, whole, {
          ...options,
          userJid: SELF.id,
          getUrlInfo: async (url) => void violations.push(`fetched ${url}`),
          upload: async () => ({ mediaUrl: "https://mmg.whatsapp.net/x", directPath: "/x" }),
        });
        const { id } = full.key;
        if (!/^3EB0[\dA-F]{18}$/.test(id)) violations.push(`the id ${id}`);
        const error = fake.ackErrors.shift();
        if (!error) fake.sent.push({ id, jid, message: overTheWire(full.message) });
        if (fake.acks) ws.emit("CB:ack,class:message", { attrs: { id, error } });
        return full;
      };
      const sendPresenceUpdate = async () => typing++;
      const socket = { config, ev, ws, close, scan, sendMessage, sendPresenceUpdate, end: async () => close() };
      fake.sockets.push(socket);
      queueMicrotask(() => {
        if (!fake.reachable) return close(408);
        if (!creds.me) return scansAtOnce ? scan() : ev.emit("connection.update", { qr: "2@ref,noise,identity,adv" });
        socket.state = "open";
        ev.emit("connection.update", { connection: "open" });
        if (waiting.length > 0) ev.emit("messages.upsert", { type: "append", messages: waiting.splice(0) });
      });
      return socket;
    };
    const http = ({ url }) => Effect.sync(() => fake.downloads.push(url.href) && fake.files[url.pathname]);

    const deliver = (content, key = {}, agoMs = 0) => {
      const message = {
        key: { id: `IN${++ids}`, remoteJid: ALICE.jid, fromMe: false, ...key },
        messageTimestamp: Math.floor((clock.unsafeCurrentTimeMillis() - agoMs) / 1000),
        pushName: "Alice",
        message: content && overTheWire(content),
      };
      if (live()) live().ev.emit("messages.upsert", { type: "notify", messages: [message] });
      else waiting.push(message);
    };
    const seen = ({ message }) => {
      const inner = message[baileys.getContentType(message)];
      const { stanzaId, participant } = inner.contextInfo ?? {};
      const replyToId =
        stanzaId && (participant === baileys.jidNormalizedUser(SELF.id) ? stanzaId : `${stanzaId}/${participant}`);
      return { text: inner.text ?? inner.caption ?? "", replyToId, hasFile: Boolean(inner.mediaKey?.length) };
    };
    const revoked = (id) => fake.sent.some(({ message }) => message.protocolMessage?.key.id === id);
    return Object.assign(fake, {
      live,
      transports: { http },
      sendsOverHttp: false,
      deliver,
      channel: whatsappWith(async () => ({ ...baileys, makeWASocket })),
      config: { mode: "linked" },
      to: `+${ALICE.number}`,
      say: (conversation) => Effect.sync(() => deliver({ conversation })),
      visible: () =>
        fake.sent
          .filter(({ id, message }) => !message.protocolMessage && !message.reactionMessage && !revoked(id))
          .map(seen),
      reactions: () => fake.sent.filter(({ message }) => message.reactionMessage),
      typing: () => typing,
      violations: () => violations,
    });
  });
