// Groups, names, files, quotes and deletions.
import { createCipheriv, createHash } from "node:crypto";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { npubEncode } from "nostr-tools/nip19";
import { unwrapEvent } from "nostr-tools/nip59";
import { finalizeEvent } from "nostr-tools/pure";
import channel from "../../../src/channels/nostr/index.js";
import { withBotOn } from "../../support/withBot.js";
import { ADA, BOT, EVE, inboxList, makeNetwork, makeRelay } from "./fake.js";

const [KEY, NONCE] = [Buffer.alloc(32, 1), Buffer.alloc(16, 2)];
const cipher = createCipheriv("aes-256-gcm", KEY, NONCE);
const SEALED = Buffer.concat([cipher.update("the bytes"), cipher.final(), cipher.getAuthTag()]);
const HASH = createHash("sha256").update(SEALED).digest("hex");

const withBot = withBotOn(channel, (now) => {
  const network = makeNetwork(now, { own: ["wss://one.test", "wss://two.test"] });
  const fetched = [];
  const http = ({ url }) =>
    Effect.sync(
      () =>
        fetched.push(url.href) && {
          stream: Stream.make(SEALED.subarray(0, 3), SEALED.subarray(3, -4), SEALED.subarray(-4)),
        },
    );
  const send = (content, tags = [], kind = 14) => {
    const rumor = network.rumor(content, { kind, tags: [["p", BOT.pubkey], ...tags] });
    return network.publish(network.wrap(rumor));
  };
  return { ...network, transports: { ...network.transports, http }, fetched, send };
});

describe("Nostr groups", () => {
  const withEve = [["p", EVE.pubkey]];
  const mention = `nostr:${npubEncode(BOT.pubkey)}`;
  const readByEve = (relay) =>
    relay.events.find({ kinds: [1059], "#p": [EVE.pubkey] }).map((wrap) => unwrapEvent(wrap, EVE.secret));

  it(
    "are answered on a mention or a reply, with one message for all members",
    withBot(function* ({ gateway, fake, hear, turns, heard }) {
      const two = fake.relays["wss://two.test"];
      two.events.upsert(inboxList(EVE, ["wss://two.test"], Math.floor(gateway.time.now() / 1000)));
      yield* hear(fake.send("chatter", withEve));
      yield* hear(fake.send(`${mention} hi`, withEve));
      const [answer] = readByEve(two);
      expect(fake.visible()).toMatchObject([{ id: answer.id, text: "re: hi" }]);
      expect(answer.tags.filter(([name]) => name === "p").map(([, key]) => key)).toEqual(
        [ADA.pubkey, EVE.pubkey].sort(),
      );
      yield* hear(fake.send("and?", [...withEve, ["e", answer.id]]));
      yield* hear(fake.send("alone"));
      expect(heard()).toEqual(["hi", "and?", "alone"]);
      expect(new Set(turns.map(({ sessionKey }) => sessionKey)).size).toBe(2);
    }),
  );

  const toBoth = { to: `group:${npubEncode(EVE.pubkey)},${ADA.pubkey}`, text: "all" };

  it(
    "are not held up by a member whose relay is down, who gets the message later, also after a restart",
    withBot(function* ({ gateway, fake, send }) {
      const far = Object.assign(makeRelay(), { down: true });
      fake.relays["wss://far.test"] = far;
      fake.relays["wss://one.test"].events.upsert(
        inboxList(EVE, ["wss://far.test"], Math.floor(gateway.time.now() / 1000)),
      );
      expect([(yield* send(toBoth)).status, fake.visible().length]).toEqual(["sent", 1]);
      yield* gateway.restart;
      yield* gateway.advance("3 minutes");
      far.down = false;
      yield* gateway.advance("3 minutes");
      expect([readByEve(far).map(({ content }) => content), fake.visible().length]).toEqual([["all"], 1]);
    }),
  );

  it(
    "name a member with no relay list in the receipt",
    withBot(function* ({ send }) {
      expect((yield* send(toBoth)).parts[0].raw).toEqual({ undelivered: [EVE.pubkey] });
    }),
  );

  it(
    "are admitted by their members' npubs, in any order",
    withBot(
      function* ({ fake, hear, heard }) {
        yield* hear(fake.send(`${mention} hi`, withEve));
        expect(heard()).toEqual(["hi"]);
      },
      { settings: { groups: "allowlist", allowGroups: [toBoth.to] } },
    ),
  );
});

describe("Nostr messages", () => {
  it(
    "are found behind a backlog that is too large to hold at once",
    withBot(function* ({ gateway, fake, heard }) {
      yield* gateway.stop;
      yield* fake.send("buried");
      const now = Math.floor(gateway.time.now() / 1000);
      const junk = { ...fake.wrap(fake.rumor("junk")), id: "0".repeat(64), content: "x".repeat(2 ** 21) };
      for (let n = 0; n < 18; n++)
        fake.relays["wss://one.test"].events.upsert({ ...junk, id: String(n).padStart(64, "0"), created_at: now - n });
      fake.relays["wss://two.test"].down = true;
      fake.relays["wss://one.test"].events.cap = 5;
      yield* gateway.start();
      yield* gateway.until(() => heard().length > 0);
      expect(heard()).toEqual(["buried"]);
    }),
  );

  it(
    "bring the sender's name, a subject and a quote, and a deletion amends the transcript",
    withBot(function* ({ gateway, fake, hear, turns }) {
      const profile = { kind: 0, created_at: 1, tags: [], content: '{"name":"ada","display_name":"Ada L"}' };
      fake.relays["wss://two.test"].events.upsert(finalizeEvent(profile, ADA.secret));
      yield* hear(fake.send("first", [["subject", "Plans"]]));
      const quoted = [["e", turns[0].messageId]];
      yield* hear(fake.send("second", quoted));
      expect(turns).toMatchObject([
        { text: "Plans\nfirst" },
        { sender: { name: "Ada L" }, quote: { text: "Plans\nfirst" } },
      ]);
      yield* hear(fake.send("", quoted, 5));
      expect((yield* gateway.run(turns[0].transcript))[0].text).toBe("[Deleted message]");
    }),
  );

  it(
    "bring a file only from a listed server, by its hash, and its key is not stored in the clear",
    withBot(
      function* ({ gateway, fake, hear, turns }) {
        const tags = Object.entries({
          "file-type": "text/plain",
          "encryption-algorithm": "aes-gcm",
          "decryption-key": KEY.toString("hex"),
          "decryption-nonce": NONCE.toString("hex"),
          x: HASH,
        });
        for (const url of ["https://files.test/any/path", "https://other.test/a"])
          yield* hear(fake.send(url, tags, 15));
        expect(
          fake
            .visible()
            .map(({ text }) => text)
            .sort(),
        ).toEqual([expect.stringContaining("an encrypted file (text/plain)"), "the bytes"]);
        expect([turns.length, fake.fetched]).toEqual([2, [`https://files.test/${HASH}`]]);
        expect(JSON.stringify(yield* gateway.inbox)).not.toContain(KEY.toString("hex"));
      },
      {
        settings: { fileServers: ["https://files.test"] },
        answer: ({ text, media: [file] }) =>
          Effect.map(file?.content ?? Effect.succeed(text), (read) => ({
            type: "final",
            text: Buffer.from(read).toString(),
          })),
      },
    ),
  );
});
