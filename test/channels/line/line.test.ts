import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import channel from "../../../src/channels/line/index.js";
import { conform } from "../../support/conform.js";
import { play, withBotOn } from "../../support/withBot.js";
import { fakeLine, GROUP, hasSpec, USER } from "./fake.js";

conform("LINE", { channel, platform: fakeLine });
conform("LINE with no reply tokens", {
  channel,
  platform: Effect.map(fakeLine, (fake) => ({ ...fake, config: { ...fake.config, replyTokens: false } })),
});
const withBot = withBotOn(channel, fakeLine);
const routes = (fake) => fake.visible().map(({ via }) => via);
const inGroup = { type: "group", groupId: GROUP, userId: USER };

it.skipIf(!hasSpec)("LINE's OpenAPI file binds the fake", async () => {
  const fake = await Effect.runPromise(fakeLine);
  const url = new URL("https://line.test/v2/bot/chat/loading/start");
  await Effect.runPromise(
    fake.transports.http({ method: "POST", url, headers: { authorization: "Bearer line-token" }, body: {} }),
  );
  expect(fake.violations().join()).toMatch(/chatId/);
});

describe("reply tokens", () => {
  it(
    "the first part of a prompt answer uses the token, and the rest are pushed",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.say("hi"));
        expect(routes(fake)).toEqual(["reply", "push"]);
      },
      { answer: () => play("word ".repeat(1500)) },
    ),
  );

  it(
    "a question for approval uses the token too",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.say("hi"));
        expect(routes(fake)).toEqual(["reply"]);
      },
      { answer: () => play({ type: "approval", id: "a", text: "May I?" }) },
    ),
  );

  it(
    "replyTokens: false pushes everything, exactly once",
    withBot(
      function* ({ fake, gateway, hear, status }) {
        expect(status().guarantee).toBe("exactly once (key)");
        fake.knobs.loseAnswers = ["push"];
        yield* hear(fake.say("hi"));
        expect(routes(fake)).toEqual(["push"]);
        const [intent] = yield* gateway.intents;
        expect([intent.status, intent.possibleDuplicate]).toEqual(["sent", undefined]);
      },
      { settings: { replyTokens: false } },
    ),
  );

  it(
    "an answer that outlives the token is pushed once",
    withBot(
      function* ({ fake, hear }) {
        fake.knobs.loseAnswers = ["push"];
        yield* hear(fake.say("hi"), 150);
        expect(fake.visible()).toMatchObject([{ via: "push", text: "late" }]);
      },
      { answer: () => play(90, "late") },
    ),
  );

  it(
    "with the quota used up too, the failure names it",
    withBot(
      function* ({ fake, gateway, hear }) {
        fake.knobs.quota = 0;
        yield* hear(fake.say("hi"), 150);
        expect(fake.visible()).toEqual([]);
        expect(yield* gateway.intents).toMatchObject([
          {
            status: "failed",
            failure: { kind: "permission", message: expect.stringContaining("monthly message quota") },
          },
        ]);
      },
      { answer: () => play(90, "late") },
    ),
  );

  it(
    "a reply in doubt is settled by its token, and shown once",
    withBot(function* ({ fake, gateway, hear }) {
      fake.knobs.loseAnswers = ["reply"];
      yield* hear(fake.say("hi"), 30);
      expect(routes(fake)).toEqual(["reply"]);
      const [intent] = yield* gateway.intents;
      expect([intent.status, intent.possibleDuplicate]).toEqual(["sent", undefined]);
    }),
  );

  it(
    "a reply in doubt that never arrived is made again with its token",
    withBot(function* ({ fake, gateway, hear }) {
      Object.assign(fake.knobs, { refuse: { status: 500, json: {} } });
      yield* hear(fake.say("hi"), 2);
      fake.knobs.refuse = undefined;
      yield* gateway.advance("30 seconds");
      expect(routes(fake)).toEqual(["reply"]);
    }),
  );

  for (const [onUnknown, shown, intent] of [
    ["resend", ["reply", "push"], { status: "sent", possibleDuplicate: true }],
    ["hold", ["reply"], { held: true }],
  ]) {
    it(
      `a reply that is still in doubt when its token expires follows onUnknown: ${onUnknown}`,
      withBot(
        function* ({ fake, gateway, hear }) {
          fake.knobs.loseAnswers = ["reply"];
          yield* hear(fake.say("hi"), 0);
          yield* gateway.crash;
          yield* gateway.advance("2 minutes");
          yield* gateway.start();
          yield* gateway.advance("30 seconds");
          expect(routes(fake)).toEqual(shown);
          expect(yield* gateway.intents).toMatchObject([intent]);
        },
        { settings: { onUnknown } },
      ),
    );
  }

  it(
    "a push that replaced a refused token is repeated with its retry key, and shown once",
    withBot(function* ({ fake, gateway, hear }) {
      Object.assign(fake.knobs, { tokenLifeMs: 0, loseAnswers: ["push"] });
      yield* hear(fake.say("hi"), 30);
      expect(routes(fake)).toEqual(["push"]);
      expect(yield* gateway.intents).toMatchObject([
        { status: "sent", parts: [{ platformMessageId: fake.visible()[0].id }] },
      ]);
    }),
  );

  it(
    "a token that dies early is never taken for proof of the push that replaced it",
    withBot(function* ({ fake, gateway, hear }) {
      Object.assign(fake.knobs, { tokenLifeMs: 0, loseAnswers: ["push"], quota: 0 });
      yield* hear(fake.say("hi"), 0);
      fake.knobs.quota = 5;
      yield* gateway.advance("2 minutes");
      expect(routes(fake)).toEqual(["push"]);
    }),
  );
});

describe("sending", () => {
  it(
    "refusals are classified",
    withBot(function* ({ fake, send }) {
      for (const [status, message, kind] of [
        [400, "Failed to send messages", "not_found"],
        [400, "The request body has 1 error(s)", "invalid_payload"],
        [403, "Not authorized to access the resource", "permission"],
      ]) {
        fake.knobs.refuse = { status, json: { message } };
        expect(yield* send({ text: "x" })).toMatchObject({ status: "failed", failure: { kind } });
      }
      expect((yield* Effect.flip(send({ to: "someone", text: "x" }))).message).toMatch(/LINE address/);
    }),
  );

  it(
    "a wrong token parks the account",
    withBot(
      function* ({ gateway }) {
        yield* gateway.until(() => gateway.status("bot").state === "parked");
        expect(gateway.status("bot").reason).toMatch(/channel access token/);
      },
      { settings: { token: "stale" }, connects: false },
    ),
  );

  it(
    "what LINE cannot show is said in words",
    withBot(function* ({ send, texts }) {
      yield* send({ attachments: [{ url: "https://files.example/a.pdf", mimeType: "application/pdf" }] });
      yield* send({ text: "Pick", buttons: [{ label: "A label that is far too long", value: "a" }] });
      expect(texts()).toEqual(["https://files.example/a.pdf", expect.stringContaining("far too long")]);
    }),
  );
});

describe("receiving", () => {
  it(
    "in a group it answers a mention or a quote of itself, and quotes back",
    withBot(function* ({ fake, hear, turns }) {
      yield* hear(fake.say("chatter", {}, inGroup));
      yield* hear(
        fake.say(
          "😀 @Bot hi",
          { mention: { mentionees: [{ type: "user", index: 3, length: 4, isSelf: true }] } },
          inGroup,
        ),
      );
      yield* hear(fake.say("and?", { quotedMessageId: fake.visible()[0].id }, inGroup));
      expect(turns.map(({ text }) => text)).toEqual(["😀  hi", "and?"]);
      expect(fake.visible()[0].replyToId).toBe(turns[0].messageId);
    }),
  );

  it(
    "files download",
    withBot(function* ({ fake, gateway, hear, turns }) {
      yield* hear(fake.event({ message: { id: "77", type: "file", fileName: "a.txt", fileSize: 3 } }));
      expect(String(yield* gateway.run(turns[0].media[0].content))).toBe("bytes of 77");
    }),
  );

  it(
    "unknown and unreadable events are recorded and passed; a changed body is refused",
    withBot(function* ({ fake, gateway }) {
      const hook = fake.signed([{ type: "novelty", timestamp: 1, webhookEventId: "a", source: inGroup }, 42]);
      expect((yield* gateway.webhook("bot", { ...hook, body: `${hook.body} ` })).status).toBe(401);
      expect((yield* gateway.webhook("bot", fake.signed([]))).status).toBe(200);
      expect((yield* gateway.webhook("bot", hook)).status).toBe(200);
      expect((yield* gateway.inbox).map(({ reason }) => reason).join()).toMatch(/starts nothing.*unreadable/);
    }),
  );
});
