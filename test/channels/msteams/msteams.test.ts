import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import channel from "../../../src/channels/msteams/index.js";
import { conformanceSuite } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { useInlineCrypto } from "../../support/issuer.js";
import { play, withBotOn } from "../../support/withBot.js";
import { BOT, CHANNEL, connectorSpec, DIRECT, fakeTeams } from "./fake.js";

useInlineCrypto();
conform("Teams", { channel, platform: fakeTeams() });
// Only a channel has threads, and only a one-to-one chat has streams.
describe("Teams conforms in a one-to-one chat", async () => {
  for (const { name, run } of await conformanceSuite({ channel, platform: fakeTeams(DIRECT) })) {
    if (name.includes("live: native")) it(name, run);
  }
});
const REPORT = { name: "report.pdf", mimeType: "application/pdf", content: Buffer.from("x") };
const withBot = withBotOn(channel, fakeTeams(DIRECT));

it.skipIf(!connectorSpec)("the Connector's spec binds the fake", () => {
  expect(
    connectorSpec.request({ method: "POST", path: "/v3/conversations/a/activities", body: { text: 1 } }),
  ).toHaveLength(1);
});

describe("the service address", () => {
  it(
    "is kept for the conversation, through a restart",
    withBot(function* ({ fake, gateway, hear, send }) {
      yield* send({ text: "before" });
      yield* hear(fake.say("hi"));
      yield* gateway.restart;
      yield* send({ text: "after" });
      expect(fake.requests.map(({ url }) => url.split("/")[3])).toEqual(["teams", "emea", "emea"]);
    }),
  );

  it(
    "must be the token's, and Teams's",
    withBot(function* ({ fake, gateway, hear }) {
      const status = (fields, claims) =>
        Effect.map(hear(fake.activity({ text: "hi", ...fields }, claims), 0), (answer) => answer.status);
      expect(yield* status({}, { serviceurl: "https://teams.test/amer/" })).toBe(401);
      expect(yield* status({}, { serviceurl: undefined })).toBe(401);
      expect(yield* status({}, { aud: "another-app" })).toBe(401);
      expect(yield* status({ channelId: "unendorsed" })).toBe(401);
      expect(yield* status({ serviceUrl: "https://elsewhere.test/" })).toBe(403);
      expect(yield* gateway.inbox).toEqual([]);
      expect(yield* status({ channelId: "webchat" })).toBe(200);
      expect(yield* gateway.inbox).toMatchObject([{ status: "dropped" }]);
      expect(fake.requests).toEqual([]);
    }),
  );
});

describe("native streams", () => {
  const live = "native";
  const kinds = (fake) => [
    ...new Set(
      fake.requests.flatMap(({ method, body }) => body?.entities?.[0].streamType ?? (method === "POST" ? [] : method)),
    ),
  ];

  it(
    "show progress, then the answer, and end as one message",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.say("hi"), 20);
        expect(kinds(fake)).toEqual(["informative", "streaming", "final"]);
        expect(fake.visible()).toMatchObject([{ status: "… Searching", text: "One **bold** two three", open: false }]);
      },
      {
        settings: { live },
        answer: () => play({ type: "progress", text: "Searching" }, 3, "One **bo", 3, "ld** two", 3, " three"),
      },
    ),
  );

  it(
    "carry on past two minutes in the same message",
    withBot(
      function* ({ fake, gateway, hear, texts }) {
        yield* hear(fake.say("hi"), 153);
        expect(texts()).toEqual(["One two"]);
        yield* gateway.advance("10 seconds");
        expect(texts()).toEqual(["One two three"]);
      },
      { settings: { live }, answer: () => play("One", 150, " two", 5, " three") },
    ),
  );

  it(
    "take a final that comes after a five-minute silence",
    withBot(
      function* ({ fake, hear, texts }) {
        yield* hear(fake.say("hi"), 310);
        expect(texts()).toEqual(["One two"]);
      },
      { settings: { live }, answer: () => play("One", 300, { type: "final", text: "One two" }) },
    ),
  );

  it(
    "end once when the answer to the final is lost",
    withBot(
      function* ({ fake, gateway, hear, texts }) {
        fake.knobs.loseFinal = true;
        yield* hear(fake.say("hi"), 30);
        expect(texts()).toEqual(["One two"]);
        expect(yield* gateway.intents).toMatchObject([{ status: "sent" }]);
      },
      { settings: { live }, answer: () => play("One", 3, " two") },
    ),
  );

  it(
    "that the person stops end the turn, and stay as they are",
    withBot(
      function* ({ fake, gateway, hear, reasons }) {
        yield* hear(fake.say("hi"), 2);
        const shown = structuredClone(fake.visible());
        fake.knobs.refuse = [[403, "ContentStreamNotAllowed", "Content stream was canceled by user"]];
        yield* gateway.advance("30 seconds");
        expect([shown.length, fake.visible(), yield* reasons]).toEqual([1, shown, ["stopped"]]);
      },
      { settings: { live }, answer: () => play("One", 4, " two", 4, " three") },
    ),
  );

  it(
    "become a different final, with its card",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.say("hi"), 10);
        expect(fake.visible()).toMatchObject([{ text: "Other", hasButtons: true }]);
      },
      {
        settings: { live },
        answer: () => play("Draft", 3, { type: "final", text: "Other", buttons: [{ label: "Go", value: "go" }] }),
      },
    ),
  );
});

describe("sending", () => {
  it(
    "refusals are classified, and one inside a 200 is a failure",
    withBot(function* ({ fake, send, texts }) {
      for (const [status, code, kind] of [
        [403, "ConversationBlockedByUser", "permission"],
        [404, "ConversationNotFound", "not_found"],
        [200, "ServiceError", "unknown"],
      ]) {
        fake.knobs.refuse = [[status, code]];
        expect((yield* send({ text: "x" })).failure).toMatchObject({ kind, message: expect.stringContaining(code) });
      }
      fake.knobs.refuse = [[412, "PreconditionFailed"]];
      expect((yield* send({ text: "through" })).possibleDuplicate).toBeUndefined();
      expect(texts()).toEqual(["through"]);
    }),
  );

  it(
    "text mentions nobody, and an upload that is no image is refused at once, with its remedy",
    withBot(function* ({ fake, send }) {
      yield* send({ text: "<at>Everyone</at> <img src=x>" });
      expect(fake.requests[0].body).toEqual({
        type: "message",
        textFormat: "markdown",
        text: "\\<at>Everyone\\</at> \\<img src=x>",
        conversation: { id: DIRECT },
      });
      const refusal = yield* Effect.flip(send({ to: CHANNEL, text: "Here", attachments: [REPORT] }));
      expect(refusal).toMatchObject({
        _tag: "InvalidMessage",
        message: expect.stringMatching(/needs the account's driveId/),
      });
      expect(fake.requests).toHaveLength(1);
    }),
  );

  it(
    "an agent's file that is no image is named in its answer in a channel",
    withBotOn(channel, fakeTeams())(
      function* ({ fake, gateway, hear, texts }) {
        yield* hear(fake.say("hi"));
        expect(texts()).toEqual([expect.stringMatching(/^Here\s+\(report.pdf could not be attached here.\)$/)]);
        expect(yield* gateway.intents).toMatchObject([{ status: "sent" }]);
      },
      {
        settings: { requireMention: false },
        answer: () => play({ type: "final", text: "Here", attachments: [REPORT] }),
      },
    ),
  );

  it(
    "a reaction goes by Teams's id",
    withBot(function* ({ fake, send }) {
      const react = (emoji) => send({ reaction: { messageId: "17", emoji } });
      for (const emoji of ["❤", "👀", "1f389_partypopper"]) yield* react(emoji);
      expect(fake.reactions()).toEqual(["heart", "1f440_eyes", "1f389_partypopper"].map((id) => `17/reactions/${id}`));
      expect((yield* react("🦩")).failure.message).toMatch(/give its id/);
    }),
  );

  it(
    "a wrong secret parks the account",
    withBot(
      function* ({ gateway }) {
        yield* gateway.until(() => gateway.status("bot").state === "parked");
        expect(gateway.status("bot").reason).toMatch(/invalid_client.*appSecret/);
      },
      { settings: { appSecret: "stale" }, connects: false },
    ),
  );
});

describe("receiving", () => {
  it(
    "a mention is answered in its thread, a vote is its option, and the rest is recorded",
    withBot(function* ({ fake, gateway, hear, turns }) {
      const conversation = { id: `${CHANNEL};messageid=42`, conversationType: "channel" };
      const entities = [{ type: "mention", text: "<at>Bot</at>", mentioned: { id: BOT } }];
      yield* hear(fake.activity({ conversation, entities, text: "<at>Bot</at> ask <at>Bo</at> if 1 &lt; 2" }));
      yield* hear(fake.activity({ value: { vote: "go" } }));
      yield* hear(fake.activity({ type: "installationUpdate" }));
      expect(turns.map(({ text }) => text)).toEqual(["ask @Bo if 1 < 2", "go"]);
      expect(fake.visible()[0].threadId).toBe("42");
      expect((yield* gateway.inbox)[2].reason).toMatch(/starts nothing/);
    }),
  );

  it(
    "the token goes only to Teams, and a file's link is not stored in the clear",
    withBot(function* ({ fake, gateway, hear, turns }) {
      const attachments = [
        { contentType: "image/*", contentUrl: "https://teams.test/emea/v3/attachments/1/views/original" },
        {
          contentType: "application/vnd.microsoft.teams.file.download.info",
          content: { downloadUrl: "https://tenant.sharepoint.com/f?tempauth=key" },
        },
        { contentType: "image/png", contentUrl: "https://notsharepoint.com.test/x" },
        { contentType: "image/png", contentUrl: "https://teams.test/emea/v3/conversations/other/members" },
        { contentType: "text/html", content: "<p></p>" },
      ];
      yield* hear(fake.activity({ attachments }));
      fake.requests.length = 0;
      const results = yield* gateway.run(Effect.forEach(turns[0].media, ({ content }) => Effect.isSuccess(content)));
      expect(results).toEqual([true, true, false, true]);
      expect(fake.requests.map(({ authorization }) => authorization)).toEqual(["Bearer access", undefined, undefined]);
      expect(JSON.stringify(yield* gateway.inbox)).not.toContain("tempauth");
    }),
  );
});
