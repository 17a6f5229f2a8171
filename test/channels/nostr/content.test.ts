// Groups, names, files, quotes and deletions.
import { createCipheriv, createHash } from "node:crypto";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { npubEncode } from "nostr-tools/nip19";
import { unwrapEvent } from "nostr-tools/nip59";
import { finalizeEvent } from "nostr-tools/pure";
import channel from "../../../src/channels/nostr/index.js";
import { withBotOn } from "../../support/withBot.js";
import { ADA, BOT, EVE, inboxList, makeNetwork } from "./fake.js";

const [KEY, NONCE] = [Buffer.alloc(32, 1), Buffer.alloc(16, 2)];
const cipher = createCipheriv("aes-256-gcm", KEY, NONCE);
const SEALED = Buffer.concat([cipher.update("the bytes"), cipher.final(), cipher.getAuthTag()]);
const HASH = createHash("sha256").update(SEALED).digest("hex");

const withBot = withBotOn(channel, (now) => {
  const network = makeNetwork(now, { own: ["wss://one.test", "wss://two.test"] });
  const fetched = [];
  const http = ({ url }) => Effect.sync(() => fetched.push(url.href) && { body: SEALED });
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

  it(
    "are not held up for long by a member whose relay is down, and nobody gets a repeat",
    withBot(function* ({ gateway, fake, send }) {
      fake.relays["wss://one.test"].events.upsert(
        inboxList(EVE, ["wss://down.test"], Math.floor(gateway.time.now() / 1000)),
      );
      const { status } = yield* send({ to: `group:${npubEncode(EVE.pubkey)},${ADA.pubkey}`, text: "all" });
      expect([status, fake.visible().length]).toEqual(["sent", 1]);
      expect(gateway.logs.join()).toContain("did not reach 1 of its members");
    }),
  );
});

describe("Nostr messages", () => {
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
