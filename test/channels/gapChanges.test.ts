// Edits and deletions that are made while the gateway is down.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import discord from "../../src/channels/discord/index.js";
import mattermost from "../../src/channels/mattermost/index.js";
import slack from "../../src/channels/slack/index.js";
import { play, withBotOn } from "../support/withBot.js";
import * as Discord from "./discord/fake.js";
import * as Mattermost from "./mattermost/fake.js";
import * as Slack from "./slack/fake.js";

const OPTIONS = { settings: { requireMention: false }, answer: () => play({ type: "final", text: "ok" }) };

const splice = (list, item) => list.splice(list.indexOf(item), 1);

const onSlack = {
  withBot: withBotOn(slack, Slack.makeSlack),
  find: (fake, words) => fake.messages.find(({ text }) => text === words),
  edit: (_, message, text, now) => Object.assign(message, { text, edited: { ts: (now / 1000).toFixed(6) } }),
  remove: (fake, message) => splice(fake.messages, message),
  say: (fake, text, place) => Effect.suspend(() => fake.emit(fake.post({ text, ...place }))),
  refuseHistory: (fake) => {
    for (const method of ["conversations.history", "conversations.replies"])
      fake.answerOnce(method, { json: { ok: false, error: "not_in_channel" } });
  },
};
const onDiscord = {
  withBot: withBotOn(discord, Discord.makeDiscord),
  find: (fake, words) => fake.messages.find(({ content }) => content === words),
  edit: (_, message, content, now) =>
    Object.assign(message, { content, edited_timestamp: new Date(now).toISOString() }),
  remove: (fake, message) => splice(fake.messages, message),
  say: (fake, text, place) => fake.say(text, place),
  refuseHistory: (fake) => {
    fake.answerOnce("GET /channels/:/messages", { json: [] });
    fake.answerOnce("GET /channels/:/messages/:", { status: 403, json: { code: 50001, message: "Missing Access" } });
  },
};
const onMattermost = {
  withBot: withBotOn(mattermost, Mattermost.makeMattermost),
  find: (fake, words) => fake.posts.find(({ message }) => message === words),
  edit: (fake, post, text) => fake.edit(post, text),
  remove: (fake, post) => fake.remove(post),
  say: (fake, text, place) => fake.say(text, place),
  refuseHistory: (fake) => fake.refuseOnce("GET /channels/:/posts", 403, "api.context.permissions.app_error"),
};

describe.each([
  ["a Slack direct chat", onSlack, { channel: Slack.DM }],
  ["a Slack thread", onSlack, { thread_ts: Slack.ROOT }],
  ["a Discord direct chat", onDiscord, { channel_id: Discord.DM }],
  ["a Discord thread", onDiscord, { channel_id: Discord.THREAD }],
  ["a Mattermost channel", onMattermost, {}],
])("a gap in %s", (_, { withBot, find, edit, remove, say, refuseHistory }, place) => {
  /** What people have said, as the first turn after the gap reads it. */
  const afterGap = function* ({ gateway, fake, hear, turns, heard }, meanwhile) {
    for (const text of ["one", "two", "three"]) yield* hear(say(fake, text, place));
    yield* gateway.crash;
    fake.endSession?.();
    yield* gateway.time.leap("1 hour");
    meanwhile(gateway.time.now());
    yield* gateway.start();
    yield* gateway.advance("20 seconds");
    yield* hear(say(fake, "four", place));
    expect(heard()).toEqual(["one", "two", "three", "four"]);
    const entries = yield* gateway.run(turns.at(-1).transcript);
    return entries.filter(({ role }) => role === "user").map(({ text }) => text.split("\n")[0]);
  };

  it(
    "loses no edit or deletion",
    withBot(function* (world) {
      const { fake } = world;
      const said = yield* afterGap(world, (now) => {
        edit(fake, find(fake, "one"), "uno", now);
        remove(fake, find(fake, "three"));
      });
      expect(said.slice(0, 3)).toEqual(["uno", "two", "[Deleted message]"]);
    }, OPTIONS),
  );

  it(
    "deletes nothing when history cannot be read",
    withBot(function* (world) {
      expect((yield* afterGap(world, () => refuseHistory(world.fake))).slice(0, 3)).toEqual(["one", "two", "three"]);
    }, OPTIONS),
  );
});

describe("a gap in a busy account", () => {
  const times = (count, make) =>
    Effect.forEach(
      Array.from({ length: count }, (_, n) => n),
      make,
    );
  const deletions = (gateway) =>
    Effect.map(gateway.inbox, (all) => all.filter(({ key }) => key.endsWith(":deleted")).length);
  const restartAfterGap = function* ({ gateway, fake }, meanwhile) {
    yield* gateway.advance("10 seconds");
    yield* gateway.crash;
    fake.endSession?.();
    yield* gateway.time.leap("1 hour");
    yield* meanwhile;
    yield* gateway.start();
    yield* gateway.advance("1 minute");
  };

  it(
    "Slack compares more threads than it reads before the missed messages",
    onSlack.withBot(function* (world) {
      const { gateway, fake, hear } = world;
      yield* times(35, (n) =>
        hear(onSlack.say(fake, `reply ${n}`, { thread_ts: fake.post({ text: "root" }).ts }), 0.01),
      );
      yield* restartAfterGap(
        world,
        Effect.sync(() => onSlack.remove(fake, onSlack.find(fake, "reply 0"))),
      );
      expect(yield* deletions(gateway)).toBe(1);
    }),
  );

  it(
    "Discord finds a deletion behind 500 newer messages, and a message in a direct chat behind 500 others",
    onDiscord.withBot(
      function* (world) {
        const { gateway, fake, heard } = world;
        const chat = (n) => ({ channel_id: String(800000000000000000n + (BigInt(n) << 22n)) });
        yield* times(505, (n) => fake.say(`hello ${n}`, chat(n)));
        const meanwhile = Effect.suspend(() => {
          onDiscord.remove(fake, onDiscord.find(fake, "hello 1"));
          fake.messages.push({ ...onDiscord.find(fake, "hello 2"), id: fake.nextId(), content: "missed" });
          return Effect.void;
        });
        yield* restartAfterGap(world, meanwhile);
        expect([yield* deletions(gateway), heard().at(-1)]).toEqual([1, "missed"]);
      },
      { answer: () => play(), settings: { live: "off" } },
    ),
  );

  it(
    "Discord answers before it has compared every chat, and keeps an older chat's messages in order",
    onDiscord.withBot(
      function* ({ gateway, fake, heard }) {
        const chat = (n) => ({ channel_id: String(800000000000000000n + (BigInt(n + 200) << 22n)) });
        const historyReads = () => fake.callsTo("GET /channels/:/messages").length;
        yield* times(505, (n) => fake.say(`hello ${n}`, chat(n)));
        yield* gateway.advance("10 seconds");
        yield* gateway.crash;
        fake.endSession();
        yield* gateway.time.leap("1 hour");
        fake.messages.push({ ...onDiscord.find(fake, "hello 4"), id: fake.nextId(), content: "missed" });
        const readsBefore = historyReads();
        yield* gateway.start();
        yield* gateway.until(() => historyReads() > readsBefore);
        yield* fake.say("live", chat(4));
        yield* gateway.until(() => heard().join().includes("live"));
        expect(heard().join(" ")).toMatch(/missed.*live/s);
        expect(historyReads() - readsBefore).toBeLessThan(550);
      },
      { answer: () => play(), settings: { live: "off" } },
    ),
  );
});

it(
  "Slack: a mention in a long thread brings its latest replies",
  onSlack.withBot(
    function* ({ fake, hear, turns }) {
      for (let n = 0; n < 30; n++) fake.post({ text: `reply ${n}`, thread_ts: Slack.ROOT });
      yield* hear(onSlack.say(fake, `<@${Slack.BOT}> and?`, { thread_ts: Slack.ROOT }));
      expect(JSON.stringify(turns[0].thread)).toContain("reply 29");
    },
    { fake: { pageSize: 4 } },
  ),
);
