// Replays events that other projects published. payloads.expected.json has the result for each, by its name.
import { readFileSync } from "node:fs";
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import discord from "../../src/channels/discord/index.js";
import matrix from "../../src/channels/matrix/index.js";
import teams from "../../src/channels/msteams/index.js";
import slack from "../../src/channels/slack/index.js";
import telegram from "../../src/channels/telegram/index.js";
import whatsapp from "../../src/channels/whatsapp/index.js";
import { specPath } from "../support/required.js";
import { play, withBotOn } from "../support/withBot.js";
import * as Discord from "./discord/fake.js";
import { makeHomeserver } from "./matrix/fake.js";
import { fakeTeams } from "./msteams/fake.js";
import * as Slack from "./slack/fake.js";
import * as Telegram from "./telegram/fake.js";
import { cloudPlatform } from "./whatsapp/cloudFake.js";

const EXPECTED = JSON.parse(readFileSync(new URL("payloads.expected.json", import.meta.url), "utf8"));
const DISCORD_BOT = "1457469483726668048";
const DISCORD_BOT_ROLE = "1457473602180878604";

const replacing = (body, from, to) => JSON.parse(JSON.stringify(body).replaceAll(from, to));

/** `post` hands one payload to the account, with the bot's id in it replaced by the fake's. `n` makes a reused id unique. */
const PLATFORMS = {
  telegram: {
    channel: telegram,
    platform: () => {
      const fake = Telegram.makeTelegramFake({ bot: { ...Telegram.BOT, username: "vercelchatsdkbot" } });
      return { transports: fake, config: { token: Telegram.TOKEN, mode: "webhook", webhookSecret: "hush" } };
    },
    post: (_, { body }) => Effect.succeed({ body, headers: { "x-telegram-bot-api-secret-token": "hush" } }),
  },
  slack: {
    channel: slack,
    platform: Slack.makeSlack,
    post: (fake, { body, bot }, n, now) => {
      const payload = replacing(body, bot, Slack.BOT);
      for (const action of payload.actions ?? []) action.action_ts += n;
      if (payload.command)
        return Effect.succeed(
          Slack.signed(
            String(new URLSearchParams({ ...payload, trigger_id: `t${n}` })),
            now,
            "application/x-www-form-urlencoded",
          ),
        );
      return fake.deliver(payload.event ? { event_id: `Ev${n}`, ...payload } : { ...payload, trigger_id: `t${n}` });
    },
  },
  discord: {
    channel: discord,
    platform: Discord.makeDiscord,
    post: (fake, { body }) => {
      const { type, data, ...interaction } = replacing(
        replacing(body, DISCORD_BOT, Discord.BOT.id),
        DISCORD_BOT_ROLE,
        Discord.BOT_ROLE,
      );
      return typeof type === "string"
        ? fake.dispatch(type.replace("GATEWAY_", ""), data)
        : fake.dispatch("INTERACTION_CREATE", { ...interaction, id: fake.nextId(), type, data, token: "press-token" });
    },
  },
  whatsapp: {
    channel: whatsapp,
    platform: cloudPlatform,
    post: (fake, { body }, n) => {
      const { metadata: _, ...value } = body.entry[0].changes[0].value;
      for (const item of [...(value.messages ?? []), ...(value.statuses ?? [])]) item.id += n;
      return Effect.succeed(fake.hook({ ...value, n }));
    },
  },
  teams: {
    channel: teams,
    platform: fakeTeams(),
    post: (fake, { body: { serviceUrl: _, ...activity } }) => fake.activity(activity),
  },
  matrix: {
    channel: matrix,
    platform: Effect.map(makeHomeserver, (server) => {
      const room = server.createRoom("@ada:hs.test", {});
      server.setMember(room, "@bot:hs.test", "@bot:hs.test", "join");
      const config = { apiUrl: "https://hs.test", token: server.login("bot").access_token, encryption: "off" };
      return {
        transports: { http: server.http },
        config,
        say: (type, content) => server.post(room, "@ada:hs.test", type, content),
      };
    }),
    post: (fake, { body }) => Effect.sync(() => void fake.say(body.type, body.content)),
  },
};

/** What the agent was given, or else why it was given nothing. */
const resultOf = (records, turn) => {
  if (turn === undefined) return records.map(({ reason }) => reason).join("; ") || "nothing new";
  const { text, sender, media, forwards = [], omitted } = turn;
  return {
    text,
    from: sender.name,
    mentioned: records[0].message.mentioned || undefined,
    files: media.map(({ kind }) => kind).join() || undefined,
    forwarded: forwards.map((forward) => forward.text).join() || undefined,
    omitted,
  };
};

describe("published payloads", () => {
  for (const [name, { channel, platform, post }] of Object.entries(PLATFORMS)) {
    const path = specPath(`../payloads/${name}.json`);
    it.skipIf(path === undefined)(
      `${name}: each has its expected result`,
      withBotOn(channel, platform)(
        function* ({ gateway, fake, turns, hear }) {
          const results = {};
          for (const [n, payload] of JSON.parse(readFileSync(path, "utf8")).entries()) {
            const [seen, answered] = [new Set((yield* gateway.inbox).map(({ id }) => id)), turns.length];
            const local = replacing(payload, /https:\/\/(?=[\w.-]+\/)/g, "https://127.0.0.1/");
            const response = yield* hear(post(fake, local, n, gateway.time.now()), 3);
            expect([payload.name, response?.status ?? 200]).toEqual([payload.name, 200]);
            results[payload.name] = resultOf(
              (yield* gateway.inbox).filter(({ id }) => !seen.has(id)),
              turns[answered],
            );
          }
          expect(results).toEqual(EXPECTED[name]);
        },
        {
          settings: { requireMention: false, pacing: "off", maxEventAge: "3650d" },
          answer: () => play({ type: "final", text: "NO_REPLY" }),
        },
      ),
    );
  }
});
