// Each channel's requests, compared with those that the platform's own client makes for the same action. The clients
// talk to a recorder on loopback.
import { describe, expect, it } from "@effect/vitest";
import { chat } from "@googleapis/chat";
import { messagingApi } from "@line/bot-sdk";
import { Client4 } from "@mattermost/client";
import { ConversationActivityClient } from "@microsoft/teams.api";
import * as tlonApi from "@tloncorp/api";
import { ApiClient } from "@twurple/api";
import * as Effect from "effect/Effect";
import { onTestFinished, vi } from "vitest";
import googleChat from "../../src/channels/googlechat/index.js";
import line from "../../src/channels/line/index.js";
import mattermost from "../../src/channels/mattermost/index.js";
import teams from "../../src/channels/msteams/index.js";
import tlon from "../../src/channels/tlon/index.js";
import twitch from "../../src/channels/twitch/index.js";
import { fakeChat } from "../channels/googlechat/fake.js";
import { fakeLine, GROUP, USER } from "../channels/line/fake.js";
import { BOT, makeMattermost, PERSON, ROOM, ROOT } from "../channels/mattermost/fake.js";
import { fakeTeams } from "../channels/msteams/fake.js";
import { CLUB, makeUrbit, NEST, PEER } from "../channels/tlon/fake.js";
import { makeTwitch } from "../channels/twitch/fake.js";
import { onClock } from "../support/onClock.js";
import { serveFake } from "../support/serveFake.js";
import { withBotOn } from "../support/withBot.js";

/** Some clients put in the query what may also go in the body, so the two are compared as one. */
const summaryOf = ({ method, url, body }, basePath = "") => ({
  route: `${method} ${decodeURIComponent(url.pathname).replace(basePath, "")}`,
  fields: { ...Object.fromEntries(url.searchParams), ...JSON.parse(JSON.stringify(body ?? {})) },
});

/** A bot whose fake keeps every request in `requested`. */
const withRecordedBot = (channel, platform, basePath?) =>
  withBotOn(
    channel,
    Effect.map(platform, (fake) => {
      const requested = [];
      const http = (request) => requested.push(summaryOf(request, basePath)) && fake.transports.http(request);
      return { ...fake, requested, transports: { ...fake.transports, http } };
    }),
  );

/** The requests that `calls` make, given the recorder's address. The answers mean nothing, so a client may reject them. */
const requestsOf = (calls, basePath?) =>
  Effect.gen(function* () {
    const requested = [];
    const { url, port } = yield* serveFake((request) =>
      Effect.sync(() => requested.push(summaryOf(request, basePath)) && { json: {} }),
    );
    const made = calls(url, port);
    for (const call of made) yield* Effect.promise(() => call().catch(() => {}));
    expect(requested).toHaveLength(made.length);
    return requested;
  }).pipe(Effect.scoped);

/** Ours may have more fields. `defaults` are those that their client spells out and the server assumes. */
const expectAmong = (ours, theirs, defaults = []) => {
  for (const { route, fields } of theirs) {
    const wanted = Object.fromEntries(Object.entries(fields).filter(([name]) => !defaults.includes(name)));
    const alike = ours.filter((request) => request.route === route).map((request) => request.fields);
    expect(alike, route).toContainEqual(expect.objectContaining(wanted));
  }
};

const idOf = (sent) => sent.parts[0].platformMessageId;
const lastTo = (requested, pattern) => requested.findLast(({ route }) => pattern.test(route)).fields;

describe("requests agree with", () => {
  it(
    "@mattermost/client",
    withRecordedBot(
      mattermost,
      onClock(makeMattermost),
      "/chat",
    )(function* ({ gateway, fake, send, hear }) {
      yield* hear(fake.say("@waybill why?", { root_id: ROOT }));
      const asked = fake.posts.find(({ message }) => message === "@waybill why?");
      const sent = yield* send({ text: "hi", threadId: ROOT, updateKey: "k" });
      yield* send({ text: "changed", threadId: ROOT, updateKey: "k" });
      yield* send({ reaction: { messageId: ROOT, emoji: "👍" } });
      yield* send({ to: `user:${PERSON}`, text: "direct" });
      yield* gateway.restart;
      yield* gateway.advance("5 seconds");
      const { since } = fake.requested.find(({ fields }) => fields.since).fields;
      const theirs = yield* requestsOf((url) => {
        const client = new Client4();
        client.setUrl(url);
        const page = { direction: "up", perPage: 20, fromPost: asked.id, fromCreateAt: asked.create_at };
        return [
          () => client.getMe(),
          () => client.getAllTeamsChannels(),
          () => client.getUser(PERSON),
          () => client.getPaginatedPostThread(ROOT, page),
          () => client.getPosts(ROOM, 0, 200),
          () => client.getPostsSince(ROOM, since),
          () => client.createPost({ channel_id: ROOM, root_id: ROOT, message: "hi" }),
          () => client.patchPost({ id: idOf(sent), message: "changed" }),
          () => client.addReaction(BOT, ROOT, "+1"),
          () => client.createDirectChannel([BOT, PERSON]),
        ];
      });
      const defaults = [
        "id",
        "skipFetchThreads",
        "collapsedThreads",
        "collapsedThreadsExtended",
        "include_deleted",
        "last_delete_at",
      ];
      expectAmong(fake.requested, theirs, defaults);
    }),
  );

  it(
    "@twurple/api",
    withRecordedBot(
      twitch,
      onClock(makeTwitch, { moreScopes: ["user:manage:whispers"] }),
      "/helix",
    )(function* ({ fake, send }) {
      yield* send({ text: "hi", replyToId: "m1" });
      yield* send({ to: "whisper:300", text: "psst" });
      const { transport } = lastTo(fake.requested, /subscriptions/);
      onTestFinished(() => void vi.unstubAllEnvs());
      const theirs = yield* requestsOf((_, port) => {
        vi.stubEnv("TWURPLE_MOCK_API_PORT", String(port));
        const scope = ["user:read:chat", "user:write:chat", "user:read:whispers", "user:manage:whispers"];
        const token = async () => ({ accessToken: "a", userId: "200", scope, expiresIn: null, obtainmentTimestamp: 0 });
        const authProvider = {
          clientId: "app",
          getAccessTokenForUser: token,
          getAnyAccessToken: token,
          getCurrentScopesForUser: () => scope,
        };
        const client = new ApiClient({ authProvider });
        const asBot = (call) => () => client.asUser("200", call);
        return [
          asBot((api) => api.users.getUserByName("streamer")),
          asBot((api) => api.chat.sendChatMessage("100", "hi", { replyParentMessageId: "m1" })),
          asBot((api) => api.whispers.sendWhisper("200", "300", "psst")),
          asBot((api) => api.eventSub.subscribeToChannelChatMessageEvents("100", transport)),
          asBot((api) => api.eventSub.subscribeToChannelChatMessageDeleteEvents("100", transport)),
          asBot((api) => api.eventSub.subscribeToUserWhisperMessageEvents("200", transport)),
        ];
      }, /^\/mock/);
      expectAmong(fake.requested, theirs);
    }),
  );

  it(
    "@line/bot-sdk, and a sender's name comes from the profile that fits the chat",
    withRecordedBot(line, fakeLine)(
      function* ({ fake, send, hear, turns }) {
        fake.knobs.name = "Ada";
        yield* hear(fake.say("one", {}, { type: "group", groupId: GROUP, userId: `U${"c".repeat(32)}` }));
        yield* hear(fake.say("two"));
        yield* send({ text: "hi" });
        expect(turns.map(({ sender }) => sender.name)).toEqual(["Ada", "Ada"]);
        const { replyToken } = lastTo(fake.requested, /reply/);
        const theirs = yield* requestsOf((baseURL) => {
          const client = new messagingApi.MessagingApiClient({ baseURL, channelAccessToken: "t" });
          return [
            () => client.getBotInfo(),
            () => client.getProfile(USER),
            () => client.getGroupMemberProfile(GROUP, `U${"c".repeat(32)}`),
            () => client.replyMessage({ replyToken, messages: [{ type: "text", text: "re: two" }] }),
            () => client.pushMessage({ to: USER, messages: [{ type: "text", text: "hi" }] }),
          ];
        });
        expectAmong(fake.requested, theirs);
      },
      { settings: { requireMention: false } },
    ),
  );

  it(
    "@googleapis/chat",
    withRecordedBot(
      googleChat,
      fakeChat,
    )(function* ({ fake, send }) {
      const sent = yield* send({ text: "hi", threadId: fake.threadId, updateKey: "k" });
      yield* send({ text: "changed", threadId: fake.threadId, updateKey: "k" });
      const { requestId, messageId } = lastTo(fake.requested, /^POST .*messages/);
      const theirs = yield* requestsOf((url) => {
        const { messages } = chat({ version: "v1", rootUrl: `${url}/`, noProxy: ["127.0.0.1"] }).spaces;
        const inThread = {
          messageReplyOption: "REPLY_MESSAGE_OR_FAIL",
          requestBody: { text: "hi", thread: { name: fake.threadId } },
        };
        const updateMask = "text,accessory_widgets,cards_v2";
        return [
          () => messages.create({ parent: fake.to, requestId, messageId, ...inThread }),
          () => messages.patch({ name: idOf(sent), updateMask, requestBody: { text: "changed" } }),
        ];
      });
      expectAmong(fake.requested, theirs);
    }),
  );

  it(
    "@microsoft/teams.api",
    withRecordedBot(
      teams,
      fakeTeams(),
      /^\/(teams|emea)/,
    )(
      function* ({ fake, send, hear }) {
        yield* hear(fake.activity({ text: "secret", recipient: { id: "28:app-id", isTargeted: true } }));
        const sent = yield* send({ text: "hi", updateKey: "k" });
        yield* send({ text: "changed", updateKey: "k" });
        const theirs = yield* requestsOf((url) => {
          const client = new ConversationActivityClient(url);
          return [
            () => client.createTargeted(fake.to, { type: "message", text: "re: secret" }),
            () => client.create(fake.to, { type: "message", text: "hi" }),
            () => client.update(fake.to, idOf(sent), { type: "message", text: "changed" }),
          ];
        });
        expectAmong(fake.requested, theirs);
      },
      { settings: { requireMention: false } },
    ),
  );

  it.each([PEER, CLUB, NEST])("@tloncorp/api, in %s", (channelId) =>
    withRecordedBot(
      tlon,
      onClock(makeUrbit, { place: channelId }),
    )(function* ({ gateway, fake, send }) {
      const authorId = "~sampel-palnet";
      const [parentAuthor, parentId = parentAuthor] = fake.threadId.split("/");
      yield* send({ text: "hi" });
      yield* send({ text: "hi", threadId: fake.threadId });
      fake.hear([{ inline: [{ ship: authorId }] }], { parent: fake.threadId });
      yield* gateway.advance("1 second");

      const [pokes, routes] = [[], []];
      const client = {
        on() {},
        poke: async (poke) => pokes.push(poke),
        scryWithInfo: async ({ app, path }) => Promise.reject(new Error(routes.push(`GET /~/scry/${app}${path}.json`))),
      };
      tlonApi.internalConfigureClient({ shipName: authorId, shipUrl: "http://127.0.0.1:9", client });
      const post = { channelId, authorId, sentAt: 1, content: [{ inline: ["hi"] }] };
      yield* Effect.promise(async () => {
        await tlonApi.sendPost(post);
        await tlonApi.sendReply({ ...post, parentId, parentAuthor });
        await tlonApi.getPostWithReplies({ channelId, postId: parentId, authorId: parentAuthor }).catch(() => {});
      });

      const timeless = (poke) =>
        JSON.parse(
          JSON.stringify(poke)
            .replace(/"sent":\d+/, '"sent":0')
            .replace(/palnet\/[\d.]+/, ""),
        );
      expect([pokes.length, routes.length]).toEqual([2, 1]);
      expect(fake.pokes.map(timeless)).toEqual(expect.arrayContaining(pokes.map(timeless)));
      expect(fake.requested.map(({ route }) => route)).toContain(routes[0]);
    })(),
  );
});
