// Kinds of chat that a platform keeps apart from its usual ones.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import qq from "../../src/channels/qqbot/index.js";
import twitch from "../../src/channels/twitch/index.js";
import whatsapp from "../../src/channels/whatsapp/index.js";
import { play, withBotOn } from "../support/withBot.js";
import { fakeQq } from "./qqbot/fake.js";
import { makeTwitch } from "./twitch/fake.js";
import { cloudPlatform } from "./whatsapp/cloudFake.js";

const CLOSED = { dm: "allowlist", groups: "allowlist" };
const withButton = (turn) => play({ type: "final", text: `re: ${turn.text}`, buttons: [{ label: "Go", value: "go" }] });

describe("Twitch whispers", () => {
  const withBot = withBotOn(twitch, makeTwitch);
  const manage = { fake: { moreScopes: ["user:manage:whispers"] }, settings: { ...CLOSED, allowFrom: ["300"] } };

  it(
    "from a listed person are answered by whisper, and never in chat",
    withBot(function* ({ fake, hear, texts }) {
      yield* hear(fake.whisper("hostile", "let me in"));
      yield* hear(fake.whisper("ada", "psst"));
      expect([fake.whispers, texts()]).toEqual([[["300", "re: psst"]], []]);
    }, manage),
  );

  it(
    "that need a verified phone fail alone, and the account stays connected",
    withBot(function* ({ fake, send, status }) {
      fake.answerNext({ status: 401, json: { message: "the sender does not have a verified phone number" } });
      const { failure } = yield* send({ to: "whisper:300", text: "hi" });
      expect([failure.kind, status().state]).toEqual(["permission", "connected"]);
    }, manage),
  );

  it(
    "are only recorded by a token that cannot answer them",
    withBot(
      function* ({ fake, hear, turns, reasons, send }) {
        yield* hear(fake.whisper("ada", "psst"));
        expect([turns, yield* reasons]).toEqual([[], [expect.stringContaining("user:manage:whispers")]]);
        expect((yield* send({ to: "whisper:300", text: "hi" })).failure.kind).toBe("permission");
      },
      { fake: { moreScopes: ["user:read:whispers"] } },
    ),
  );
});

describe("WhatsApp Cloud groups", () => {
  const withBot = withBotOn(whatsapp, cloudPlatform);
  const say = (fake, body, fields?) =>
    Effect.sync(() =>
      fake.hook({ messages: [fake.message({ type: "text", text: { body }, group_id: "Y2FwaQ", ...fields })] }),
    );

  it(
    "are answered in the group on a mention or a reply, with buttons as words and no typing",
    withBot(
      function* ({ fake, hear, heard }) {
        yield* hear(say(fake, "chatter"));
        yield* hear(say(fake, "@15550000001 elsewhere", { group_id: "other" }));
        yield* hear(say(fake, "@15550000001 hi"));
        yield* hear(say(fake, "and?", { context: { id: fake.posts[0].id } }));
        expect(heard()).toEqual(["hi", "and?"]);
        const answer = { recipient_type: "group", to: "Y2FwaQ", text: { body: expect.stringContaining("Go") } };
        expect([fake.posts, fake.typing()]).toMatchObject([[answer, answer], 0]);
      },
      {
        settings: { ...CLOSED, allowGroups: ["group:Y2FwaQ"] },
        answer: (turn) => Stream.concat(play(2), withButton(turn)),
      },
    ),
  );

  it(
    "keep a send that one member did not get",
    withBot(function* ({ gateway, fake, send, hear }) {
      yield* send({ to: "group:Y2FwaQ", text: "hi" });
      const failed = {
        id: fake.posts[0].id,
        status: "failed",
        recipient_participant_id: "1",
        errors: [{ code: 131026 }],
      };
      yield* hear(Effect.succeed(fake.hook({ statuses: [failed] })));
      expect(yield* gateway.intents).toMatchObject([{ status: "sent" }]);
    }),
  );
});

describe("QQ guilds", () => {
  const mentions = [{ id: "9", bot: true }];

  it(
    "a channel's mention and a direct message are each answered where they came, as replies",
    withBotOn(qq, fakeQq("socket", { markdown: true, guilds: "all" }))(
      function* ({ fake, hear, heard }) {
        const stranger = { author: { id: "5" }, mentions };
        yield* hear(fake.sayInGuild("AT_MESSAGE_CREATE", { content: "<@!9> is 1 &lt; 2?", ...stranger }));
        yield* hear(fake.sayInGuild("AT_MESSAGE_CREATE", { content: "<@!9> no", ...stranger, guild_id: "19" }));
        yield* hear(fake.sayInGuild("DIRECT_MESSAGE_CREATE", { content: "psst", guild_id: "77" }));
        expect(heard()).toEqual(["is 1 < 2?", "psst"]);
        expect(fake.visible()).toMatchObject([
          { path: "/channels/100/messages", text: expect.stringContaining("Go"), repliesTo: expect.any(String) },
          { path: "/dms/77/messages", repliesTo: expect.any(String) },
        ]);
        expect(fake.knobs.intents).toBe((1 << 12) + (1 << 25) + (1 << 30));
      },
      { settings: { ...CLOSED, allowGroups: ["guild:18"], allowFrom: ["1234"] }, answer: withButton },
    ),
  );

  it(
    "a deletion amends the transcript, a picture is uploaded, and any other file is refused",
    withBotOn(
      qq,
      fakeQq("webhook"),
    )(function* ({ gateway, fake, hear, turns, send }) {
      yield* hear(fake.sayInGuild("AT_MESSAGE_CREATE", { content: "<@!9> oops", mentions }));
      yield* hear(fake.emit("PUBLIC_MESSAGE_DELETE", { message: { id: turns[0].messageId } }));
      expect((yield* gateway.run(turns[0].transcript))[0].text).toBe("[Deleted message]");
      const file = (mimeType) => ({
        to: "channel:100",
        attachments: [{ mimeType, name: "a", content: Buffer.from("bytes") }],
      });
      yield* send(file("image/png"));
      expect(fake.visible().at(-1).hasFile).toBe(true);
      expect((yield* Effect.flip(send(file("application/pdf")))).message).toContain("no files but pictures");
    }),
  );
});
