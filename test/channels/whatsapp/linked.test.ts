import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, it, vi } from "@effect/vitest";
import * as baileys from "baileys";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { WebSocketServer } from "ws";
import whatsapp, { whatsappWith } from "../../../src/channels/whatsapp/index.js";
import { makeTestGateway } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { startBot } from "../../support/withBot.js";
import { ALICE, GROUP, linkedPlatform, SELF, sealedImage } from "./linkedFake.js";

conform("WhatsApp as a linked device", { channel: whatsapp, platform: linkedPlatform() });

const start = (settings, fake = linkedPlatform(), options = {}) =>
  startBot(whatsapp, fake, { allowFrom: [`+${ALICE.number}`], ...settings }, options);
const MONTH = 30 * 24 * 3_600_000;

describe("pairing", () => {
  it.scoped("shows the code in a private file and no log, connects at once, and lasts through a restart", () =>
    Effect.gen(function* () {
      const directory = mkdtempSync(join(tmpdir(), "pairing-"));
      yield* Effect.addFinalizer(() => Effect.sync(() => rmSync(directory, { recursive: true })));
      const codes = () => readdirSync(directory, { recursive: true }).filter((name) => name.endsWith(".svg"));
      const { gateway, fake } = yield* start({}, linkedPlatform(false), { directory, connects: false });
      const { id } = yield* gateway.submit({ account: "bot", to: fake.to, text: "waiting" });
      yield* Effect.promise(() => vi.waitUntil(() => gateway.logs.join().includes("Scan"), 10_000));
      yield* gateway.advance("1 minute");
      const file = join(directory, codes()[0]);
      expect([gateway.status("bot").reason.endsWith(file), statSync(file).mode & 0o777]).toEqual([true, 0o600]);
      expect(gateway.logs.join()).not.toContain("2@ref");

      fake.sockets[0].scan();
      yield* gateway.advance(0);
      expect(fake.live()).toBeDefined();
      expect((yield* gateway.settled(id)).status).toBe("sent");
      expect([codes(), fake.sockets.length, gateway.status("bot").identity]).toEqual([[], 2, "15550000001"]);

      const { creds, keys } = fake.live().config.auth;
      yield* Effect.promise(() => keys.set({ session: { a: Buffer.from([1]), b: Buffer.from([2]) } }));
      yield* Effect.promise(() => keys.set({ session: { b: null } }));
      yield* gateway.restart;
      yield* gateway.advance("1 second");
      const { auth } = fake.live().config;
      expect(auth.creds.noiseKey).toEqual(creds.noiseKey);
      expect(yield* Effect.promise(() => auth.keys.get("session", ["a", "b"]))).toEqual({ a: Buffer.from([1]) });
    }),
  );

  it.scoped.each([
    [401, "parked", false],
    [440, "parked", true],
    [500, "connected", true],
  ])("a close with %j", ([code, state, keepsDevice]) =>
    Effect.gen(function* () {
      const { gateway, fake } = yield* start();
      const secret = () => fake.live().config.auth.creds.advSecretKey;
      const before = secret();
      const { keys } = fake.live().config.auth;
      const ids = Array.from({ length: 600 }, (_, id) => String(id));
      yield* Effect.promise(() => keys.set({ session: Object.fromEntries(ids.map((id) => [id, Buffer.from(id)])) }));
      fake.live().close(code);
      yield* gateway.advance("10 seconds");
      expect(gateway.status("bot").state).toBe(state);
      expect(Object.keys(yield* Effect.promise(() => keys.get("session", ids)))).toEqual(keepsDevice ? ids : []);
      yield* gateway.restart;
      yield* gateway.advance("1 second");
      expect(secret() === before).toBe(keepsDevice);
    }),
  );

  it.scoped("a missing package is named with its install command", () =>
    Effect.gen(function* () {
      const channel = whatsappWith(() => Promise.reject(new Error("Cannot find package 'baileys'")));
      const { message } = yield* Effect.flip(makeTestGateway({ accounts: { bot: { channel, mode: "linked" } } }));
      expect(message).toContain("npm install baileys@7.0.0-rc14");
    }),
  );

  it.scoped("libsignal cannot print a session's keys", () =>
    Effect.gen(function* () {
      const { info } = console;
      const printed = [];
      console.info = (line) => printed.push(line);
      yield* Effect.addFinalizer(() => Effect.sync(() => Object.assign(console, { info })));
      const { SessionRecord } = createRequire(import.meta.url)("libsignal");
      const closeSession = () => new SessionRecord().closeSession({ indexInfo: { closed: -1 } });
      closeSession();
      yield* start();
      closeSession();
      console.info("other");
      expect(printed).toEqual(["Closing session:", "other"]);
    }),
  );
});

describe("reconnecting", () => {
  it.scoped("Baileys' own socket starts its handshake with our keys, and its close is retried", () =>
    Effect.gen(function* () {
      const server = new WebSocketServer({ host: "127.0.0.1", port: 0 });
      yield* Effect.addFinalizer(() => Effect.sync(() => server.close()));
      yield* Effect.promise(() => once(server, "listening"));
      const greetings = [];
      server.on("connection", (peer) =>
        peer.once("message", (frame) => greetings.push(String(frame.subarray(0, 2))) && peer.close()),
      );
      const waWebSocketUrl = `ws://127.0.0.1:${server.address().port}`;
      const makeWASocket = (config) => baileys.makeWASocket({ ...config, waWebSocketUrl });
      const channel = whatsappWith(async () => ({ ...baileys, makeWASocket }));
      const gateway = yield* makeTestGateway({ accounts: { bot: { channel, mode: "linked" } }, patienceMs: 20 });
      yield* gateway.until(() => greetings.length === 2);
      expect(greetings).toEqual(["WA", "WA"]);
      expect(gateway.logs.join()).toContain("Not paired. The connection to WhatsApp closed (428)");
    }),
  );

  it.scoped("a reply that falls due meanwhile is sent once, with no attempt spent", () =>
    Effect.gen(function* () {
      const { gateway, fake, texts } = yield* start();
      fake.reachable = false;
      yield* fake.say("hello");
      fake.live().close(428);
      yield* gateway.advance("20 seconds");
      expect(yield* gateway.intents).toMatchObject([{ status: "pending", attempt: 0 }]);
      fake.reachable = true;
      yield* gateway.advance("1 minute");
      expect(texts()).toEqual(["re: hello"]);
    }),
  );

  it.scoped("the gap's messages get a turn each, and history and strangers get nothing", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns, texts } = yield* start();
      fake.live().close(428);
      for (const conversation of ["one", "two"]) fake.deliver({ conversation });
      for (const agoMs of [MONTH, 60_000]) fake.deliver({ conversation: "from before pairing" }, {}, agoMs);
      for (const agoMs of [MONTH, 0])
        fake.deliver({ conversation: "hi" }, { remoteJid: "15550009999@s.whatsapp.net" }, agoMs);
      yield* gateway.advance("1 minute");
      expect([turns.map(({ text }) => text), texts()]).toEqual([
        ["one", "two"],
        ["re: one", "re: two"],
      ]);
    }),
  );

  it.scoped.each([
    ["the socket closes", ({ fake }) => Effect.sync(() => fake.live().close(428))],
    ["the gateway stops", ({ gateway }) => Effect.zipRight(gateway.stop, gateway.start())],
  ])("messages that Baileys was holding back are not lost when %s", ([, end]) =>
    Effect.gen(function* () {
      const world = yield* start();
      world.fake.live().ev.buffer();
      yield* world.fake.say("held");
      yield* end(world);
      yield* world.gateway.advance("10 seconds");
      expect(world.texts()).toHaveLength(1);
    }),
  );
});

describe("a linked device's sends", () => {
  it.scoped("count only once acknowledged, keep their id when resent, and can be asked for again", () =>
    Effect.gen(function* () {
      const { gateway, fake } = yield* start();
      fake.acks = false;
      const { id } = yield* gateway.submit({ account: "bot", to: fake.to, text: "see https://a.example" });
      yield* gateway.advance("1 second");
      fake.acks = true;
      fake.live().close(428);
      expect(yield* gateway.settled(id)).toMatchObject({ status: "sent", possibleDuplicate: true });
      const [first, second] = fake.sent;
      expect(second.id).toBe(first.id);
      yield* gateway.restart;
      yield* gateway.advance("1 second");
      const kept = yield* Effect.promise(() => fake.live().config.getMessage({ id: first.id }));
      expect(kept.toJSON()).toEqual(second.message.toJSON());
    }),
  );

  it.scoped("are in doubt after a fault of the server's own", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      fake.ackErrors.push("500");
      expect(yield* send({ text: "hi" })).toMatchObject({ status: "sent", possibleDuplicate: true });
    }),
  );

  it.scoped("are not retried when the account is restricted", () =>
    Effect.gen(function* () {
      const { fake, send } = yield* start();
      fake.ackErrors.push("463");
      expect(yield* send({ text: "hi" })).toMatchObject({ status: "failed", failure: { kind: "permission" } });
    }),
  );
});

describe("a linked device's messages", () => {
  it.scoped("take an encrypted edit after a restart, and none under another secret", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const [messageSecret, byLid] = [Buffer.alloc(32, 3), { remoteJid: ALICE.lid, remoteJidAlt: ALICE.jid }];
      const edit = (conversation, secret) => {
        const info = `first${ALICE.lid}${ALICE.lid}Message Edit`;
        const [encIv, key] = [Buffer.alloc(12, 4), { id: "first" }];
        const plain = baileys.proto.Message.encode({
          protocolMessage: { key, type: 14, editedMessage: { conversation } },
        });
        const encPayload = baileys.aesEncryptGCM(
          plain.finish(),
          baileys.hkdf(secret, 32, { info }),
          encIv,
          Buffer.alloc(0),
        );
        fake.deliver({ secretEncryptedMessage: { targetMessageKey: key, secretEncType: 2, encIv, encPayload } }, byLid);
      };
      fake.deliver({ conversation: "at five", messageContextInfo: { messageSecret } }, { ...byLid, id: "first" });
      yield* gateway.advance("5 seconds");
      yield* gateway.restart;
      edit("at six", messageSecret);
      edit("forged", Buffer.alloc(32));
      yield* gateway.advance("5 seconds");
      yield* fake.say("when?");
      yield* gateway.until(() => turns.length === 2);
      expect((yield* gateway.run(turns[1].transcript))[0].text).toBe("at six");
    }),
  );

  it.scoped("in a group need a mention or a reply, by number or LID", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const key = { remoteJid: GROUP, participant: ALICE.lid, participantAlt: ALICE.jid };
      const say = (text, contextInfo) =>
        fake.deliver({ ephemeralMessage: { message: { extendedTextMessage: { text, contextInfo } } } }, key);
      say("@9000012 chatter", { mentionedJid: ["9000012@lid"] });
      say("@900001 ask @9000012", { mentionedJid: ["900001@lid", "9000012@lid"] });
      say("why?", { stanzaId: "OWN", participant: SELF.id, quotedMessage: { conversation: "because" } });
      yield* gateway.advance("5 seconds");
      expect(turns).toMatchObject([
        { text: "ask @9000012", sender: { id: ALICE.number }, conversation: { kind: "group", id: GROUP } },
        { text: "why?", quote: { messageId: "OWN", text: "because" } },
      ]);
      expect(fake.sent[0].jid).toBe(GROUP);
      expect(fake.sent[0].message.extendedTextMessage.contextInfo).toMatchObject({
        stanzaId: "IN2",
        participant: ALICE.lid,
        quotedMessage: { conversation: "@900001 ask @9000012" },
      });
    }),
  );

  it.scoped("start one turn when decrypted late or repeated by LID, and none if our own or a status", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      fake.deliver(undefined, { id: "LATE" });
      fake.deliver({ conversation: "late" }, { id: "LATE" });
      fake.deliver({ conversation: "late" }, { id: "LATE", remoteJid: ALICE.lid, remoteJidAlt: ALICE.jid });
      fake.deliver({ conversation: "from the phone" }, { fromMe: true });
      fake.deliver({ conversation: "my day" }, { remoteJid: "status@broadcast", participant: ALICE.jid });
      yield* gateway.advance("5 seconds");
      expect(turns.map(({ text }) => text)).toEqual(["late"]);
    }),
  );

  it.scoped("cannot choose the host that their files are fetched from", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const mediaKey = Buffer.alloc(32, 1);
      fake.files["/v/file"] = { body: yield* Effect.promise(() => sealedImage("bytes", mediaKey)) };
      for (const directPath of ["/v/file", "@other.example/file"]) {
        fake.deliver({ imageMessage: { url: "https://other.example/file", directPath, mediaKey, fileLength: 5 } });
      }
      yield* gateway.until(() => turns.length === 2);
      expect([turns[0].media[0].size, String(yield* turns[0].media[0].content)]).toEqual([5, "bytes"]);
      yield* Effect.flip(turns[1].media[0].content);
      expect(JSON.stringify(yield* gateway.inbox)).not.toContain(mediaKey.toString("base64"));
      expect(fake.downloads).toEqual(["https://mmg.whatsapp.net/v/file"]);
    }),
  );

  it.scoped("have their files decrypted piece by piece, unless they were altered", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const [mediaKey, bytes] = [Buffer.alloc(32, 1), Buffer.alloc(100, "abc")];
      // Baileys' own encryption, so that the layout is not only our reading of it.
      const made = yield* Effect.promise(() => baileys.encryptedStream(bytes, "image"));
      const sealed = readFileSync(made.encFilePath);
      rmSync(made.encFilePath);
      const altered = (yield* Effect.promise(() => sealedImage(bytes, mediaKey))).fill(0, 3, 5);
      fake.files["/whole"] = {
        stream: Stream.make(sealed.subarray(0, 3), sealed.subarray(3, -4), sealed.subarray(-4)),
      };
      fake.files["/altered"] = { body: altered };
      fake.deliver({ imageMessage: { directPath: "/whole", mediaKey: made.mediaKey } });
      fake.deliver({ imageMessage: { directPath: "/altered", mediaKey } });
      yield* gateway.until(() => turns.length === 2);
      expect(yield* turns[0].media[0].content).toEqual(bytes);
      expect((yield* Effect.flip(turns[1].media[0].content)).message).toContain("does not match");
    }),
  );
});
