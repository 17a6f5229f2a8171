// What channels look up, catch up on and keep private, through the gateway.
import { describe, expect, it } from "@effect/vitest";
import discord from "../../src/channels/discord/index.js";
import mattermost from "../../src/channels/mattermost/index.js";
import teams from "../../src/channels/msteams/index.js";
import slack from "../../src/channels/slack/index.js";
import { play, slowly, withBotOn } from "../support/withBot.js";
import * as Discord from "./discord/fake.js";
import { ROOT as FIRST_POST, makeMattermost } from "./mattermost/fake.js";
import { fakeTeams } from "./msteams/fake.js";
import { ALL_SCOPES, BOT, DM, makeSlack, PERSON, ROOM, ROOT } from "./slack/fake.js";

describe("Slack", () => {
  const withBot = withBotOn(slack, makeSlack);

  it(
    "a mention in a thread brings the thread, and the names of people and channels",
    withBot(function* ({ fake, hear, turns }) {
      fake.post({ text: "earlier", thread_ts: ROOT });
      yield* hear(fake.emit(fake.post({ text: `<@${BOT}> tell <@${PERSON}> in <#${ROOM}>`, thread_ts: ROOT })));
      expect(turns).toMatchObject([
        {
          text: `tell @Ann Lee (${PERSON}) in #general (${ROOM})`,
          sender: { name: "Ann Lee" },
          thread: [{ text: "root" }, { text: "earlier" }],
        },
      ]);
    }),
  );

  it.each([
    ["socket", ALL_SCOPES, ["before", "in a thread", "from someone new"]],
    ["webhook", ALL_SCOPES.filter((scope) => !scope.endsWith(":read")), ["before", "in a thread"]],
  ])("what was said during an outage is answered once (%s)", (mode, scopes, expected) =>
    withBot(
      function* ({ gateway, fake, hear, heard }) {
        yield* hear(fake.emit(fake.post({ text: `<@${BOT}> before` })));
        yield* gateway.crash;
        yield* gateway.time.leap("1 hour");
        fake.post({ text: `<@${BOT}> in a thread`, thread_ts: ROOT });
        fake.post({ text: "from someone new", channel: DM });
        fake.answerOnce("conversations.history", { status: 429, headers: { "retry-after": "3" } });
        yield* gateway.start();
        yield* gateway.advance("20 seconds");
        yield* gateway.restart;
        yield* gateway.advance("10 seconds");
        expect(heard()).toEqual(expected);
      },
      { fake: { mode, scopes } },
    )(),
  );

  it(
    "a webhook that was refused while the store was down is caught up",
    withBot(function* ({ gateway, fake, hear, heard }) {
      yield* gateway.advance("2 seconds");
      gateway.setStoreDown(true);
      yield* hear(fake.emit(fake.post({ text: "lost?", channel: DM })), 20);
      gateway.setStoreDown(false);
      yield* gateway.advance("20 seconds");
      expect(heard()).toEqual(["lost?"]);
    }),
  );

  it(
    "an answer does not wait for a rate limit on edits",
    withBot(
      function* ({ fake, hear, texts }) {
        for (let n = 0; n < 9; n++) fake.answerOnce("chat.update", { status: 429, headers: { "retry-after": "30" } });
        yield* hear(fake.emit(fake.post({ text: "hi", channel: DM })), 8);
        expect(texts()).toEqual(["one two three"]);
      },
      { answer: () => slowly("one ", "two ", "three") },
    ),
  );

  it(
    "several drafts at once stay under 50 edits a minute",
    withBot(
      function* ({ gateway, fake, hear }) {
        for (const channel of ["D1", "D2", "D3"]) yield* hear(fake.emit(fake.post({ text: "hi", channel })), 0);
        yield* gateway.advance("59 seconds");
        expect(fake.callsTo("chat.update").length).toBeGreaterThan(30);
        expect(fake.callsTo("chat.update").length).toBeLessThanOrEqual(50);
      },
      { answer: () => slowly(...Array(55).fill("word ")) },
    ),
  );
});

describe("Discord", () => {
  const { BOT_ROLE, ROLE, THREAD } = Discord;
  it(
    "the bot's own role addresses it, a thread brings its first message, and an edit and a deletion amend the transcript",
    withBotOn(
      discord,
      Discord.makeDiscord,
    )(function* ({ gateway, fake, hear, turns }) {
      const say = (content, fields?) => hear(fake.say(content, { channel_id: THREAD, ...fields }));
      yield* say("the export fails", { id: THREAD, channel_id: Discord.ROOM });
      yield* say(`<@&${ROLE}> lunch`, { mention_roles: [ROLE] });
      const lunch = fake.messages.at(-1);
      yield* say(`<@&${BOT_ROLE}> why?`, { mention_roles: [BOT_ROLE] });
      expect(turns).toMatchObject([{ text: "why?" }]);
      expect(turns[0].thread[0].text).toBe("the export fails");

      const asked = fake.messages.find(({ content }) => content.endsWith("why?"));
      const edited = { ...asked, guild_id: Discord.GUILD, content: `<@&${BOT_ROLE}> how?`, edited_timestamp: "now" };
      yield* hear(fake.dispatch("MESSAGE_UPDATE", edited));
      yield* hear(fake.dispatch("MESSAGE_DELETE", { id: lunch.id }));
      yield* say("and then?");
      const transcript = JSON.stringify(yield* gateway.run(turns[1].transcript));
      expect([transcript.includes("how?"), transcript.includes('"why?"'), transcript.includes("lunch")]).toEqual([
        true,
        false,
        false,
      ]);
    }),
  );
});

it(
  "Teams: a targeted message is answered to its sender alone, in a session of its own",
  withBotOn(teams, fakeTeams())(
    function* ({ fake, hear, turns }) {
      yield* hear(fake.activity({ text: "secret", recipient: { id: "28:app-id", isTargeted: true } }));
      const privately = [...fake.requests];
      yield* hear(fake.say("public"));
      expect(privately).toMatchObject([{ body: { text: "ok", recipient: { id: "29:ada", isTargeted: true } } }]);
      expect(fake.requests.at(-1).body.recipient).toBeUndefined();
      expect(turns[0].sessionKey).not.toBe(turns[1].sessionKey);
    },
    { settings: { requireMention: false }, answer: () => play({ type: "final", text: "ok" }) },
  ),
);

it(
  "Mattermost: an account in no channel connects",
  withBotOn(
    mattermost,
    makeMattermost,
  )(function* ({ gateway, fake, status }) {
    const body = '[{"id":"app.channel.get_channels.not_found.app_error","status_code":404}';
    for (let n = 0; n < 9; n++) fake.answerOnce("GET /users/me/channels", { body });
    yield* gateway.restart;
    yield* gateway.advance("2 seconds");
    expect(status().state).toBe("connected");
  }),
);

it(
  "Mattermost: an edit that adds the mention starts a turn, with the thread and the sender's name",
  withBotOn(
    mattermost,
    makeMattermost,
  )(function* ({ fake, hear, turns }) {
    yield* hear(fake.say("why?", { root_id: FIRST_POST }));
    const post = JSON.stringify({ ...fake.posts.at(-1), message: "@waybill why?", edit_at: 1 });
    yield* hear(fake.socket.peer.send(JSON.stringify({ event: "post_edited", data: { post } })));
    expect(turns).toMatchObject([{ text: "why?", sender: { name: "ann" }, thread: [{ messageId: FIRST_POST }] }]);
  }),
);

it(
  "Teams: a quote's preview gives way to the whole message with its file",
  withBotOn(teams, fakeTeams())(
    function* ({ fake, hear, turns }) {
      const attachments = [
        { contentType: "image/png", contentUrl: "https://teams.test/v3/attachments/1/views/original" },
      ];
      yield* hear(fake.activity({ id: "77", text: "the whole text", attachments }));
      for (const messageId of ["77", "unknown"])
        yield* hear(
          fake.activity({
            text: "this",
            entities: [{ quotedReply: { messageId, senderId: "29:ada", preview: "the wh…" } }],
          }),
        );
      expect(turns.slice(1)).toMatchObject([
        { quote: { text: "the whole text" }, media: [{ source: "quote" }] },
        { quote: { text: "the wh…" } },
      ]);
    },
    { settings: { requireMention: false } },
  ),
);
