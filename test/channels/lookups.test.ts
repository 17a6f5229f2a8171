// What a channel must ask its platform for, or take apart, before the agent has the whole message.
import { describe, expect, it } from "@effect/vitest";
import * as baileys from "baileys";
import * as Effect from "effect/Effect";
import discord from "../../src/channels/discord/index.js";
import feishu from "../../src/channels/feishu/index.js";
import teams from "../../src/channels/msteams/index.js";
import slack from "../../src/channels/slack/index.js";
import synology from "../../src/channels/synology-chat/index.js";
import telegram from "../../src/channels/telegram/index.js";
import whatsapp from "../../src/channels/whatsapp/index.js";
import { onClock } from "../support/onClock.js";
import { play, withBotOn } from "../support/withBot.js";
import * as Discord from "./discord/fake.js";
import { CHAT, fakeFeishu } from "./feishu/fake.js";
import { CHANNEL, fakeTeams } from "./msteams/fake.js";
import * as Slack from "./slack/fake.js";
import { makeNas } from "./synology-chat/fake.js";
import { ALICE, makeTelegramFake, TOKEN } from "./telegram/fake.js";
import { cloudPlatform } from "./whatsapp/cloudFake.js";
import { linkedPlatform } from "./whatsapp/linkedFake.js";

/** The platform, except for the requests that `answer` has an answer to. */
const answering = (platform, answer) =>
  Effect.map(platform, (fake) => {
    const http = (request) => {
      const response = answer(request);
      return response ? Effect.succeed(response) : fake.transports.http(request);
    };
    return { ...fake, transports: { ...fake.transports, http } };
  });

describe("Feishu", () => {
  const item = (message_id, text, fields?) => ({
    message_id,
    chat_id: CHAT,
    msg_type: "text",
    sender: { id: "ou_bob", sender_type: "user" },
    body: { content: JSON.stringify({ text }) },
    ...fields,
  });
  const page = (...items) => ({ json: { code: 0, data: { items } } });
  const ROOT = item("om_root", "the export fails", { thread_id: "omt_1" });
  const inTopic = { message_id: "om_asked", thread_id: "omt_1", root_id: "om_root", parent_id: "om_root" };
  const withReplies = (replies) =>
    withBotOn(
      feishu,
      answering(fakeFeishu("webhook"), ({ method, url }) => {
        if (method !== "GET") return undefined;
        if (url.pathname.endsWith("/messages/om_root")) return page(ROOT);
        return url.searchParams.get("container_id") === "omt_1" ? replies : undefined;
      }),
    );

  it(
    "a reply brings the message that it quotes",
    withReplies(page())(function* ({ fake, hear, turns }) {
      yield* hear(fake.say("why?", { parent_id: "om_root", root_id: "om_root" }));
      expect(turns).toMatchObject([
        { quote: { text: "the export fails", sender: { name: "Ada" } }, thread: undefined },
      ]);
    }),
  );

  const newestFirst = [item("om_4", "later"), item("om_asked", "why?"), item("om_2", "two"), item("om_1", "one"), ROOT];
  it.each([
    ["what was said before it, oldest first", page(...newestFirst), ["the export fails", "one", "two"]],
    [
      "the first message, without the scope for the rest",
      { status: 400, json: { code: 230027 } },
      ["the export fails"],
    ],
  ])("a message in a topic brings %s", (_, replies, expected) =>
    withReplies(replies)(function* ({ fake, hear, turns }) {
      yield* hear(fake.say("why?", inTopic));
      expect([turns[0].thread.map(({ text }) => text), turns[0].quote]).toEqual([expected, undefined]);
    })(),
  );

  const unpublished = ({ url }) => url.pathname.endsWith("/bot/v3/info") && { json: { code: 11205, msg: "no bot" } };
  it(
    "an app whose bot is not published is told what to do",
    withBotOn(feishu, answering(fakeFeishu("webhook"), unpublished))(
      function* ({ gateway, status }) {
        yield* gateway.advance("1 second");
        expect(status().reason).toContain("publish a version");
      },
      { connects: false },
    ),
  );
});

it(
  "Synology Chat: a file and an empty post reach the agent as things that cannot be read",
  withBotOn(
    synology,
    makeNas,
  )(function* ({ fake, hear, heard }) {
    yield* hear(Effect.succeed(fake.hook("see this", { file_name: "plan.pdf" })));
    yield* hear(Effect.succeed(fake.hook("")));
    expect(heard()).toEqual([expect.stringMatching(/see this.*plan\.pdf/s), expect.stringContaining("no text")]);
  }),
);

it(
  "WhatsApp, linked: an edit and a deletion amend the transcript, but only of their author's own message",
  withBotOn(whatsapp, linkedPlatform())(
    function* ({ gateway, fake, hear, turns }) {
      const { MESSAGE_EDIT, REVOKE } = baileys.proto.Message.ProtocolMessage.Type;
      const from = (number, content) =>
        hear(
          Effect.sync(() => fake.deliver(content, { remoteJid: "1203@g.us", participant: `${number}@s.whatsapp.net` })),
        );
      const change = (id, type, conversation?) => ({
        protocolMessage: { key: { id }, type, editedMessage: conversation && { conversation } },
      });
      for (const conversation of ["one", "two", "three"]) yield* from(15551, { conversation });
      yield* from(15551, change("IN1", MESSAGE_EDIT, "uno"));
      yield* from(15551, change("IN2", REVOKE));
      yield* from(15552, change("IN3", MESSAGE_EDIT, "forged"));
      yield* from(15552, change("IN3", REVOKE));
      yield* from(15551, { conversation: "four" });
      const transcript = JSON.stringify(yield* gateway.run(turns.at(-1).transcript));
      const kept = ["one", "uno", "two", "three", "forged"].filter((word) => transcript.includes(`"${word}"`));
      expect(kept).toEqual(["uno", "three"]);
    },
    { settings: { requireMention: false }, answer: () => play({ type: "final", text: "ok" }) },
  ),
);

it(
  "WhatsApp Cloud: the answers to a Flow are read, without its token",
  withBotOn(
    whatsapp,
    cloudPlatform,
  )(function* ({ fake, hear, heard }) {
    const nfm_reply = { response_json: JSON.stringify({ flow_token: "secret", size: "M", count: 2 }) };
    const message = fake.message({ type: "interactive", interactive: { type: "nfm_reply", nfm_reply } });
    yield* hear(Effect.sync(() => fake.hook({ messages: [message] })));
    expect(heard()).toEqual(["[Form answers]\n- size: M\n- count: 2"]);
  }),
);

describe("Slack", () => {
  const withBot = withBotOn(slack, Slack.makeSlack);

  it(
    "a file that came as an id alone is looked up and read",
    withBot(function* ({ gateway, fake, hear, turns }) {
      const files = [{ id: "F1", file_access: "check_file_info" }];
      yield* hear(fake.emit(fake.post({ text: "see", channel: Slack.DM, subtype: "file_share", files })));
      expect(String(yield* gateway.run(turns[0].media[0].content))).toBe("bytes");
    }),
  );

  it(
    "a socket is watched for silence",
    withBotOn(slack, (now) => {
      const [fake, opened] = [Slack.makeSlack(now, { mode: "socket" }), []];
      const webSocket = (request) => opened.push(request) && fake.transports.webSocket(request);
      return { ...fake, opened, transports: { ...fake.transports, webSocket } };
    })(function* ({ fake, connected }) {
      yield* connected;
      expect(fake.opened).toMatchObject([{ silenceTimeoutMs: 30_000 }]);
    }),
  );

  it(
    "Slack's own notices get no pairing code",
    withBot(
      function* ({ fake, hear, texts }) {
        for (const user of ["USLACK", "USLACKBOT"])
          yield* hear(fake.emit(fake.post({ text: "hi", channel: Slack.DM, user })));
        expect(texts()).toEqual([]);
      },
      { settings: { dm: "pairing" } },
    ),
  );
});

it(
  "Discord: the file of a forwarded message can be read",
  withBotOn(
    discord,
    answering(onClock(Discord.makeDiscord), ({ url }) => url.pathname === "/forwarded" && { body: "bytes" }),
  )(function* ({ gateway, fake, hear, turns }) {
    const attachments = [{ id: "5", size: 5, filename: "a.txt", url: "https://cdn.test/forwarded" }];
    const forward = { message_reference: { type: 1 }, message_snapshots: [{ message: { content: "", attachments } }] };
    yield* hear(fake.say("", { channel_id: Discord.DM, ...forward }));
    expect(String(yield* gateway.run(turns[0].media[0].content))).toBe("bytes");
  }),
);

it(
  "Telegram: a channel's direct message is answered in its sender's topic",
  withBotOn(telegram, () => {
    const api = makeTelegramFake();
    return { api, transports: api, config: { token: TOKEN } };
  })(function* ({ fake: { api }, hear }) {
    const chat = { id: -100, type: "supergroup", is_direct_messages: true };
    const message = {
      message_id: 7,
      from: ALICE,
      chat,
      text: "@waybill_bot hi",
      direct_messages_topic: { topic_id: 9 },
    };
    const entities = [{ type: "mention", offset: 0, length: 12 }];
    yield* hear(Effect.sync(() => void api.push({ message: { ...message, entities } })));
    const { params } = api.calls.find(({ method }) => method === "sendMessage");
    expect([Number(params.direct_messages_topic_id), params.message_thread_id]).toEqual([9, undefined]);
  }),
);

const inSlackThread = (fake, text, mentions) =>
  fake.emit(fake.post({ text: mentions ? `<@${Slack.BOT}> ${text}` : text, thread_ts: Slack.ROOT }));
const inTeamsThread = (fake, text, mentions) =>
  fake.activity({
    text,
    conversation: { id: `${CHANNEL};messageid=1`, conversationType: "channel" },
    entities: mentions ? [{ type: "mention", mentioned: { id: "28:app-id" }, text: "<at>Bot</at>" }] : [],
  });

it.each([
  ["Slack", withBotOn(slack, Slack.makeSlack), inSlackThread],
  ["Teams", withBotOn(teams, fakeTeams()), inTeamsThread],
])("%s: a follow-up in a thread needs no mention once the bot has answered there", (_, withBot, say) =>
  withBot(function* ({ fake, hear, heard }) {
    yield* hear(say(fake, "before", false));
    yield* hear(say(fake, "why?", true));
    yield* hear(say(fake, "and?", false));
    expect(heard()).toEqual(["why?", "and?"]);
  })(),
);
