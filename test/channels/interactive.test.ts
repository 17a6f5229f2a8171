// What is particular to one platform's cards, commands, mentions, threads and files. The conformance suite has the rest.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import discord from "../../src/channels/discord/index.js";
import line from "../../src/channels/line/index.js";
import mattermost from "../../src/channels/mattermost/index.js";
import teams from "../../src/channels/msteams/index.js";
import qq from "../../src/channels/qqbot/index.js";
import signal from "../../src/channels/signal/index.js";
import slack from "../../src/channels/slack/index.js";
import telegram from "../../src/channels/telegram/index.js";
import whatsapp from "../../src/channels/whatsapp/index.js";
import zalo from "../../src/channels/zalo-personal/index.js";
import { useInlineCrypto } from "../support/issuer.js";
import { play, withBotOn } from "../support/withBot.js";
import * as Discord from "./discord/fake.js";
import * as Line from "./line/fake.js";
import { makeMattermost } from "./mattermost/fake.js";
import { adaptiveCardFaults } from "./msteams/adaptiveCards.js";
import * as Teams from "./msteams/fake.js";
import { fakeQq } from "./qqbot/fake.js";
import * as Signal from "./signal/fake.js";
import * as Slack from "./slack/fake.js";
import { makeTelegramFake, TOKEN } from "./telegram/fake.js";
import { cloudPlatform } from "./whatsapp/cloudFake.js";
import * as Linked from "./whatsapp/linkedFake.js";
import { makeZaloWeb } from "./zalo-personal/fake.js";

useInlineCrypto();
const TABLE = "Before\n\n| Item | Cost |\n| --- | --- |\n| **Tea** | |\n\nAfter";
const PRIVATE_PAY = { commands: { pay: { description: "Show my pay", private: true } } };

describe("Slack", () => {
  const withBot = withBotOn(slack, Slack.makeSlack);

  it(
    "shows a Markdown table as a table, and says a card past its limits in words",
    withBot(function* ({ fake, send }) {
      yield* send({ text: TABLE });
      expect(fake.visible()[0].blocks.map(({ type }) => type)).toEqual(["rich_text", "table", "rich_text"]);
      const fields = Array.from({ length: 10 }, (_, index) => ({
        label: `f${index}`,
        value: `${"long ".repeat(400)}end${index}`,
      }));
      yield* send({ card: { fields, buttons: [{ label: "Go", value: "go" }] } });
      const parts = fake.visible().slice(1);
      expect(parts.flatMap(({ text }) => text.match(/end\d/g) ?? [])).toHaveLength(10);
      expect(parts.at(-1).hasButtons).toBe(true);
    }),
  );

  it(
    "answers a command from a conversation that the bot is not in at its response URL, and keeps that secret",
    withBot(function* ({ fake, gateway, hear }) {
      fake.answerOnce("chat.postMessage", { json: { ok: false, error: "channel_not_found" } });
      yield* hear(fake.command("status", "7", "D0OTHER"));
      expect(fake.callsTo("response_url")).toMatchObject([{ text: "re: /status 7", response_type: "ephemeral" }]);
      expect(JSON.stringify([yield* gateway.inbox, yield* gateway.intents])).not.toContain("hooks.slack.com");
    }),
  );

  it(
    "marks the invalid field of a modal",
    withBot(function* ({ fake, hear, send }) {
      const sent = yield* send({
        form: {
          title: "A title of over twenty-four characters",
          fields: [{ id: "n", label: "N", type: "number", max: 3 }],
        },
      });
      yield* hear(fake.press({ token: sent.batch.units[0].payload.buttons[0].token, message: fake.visible()[0] }));
      expect((yield* hear(fake.submit({ N: "4" }))).body).toEqual({
        response_action: "errors",
        errors: { n: "Enter 3 or less." },
      });
    }),
  );

  it(
    "gives an assistant thread its prompts, a status and a title",
    withBot(
      function* ({ fake, hear }) {
        const { ts: thread_ts } = fake.post({ channel: Slack.DM, user: Slack.BOT, text: "New chat" });
        yield* hear(
          fake.emit({ type: "assistant_thread_started", assistant_thread: { channel_id: Slack.DM, thread_ts } }),
        );
        for (const text of ["Where is\norder 7?", "Thanks"])
          yield* hear(fake.emit(fake.post({ channel: Slack.DM, thread_ts, text })));
        const [{ prompts }] = fake.callsTo("assistant.threads.setSuggestedPrompts");
        expect(JSON.parse(prompts)).toEqual([{ title: "Track an order", message: "Track an order" }]);
        expect(fake.callsTo("assistant.threads.setTitle")).toMatchObject([{ thread_ts, title: "Where is order 7?" }]);
        expect(fake.callsTo("assistant.threads.setStatus")[0].status).toBe("is looking…");
      },
      {
        settings: { assistant: { prompts: ["Track an order"], status: "is looking…" } },
        answer: () => play(3, "Here"),
      },
    ),
  );
});

describe("Discord", () => {
  const withBot = withBotOn(discord, Discord.makeDiscord);

  it(
    "creates a thread under a mention, and under a message that a send names",
    withBot(
      function* ({ fake, hear, send }) {
        yield* hear(fake.say(`<@${Discord.BOT.id}> my order`, { mentions: [Discord.BOT] }));
        expect(fake.visible()).toMatchObject([{ channel_id: fake.messages[0].id, replyToId: undefined }]);
        const { parts } = yield* send({ text: "Deploy" });
        yield* send({ threadId: parts[0].platformMessageId, text: "**Step** one" });
        expect(fake.callsTo("POST /channels/:/messages/:/threads").map(({ body }) => body.name)).toEqual([
          "my order",
          "Step one",
        ]);
        expect((yield* send({ threadId: "123", text: "lost" })).failure.missing).toBe("thread");
      },
      { settings: { replyInThread: true } },
    ),
  );

  it(
    "hears reactions",
    withBot(function* ({ fake, gateway, hear }) {
      const about = { user_id: Discord.PERSON.id, channel_id: Discord.ROOM, guild_id: Discord.GUILD, message_id: "5" };
      yield* hear(fake.dispatch("MESSAGE_REACTION_ADD", { ...about, emoji: { id: null, name: "👍" } }));
      expect(yield* gateway.inbox).toMatchObject([{ messageId: "5", reason: expect.stringContaining("reaction") }]);
    }),
  );

  it(
    "hides the answer to a private command, or sends it directly once the interaction has expired",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.command("pay", "now"));
        expect([fake.followUps, fake.visible()]).toEqual([[{ text: "Much", privateTo: Discord.PERSON.id }], []]);
        yield* hear(fake.command("pay", "later"), 16 * 60);
        expect(fake.visible()).toMatchObject([{ channel_id: Discord.DM, text: "Much" }]);
      },
      {
        settings: { ...PRIVATE_PAY, turnTimeout: "1h" },
        answer: ({ command }) => play(command.text === "now" ? 1 : 15 * 60, "Much"),
      },
    ),
  );

  it(
    "asks a form of more than five fields one by one",
    withBot(function* ({ fake, hear, send }) {
      const sent = yield* send({ form: { title: "Long", fields: [..."abcdef"].map((id) => ({ id, label: id })) } });
      yield* hear(fake.press({ token: sent.batch.units[0].payload.buttons[0].token, message: fake.visible()[0] }));
      expect(fake.visible()[1].text).toMatch(/^Long \(1\/6\): a/);
    }),
  );
});

describe("Teams", () => {
  const withBot = withBotOn(teams, Teams.fakeTeams(Teams.DIRECT));
  const attachments = [{ name: "report.pdf", mimeType: "application/pdf", content: Buffer.from("four") }];

  it("cards are held to Microsoft's parser", () => {
    const card = (element) => adaptiveCardFaults({ type: "AdaptiveCard", version: "1.5", body: [element] });
    expect(card({ type: "TextBlock", text: "x" })).toEqual([]);
    for (const wrong of [
      { type: "TextBlok" },
      { type: "TextBlock", text: "x", wrapped: true },
      { type: "TextBlock", text: "x", size: "Huge" },
    ])
      expect(card(wrong)).not.toEqual([]);
  });

  it(
    "opens a direct chat once, and shows a table",
    withBot(function* ({ fake, send }) {
      const id = "6f1c0e0a-0000-4000-8000-000000000000";
      for (const text of ["Hello", TABLE]) expect((yield* send({ to: `user:${id}`, text })).status).toBe("sent");
      expect(fake.requests.filter(({ url }) => url.endsWith("/conversations"))).toMatchObject([
        { body: { members: [{ id }], tenantId: "tenant" } },
      ]);
      expect(fake.visible()[1].native[0].content.body.map(({ type }) => type)).toEqual([
        "RichTextBlock",
        "Table",
        "RichTextBlock",
      ]);
    }),
  );

  it(
    "uploads a file that is accepted after a restart, once, and only to SharePoint",
    withBot(function* ({ fake, gateway, hear, send }) {
      yield* send({ attachments });
      const [{ id: replyToId, native }] = fake.visible();
      yield* gateway.restart;
      const accept = (uploadUrl) => {
        const uploadInfo = {
          uploadUrl,
          name: "report.pdf",
          contentUrl: "https://acme.sharepoint.com/r",
          uniqueId: "1",
          fileType: "pdf",
        };
        const value = { action: "accept", context: native[0].content.acceptContext, uploadInfo };
        return hear(fake.activity({ type: "invoke", name: "fileConsent/invoke", replyToId, value }));
      };
      for (const url of [
        "https://elsewhere.test/up",
        "https://acme.sharepoint.com/up",
        "https://acme.sharepoint.com/up",
      ])
        yield* accept(url);
      expect(fake.requests.filter(({ url }) => url.endsWith("/up"))).toMatchObject([
        { url: "https://acme.sharepoint.com/up", authorization: undefined },
      ]);
      expect(fake.visible().map((seen) => seen.native[0].contentType)).toEqual([
        "application/vnd.microsoft.teams.card.file.info",
      ]);
    }),
  );

  it(
    "links a file in a channel from the account's library",
    withBot(
      function* ({ send, texts }) {
        yield* send({ to: Teams.CHANNEL, attachments });
        expect(texts()).toEqual(["[report.pdf](https://acme.sharepoint.com/f)"]);
      },
      { settings: { driveId: "b!drive" } },
    ),
  );
});

describe("Telegram", () => {
  const platform = Effect.sync(() => {
    const fake = makeTelegramFake();
    return { ...fake, transports: fake, config: { token: TOKEN }, to: "-100", violations: () => fake.violations };
  });
  const withBot = withBotOn(telegram, platform);

  it(
    "sends a table as a rich message, or as text where that is refused, and lets no @username notify",
    withBot(function* ({ fake, send }) {
      yield* send({ text: TABLE });
      fake.fail({ method: "sendRichMessage", answer: { status: 404, description: "Not Found" } });
      yield* send({ text: TABLE });
      yield* send({ text: "@alice and `@alice`, or a@alice.example" });
      const [rich, plain, named] = fake.visible("-100");
      expect(rich.html).toContain("<table><tr><th>Item</th>");
      expect(plain.text).toContain("Item | Cost");
      expect(named.text).toBe("@\u200balice and @alice, or a@alice.example");
    }),
  );

  it(
    "leaves a menu alone unless the account has commands, and empties its own once they are gone",
    withBot(function* ({ account, fake, gateway }) {
      const menuWith = (commands) =>
        Effect.gen(function* () {
          yield* gateway.stop;
          yield* gateway.start({ accounts: { bot: { ...account, commands } } });
          yield* gateway.advance("5 seconds");
          return fake.calls
            .splice(0)
            .filter(({ method }) => method.endsWith("MyCommands"))
            .map(({ method, params }) => params.commands?.[0].command ?? method);
        });
      expect(yield* Effect.forEach([undefined, { "order-status": "Show" }, undefined, undefined], menuWith)).toEqual([
        [],
        ["order_status"],
        ["deleteMyCommands"],
        [],
      ]);
    }),
  );
});

it(
  "WhatsApp takes a template with named variables, a header and a button, and the account's own with several",
  withBotOn(whatsapp, cloudPlatform)(
    function* ({ fake, send }) {
      const header = { image: "https://files.example/a.png" };
      const buttons = [{ index: 1, type: "url", value: "7" }];
      yield* send({
        text: "Shipped",
        template: { name: "shipped", language: "en", variables: { order: 7, city: "New\nYork" }, header, buttons },
      });
      yield* send({ text: "It costs $&" });
      expect(fake.posts.map(({ template }) => template.components)).toEqual([
        [
          { type: "header", parameters: [{ type: "image", image: { link: header.image } }] },
          {
            type: "body",
            parameters: [
              { type: "text", parameter_name: "order", text: "7" },
              { type: "text", parameter_name: "city", text: "New York" },
            ],
          },
          { type: "button", sub_type: "url", index: "1", parameters: [{ type: "text", text: "7" }] },
        ],
        [
          {
            type: "body",
            parameters: [
              { type: "text", text: "Acme" },
              { type: "text", text: "It costs $&" },
            ],
          },
        ],
      ]);
    },
    { settings: { template: { name: "news", language: "en", variables: ["Acme", "{text}"] } } },
  ),
);

it(
  "Mattermost refuses a press or a command without its secret",
  withBotOn(
    mattermost,
    makeMattermost,
  )(function* ({ fake, gateway, hear, send }) {
    const sent = yield* send({ text: "Go?", buttons: [{ label: "Go", value: "go" }] });
    const { body } = yield* fake.press({
      token: sent.batch.units[0].payload.buttons[0].token,
      message: fake.visible()[0],
    });
    const forged = Effect.succeed({ body: { ...body, context: { ...body.context, secret: "guess" } } });
    expect([(yield* hear(forged)).status, (yield* hear(fake.command("status", "", "guess"))).status]).toEqual([
      401, 401,
    ]);
    expect((yield* gateway.inbox).filter(({ reason }) => reason !== "self_echo")).toEqual([]);
  }),
);

describe("a mention in a group notifies", () => {
  const mentioning = (channel, platform, to, id, check) =>
    withBotOn(
      channel,
      platform,
    )(function* ({ fake, send }) {
      const sent = yield* send({ to, text: `{Hi} <@${id}>`, mentions: [{ id, name: "Ann" }] });
      expect([sent.status, sent.plainFallback]).toEqual(["sent", undefined]);
      check(fake, fake.visible().at(-1));
    });

  it(
    "on LINE",
    mentioning(line, Line.fakeLine, Line.GROUP, Line.USER, (_, seen) =>
      expect(seen).toMatchObject({ text: "{{Hi}} {m1}", mentions: [Line.USER] }),
    ),
  );
  it(
    "on Signal",
    mentioning(signal, Signal.signalPlatform(), `group:${Signal.GROUP}`, Signal.ALICE.uuid, (_, seen) =>
      expect(seen.params.mention).toEqual([`5:4:${Signal.ALICE.uuid}`]),
    ),
  );
  it(
    "on QQ",
    mentioning(qq, fakeQq("webhook"), "group:G1", "ADA", (_, seen) =>
      expect(seen.text).toBe('{Hi} <qqbot-at-user id="ADA" />'),
    ),
  );
  it(
    "on Zalo Personal",
    mentioning(zalo, makeZaloWeb, "group:77", "55", (_, seen) =>
      expect(JSON.parse(seen.params.mentionInfo)).toMatchObject([{ uid: "55", pos: 5, len: 4 }]),
    ),
  );
  it(
    "on WhatsApp as a linked device",
    mentioning(whatsapp, Linked.linkedPlatform(), Linked.GROUP, Linked.ALICE.number, (fake) =>
      expect(fake.sent.at(-1).message.extendedTextMessage).toMatchObject({
        text: `{Hi} @${Linked.ALICE.number}`,
        contextInfo: { mentionedJid: [Linked.ALICE.jid] },
      }),
    ),
  );
});
