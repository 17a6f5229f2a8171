import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import * as Stream from "effect/Stream";
import channel from "../../../src/channels/tlon/index.js";
import { readStory, toStory } from "../../../src/channels/tlon/story.js";
import { literalDocument, parseMarkdown } from "../../../src/sdk/index.js";
import { faultAt } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { onClock } from "../../support/onClock.js";
import { withBotOn } from "../../support/withBot.js";
import { CLUB, isStory, makeUrbit, NEST, PEER } from "./fake.js";

const withBot = withBotOn(channel, makeUrbit);
const inChannel = { place: NEST };
const mention = (text) => [{ inline: [{ ship: "~sampel-palnet" }, ` ${text}`] }];

conform("A Tlon DM", { channel, platform: onClock(makeUrbit) });
conform("A Tlon group DM", { channel, platform: onClock(makeUrbit, { place: CLUB }) });
conform("A Tlon channel", { channel, platform: onClock(makeUrbit, inChannel) });

describe("Tlon", () => {
  it(
    "signs a durable answer and joins its thread, across a crash before the receipt",
    withBot(
      function* ({ gateway, fake, heard }) {
        const parent = fake.threadId;
        fake.hear([{ inline: ["not for the bot"] }], { parent });
        gateway.inject(faultAt({ at: "send", phase: "after" }, "crash"));
        fake.hear(mention("join us"), { parent });
        yield* gateway.advance("2 minutes");
        expect(gateway.crashes()).toBe(1);
        expect(fake.visible()).toMatchObject([{ text: "Gladly\nWritten by llama3", threadId: parent }]);
        fake.hear([{ inline: ["and more"] }], { parent });
        fake.hear([{ inline: ["outside the thread"] }]);
        yield* gateway.advance("5 seconds");
        expect(heard()).toEqual(["join us", "and more"]);
      },
      {
        fake: inChannel,
        settings: { modelSignature: true },
        answer: () => Stream.succeed({ type: "final", text: "Gladly", model: "llama3" }),
      },
    ),
  );

  it("joins the thread after a crash on either side of any commit", async () => {
    for (let step = 0; step < 6; step++) {
      await withBot(
        function* ({ gateway, fake, heard }) {
          const { id } = yield* gateway.submit({
            account: "bot",
            to: NEST,
            threadId: fake.threadId,
            text: "hi",
            sendAt: gateway.time.now() + 1000,
          });
          let seen = 0;
          gateway.inject(faultAt(({ at }) => at === "commit" && seen++ === step, "crash"));
          yield* gateway.settled(id);
          yield* gateway.advance("1 minute");
          expect(gateway.crashes()).toBe(1);
          fake.hear([{ inline: ["follow-up"] }], { parent: fake.threadId });
          yield* gateway.advance("5 seconds");
          expect(heard()).toEqual(["follow-up"]);
        },
        { fake: inChannel },
      )();
    }
  });

  it(
    "fails on a refused poke though the PUT succeeded",
    withBot(function* ({ send }) {
      const { status, failure } = yield* send({ to: "chat/~nec/other", text: "private" });
      expect(status).toBe("failed");
      expect(failure.message).toMatch(/^The ship refused a channel-action-2/);
      expect(failure.message).not.toContain("private");
      expect((yield* Effect.flip(send({ to: "~notaship", text: "x" }))).message).toContain("A Tlon address");
    }),
  );

  it(
    "logs in again when its session ends",
    withBot(function* ({ send, fake }) {
      fake.endSessions();
      expect((yield* send({ text: "hi" })).status).toBe("sent");
    }),
  );

  it(
    "parks on a wrong access code",
    withBot(
      function* ({ gateway, status }) {
        yield* gateway.until(() => status().state === "parked");
        expect(status().reason).toContain("+code");
      },
      { settings: { token: "mistaken" }, connects: false },
    ),
  );

  it(
    "takes a DM's sender from the network, not from the author that it claims",
    withBot(
      function* ({ gateway, fake, heard }) {
        fake.hear([{ inline: ["it is me"] }], { author: "~bud" });
        yield* gateway.advance("5 seconds");
        expect(heard()).toEqual([]);
      },
      { settings: { dm: "allowlist", allowFrom: "~bud" } },
    ),
  );

  it(
    "acknowledges a long run of events, and catches up on replies in order",
    withBot(function* ({ gateway, fake, heard }) {
      for (let n = 0; n < 70; n++) {
        fake.hear([{ inline: ["chatter"] }], { where: NEST });
        yield* gateway.time.settle;
      }
      yield* gateway.crash;
      for (const text of ["one", "two"]) {
        yield* gateway.advance("1 hour");
        fake.hear([{ inline: [text] }], { where: PEER, parent: fake.threadId });
      }
      yield* gateway.start();
      yield* gateway.advance("10 seconds");
      expect(heard()).toEqual(["one", "two"]);
    }),
  );
});

describe("A story", () => {
  const pieces = [
    "# ",
    "> ",
    "- ",
    "1. ",
    "**",
    "*",
    "~~",
    "`",
    "```C++\n",
    "```\n",
    "\n",
    "\n\n",
    "---",
    "|a|b|\n|-|-|\n",
    "[a](https://a.test)",
    "~zod",
    "@all",
    "x ",
  ];
  const markdown = FastCheck.array(FastCheck.constantFrom(...pieces), { maxLength: 20 }).map((list) => list.join(""));
  const holds = (arbitrary, check) => () =>
    FastCheck.assert(FastCheck.property(arbitrary, check), { seed: 9, numRuns: 300 });

  it(
    "is what the ship parses, and mentions nobody",
    holds(markdown, (text) => {
      const story = toStory(parseMarkdown(text));
      return isStory(story) && readStory(story).ships.size === 0;
    }),
  );
  it(
    "gives plain text back",
    holds(markdown, (text) => readStory(toStory(literalDocument(text))).text === text.trim()),
  );
  it(
    "of any shape can be read",
    holds(FastCheck.jsonValue(), (value) => typeof readStory(value).text === "string"),
  );
});

describe("What Tlon's messages point at", () => {
  const words = (text) => [{ inline: [text] }];
  const cite = (nest, ...ids) => ({
    block: { cite: { chan: { nest, where: `/msg/${ids.join("/").replaceAll(".", "")}` } } },
  });

  it(
    "a mention in a thread brings the thread, and a citation the post or reply of the same channel only",
    withBot(
      function* ({ gateway, fake, turns }) {
        const { threadId: parent } = fake;
        const reply = fake.hear(words("a reply"), { parent });
        yield* gateway.advance("1 second");
        for (const [content, fields] of [
          [mention("and?"), { parent }],
          [[cite(NEST, parent), ...mention("this")]],
          [[cite(NEST, parent, reply), ...mention("that")]],
          [[cite("chat/~nec/private", parent), ...mention("secret")]],
        ]) {
          fake.hear(content, fields);
          yield* gateway.advance("3 seconds");
        }
        expect(turns).toMatchObject([
          { thread: [{ text: "a topic" }], history: [{ text: expect.stringContaining("a reply") }] },
          { text: "this", quote: { text: "a topic" } },
          { text: "that", quote: { text: "a reply" } },
          { quote: undefined, omitted: [expect.stringContaining("another chat")] },
        ]);
      },
      { fake: inChannel },
    ),
  );

  it(
    "an edit amends the transcript and starts no second turn, and a file is a link",
    withBot(
      function* ({ gateway, fake, turns, heard }) {
        const blob = JSON.stringify([{ type: "file", name: "a.pdf", fileUri: "https://files.test/a.pdf" }]);
        const id = fake.hear(mention("teh plan"), { blob });
        yield* gateway.advance("3 seconds");
        fake.edit(id, mention("the plan"));
        yield* gateway.advance("3 seconds");
        const file = "[File: a.pdf, https://files.test/a.pdf]";
        expect(heard()).toEqual([`teh plan\n${file}`]);
        expect((yield* gateway.run(turns[0].transcript))[0].text).toBe(`the plan\n${file}`);
      },
      { fake: inChannel },
    ),
  );

  it.each([
    [{ allowFrom: [PEER] }, []],
    [{ allowGroups: [CLUB] }, ["re: hi"]],
  ])("a group DM is admitted by its id, and not by the author that it claims (%j)", (settings, expected) =>
    withBot(
      function* ({ gateway, fake, texts }) {
        fake.hear(mention("joined the chat"), { where: CLUB, kind: "/chat/notice" });
        fake.hear(mention("hi"), { where: CLUB });
        yield* gateway.advance("3 seconds");
        expect(texts()).toEqual(expected);
        expect(fake.pokes.some(({ json }) => json.diff.delta.team?.ok)).toBe(expected.length > 0);
      },
      { settings: { groups: "allowlist", ...settings } },
    )(),
  );
});

it.each([PEER, NEST])(
  "Tlon: a message in %s that is deleted while the gateway is down leaves the transcript",
  (place) =>
    withBot(
      function* ({ gateway, fake, hear, turns }) {
        yield* hear(fake.say("one"));
        yield* gateway.crash;
        fake.remove("one");
        yield* gateway.start();
        yield* gateway.advance("5 seconds");
        yield* hear(fake.say("two"));
        expect((yield* gateway.run(turns.at(-1).transcript))[0].text).toBe("[Deleted message]");
      },
      { fake: { place }, settings: { requireMention: false } },
    )(),
);
