import { once } from "node:events";
import { readFileSync } from "node:fs";
import { describe, expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { npubEncode } from "nostr-tools/nip19";
import { decrypt, encrypt, getConversationKey } from "nostr-tools/nip44";
import { unwrapEvent } from "nostr-tools/nip59";
import { vi } from "vitest";
import { WebSocketServer } from "ws";
import channel from "../../../src/channels/nostr/index.js";
import { readPublicKey, readSecretKey } from "../../../src/channels/nostr/keys.js";
import { SocketsLive } from "../../../src/layers/transport/sockets.js";
import { Sockets } from "../../../src/sdk/index.js";
import { makeTestGateway, useTestTime } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { eventually } from "../../support/gatewayProcess.js";
import { onClock } from "../../support/onClock.js";
import { specPath } from "../../support/required.js";
import { withBotOn } from "../../support/withBot.js";
import { ADA, BOT, EVE, inboxList, makeNetwork, makeRelay, wrapFor } from "./fake.js";

const withBot = withBotOn(channel, makeNetwork);
const [ONE, TWO, INBOX] = ["wss://one.test", "wss://two.test", "wss://inbox.test"];
const twoRelays = { fake: { own: [ONE, TWO] } };
const ownLists = (relay) =>
  relay.events.find({ kinds: [10050], authors: [BOT.pubkey] }).map(({ tags }) => tags.map(([, url]) => url));

conform("Nostr with NIP-17", { channel, platform: onClock(makeNetwork) });
conform("Nostr with NIP-04", { channel, platform: onClock(makeNetwork, { legacy: true }) });

describe("Nostr", () => {
  it(
    "writes only to the recipient's relays, keeps a copy, and gives the rumor's id",
    withBot(function* ({ send, fake, gateway, turns }) {
      const { parts } = yield* send({ text: "hi" });
      yield* gateway.advance("1 second");
      expect(parts[0].platformMessageId).toBe(fake.visible()[0].id);
      const wraps = fake.relays[ONE].events.all.filter(({ kind }) => kind === 1059);
      expect(wraps.map((wrap) => unwrapEvent(wrap, BOT.secret).id)).toEqual([fake.visible()[0].id]);
      expect(fake.relays[ONE].events.find({ kinds: [10050], authors: [BOT.pubkey] })[0].tags).toEqual([["relay", ONE]]);
      expect(turns).toEqual([]);
      expect((yield* send({ to: EVE.pubkey, text: "hi" })).failure.message).toContain("kind 10050");
    }),
  );

  it(
    "leaves a list that the key already has, even while its relay is away",
    withBot(
      function* ({ gateway, fake }) {
        yield* gateway.advance("1 second");
        expect(gateway.logs.join()).toContain("names none of relays");
        fake.relays[TWO].down = true;
        yield* gateway.restart;
        yield* gateway.advance("6 minutes");
        expect([ONE, TWO].map((url) => ownLists(fake.relays[url]))).toEqual([[], [[INBOX]]]);
      },
      { fake: { own: [ONE, TWO], listed: [INBOX] } },
    ),
  );

  it("keeps its own list in step with the config", () =>
    Effect.gen(function* () {
      const { config, transports, relays } = makeNetwork((yield* useTestTime()).now, twoRelays.fake);
      const bot = { ...config, channel, relays: [ONE] };
      const gateway = yield* makeTestGateway({ platform: transports, accounts: { bot } });
      yield* gateway.advance("5 seconds");
      yield* gateway.stop;
      yield* gateway.start({ accounts: { bot: { ...bot, relays: [ONE, TWO] } } });
      yield* gateway.advance("5 seconds");
      expect(ownLists(relays[ONE])).toEqual([[ONE, TWO], [ONE]]);
    }).pipe(Effect.scoped, Effect.runPromise));

  it(
    "dials no private address that a recipient lists",
    withBot(
      function* ({ send, fake }) {
        expect((yield* send({ text: "hi" })).failure.message).toContain("no public wss://");
        expect([...fake.dialled]).toEqual([ONE]);
      },
      {
        fake: {
          inbox: [
            "ws://plain.test",
            "wss://127.0.0.1",
            "wss://[::1]",
            "wss://localhost",
            "wss://a.localhost",
            "rubbish",
          ],
        },
      },
    ),
  );

  it(
    "classifies a relay's refusals",
    withBot(function* ({ send, fake }) {
      fake.relays[INBOX].refusals.push("rate-limited: slow down", "error: disk");
      expect((yield* send({ text: "one" })).status).toBe("sent");
      fake.relays[INBOX].refusals.push("blocked: pay first");
      expect((yield* send({ text: "two" })).failure).toMatchObject({ kind: "permission", certainty: "not_sent" });
    }),
  );

  it(
    "hears a message once from two relays, works on with one, and rejoins the other",
    withBot(function* ({ gateway, fake, heard, status }) {
      yield* fake.say("both");
      fake.relays[TWO].down = true;
      for (const peer of fake.relays[TWO].peers) yield* peer.close();
      yield* gateway.advance("5 seconds");
      yield* fake.publish(fake.wrap(fake.rumor("second only")), [TWO]);
      yield* fake.publish(fake.wrap(fake.rumor("first only")), [ONE]);
      yield* gateway.advance("2 minutes");
      expect(status().state).toBe("connected");
      fake.relays[TWO].down = false;
      yield* gateway.advance("1 minute");
      expect(heard()).toEqual(["both", "first only", "second only"]);
      expect(fake.visible()).toHaveLength(3);
    }, twoRelays),
  );

  it(
    "pages through backdated wraps in order, and answers none from before its first start",
    withBot(function* ({ gateway, fake, heard }) {
      yield* gateway.crash;
      fake.relays[ONE].events.cap = 2;
      const start = Math.floor(gateway.time.now() / 1000);
      yield* gateway.advance("1 hour");
      for (const n of [-5, 1, 2, 3, 4, 5]) {
        yield* fake.publish(
          wrapFor(BOT, fake.rumor(`m${n}`, { created_at: start + n }), ADA, start - 160_000 - n * 100),
        );
      }
      yield* gateway.start();
      yield* gateway.advance("10 seconds");
      expect(heard()).toEqual(["m1", "m2", "m3", "m4", "m5"]);
    }),
  );

  it(
    "trusts neither a rumor's author nor its id, and passes NIP-04 and a group that does not mention it",
    withBot(
      function* ({ gateway, fake, heard }) {
        const real = fake.rumor("real");
        yield* fake.publish(fake.wrap(fake.rumor("as Ada"), EVE));
        yield* fake.publish(fake.wrap({ ...fake.rumor("takes the id", {}, EVE), id: real.id }, EVE));
        yield* fake.publish(
          fake.wrap(
            fake.rumor("group", {
              tags: [
                ["p", BOT.pubkey],
                ["p", EVE.pubkey],
              ],
            }),
          ),
        );
        yield* fake.publish(fake.legacyMessage("legacy"));
        yield* Effect.promise(() =>
          fake.relays[ONE].engine.broadcast({ ...fake.wrap(fake.rumor("unsigned")), sig: "0".repeat(128) }),
        );
        yield* fake.publish(fake.wrap(real));
        yield* fake.publish(fake.wrap(real));
        yield* gateway.advance("5 seconds");
        expect(heard()).toEqual(["real"]);
      },
      { settings: { dm: "allowlist", allowFrom: npubEncode(ADA.pubkey) } },
    ),
  );

  it("answers over a real socket, on a relay that demands authentication", async () => {
    const relay = makeRelay("127.0.0.1");
    const server = new WebSocketServer({ host: "127.0.0.1", port: 0 }).on("connection", (socket) => {
      relay.engine.handleConnection(socket);
      socket.on("message", (data) => relay.handle(socket, data));
    });
    await once(server, "listening");
    const url = `ws://127.0.0.1:${server.address().port}`;
    const toAda = () => relay.events.find({ kinds: [1059], "#p": [ADA.pubkey] });
    await Effect.gen(function* () {
      // The engine checks a proof's date against the system's clock.
      const time = yield* useTestTime();
      vi.useFakeTimers({ toFake: ["Date"], now: time.now(), shouldAdvanceTime: true });
      const sockets = Context.get(yield* Layer.build(SocketsLive), Sockets);
      const real = {
        ...channel,
        layer: (config) => Layer.provide(channel.layer(config), Layer.succeed(Sockets, sockets)),
      };
      const { config, rumor, wrap } = makeNetwork(time.now);
      relay.events.upsert(inboxList(ADA, [url], 1));
      const gateway = yield* makeTestGateway({
        accounts: { bot: { ...config, channel: real, relays: url, nip04: true, dm: "open" } },
      });
      const waitFor = (check) => Effect.promise(() => eventually(check, 20_000));
      yield* waitFor(() => gateway.status("bot")?.state === "connected");
      yield* Effect.promise(() => relay.engine.handleEvent(wrap(rumor("over the wire"))));
      yield* waitFor(() => toAda().length > 0);
    })
      .pipe(Effect.scoped, Effect.runPromise)
      .finally(() => {
        vi.useRealTimers();
        server.close();
      });
    expect(toAda().map((event) => unwrapEvent(event, ADA.secret).content)).toEqual(["over the wire"]);
    expect(relay.violations).toEqual([]);
  });

  it("names a bad key without showing it", () => {
    const refusal = Schema.decodeUnknownEither(channel.config)({ privateKey: "nsec1mistaken", relays: ONE }).left;
    expect(refusal.message).toContain("expected a private key");
    expect(refusal.message).not.toContain("mistaken");
  });
});

const vectors = specPath("nip44.vectors.json");
describe.skipIf(!vectors)("The NIP-44 vectors", () => {
  const load = () => JSON.parse(readFileSync(vectors, "utf8")).v2;
  const bytes = (hex) => Uint8Array.from(Buffer.from(hex, "hex"));

  it("hold for the keys and the cipher that the channel uses", () => {
    const { valid } = load();
    for (const { sec1, pub2, conversation_key } of valid.get_conversation_key) {
      expect(getConversationKey(readSecretKey(sec1), readPublicKey(pub2))).toEqual(bytes(conversation_key));
    }
    for (const { conversation_key, nonce, plaintext, payload } of valid.encrypt_decrypt) {
      expect(encrypt(plaintext, bytes(conversation_key), bytes(nonce))).toBe(payload);
      expect(decrypt(payload, bytes(conversation_key))).toBe(plaintext);
    }
  });

  it("that are invalid are refused", () => {
    const { invalid } = load();
    for (const { sec1, pub2, note } of invalid.get_conversation_key)
      expect(readSecretKey(sec1) && readPublicKey(pub2), note).toBeUndefined();
    for (const { conversation_key, payload } of invalid.decrypt)
      expect(() => decrypt(payload, bytes(conversation_key))).toThrow();
  });
});
