import { describe, expect, it } from "@effect/vitest";
import channel from "../../../src/channels/nextcloud-talk/index.js";
import { faultAt } from "../../../src/testing/index.js";
import { conform } from "../../support/conform.js";
import { onClock } from "../../support/onClock.js";
import { withBotOn } from "../../support/withBot.js";
import { makeTalk } from "./fake.js";

const withBot = withBotOn(channel, makeTalk);
const withUser = { fake: { withUser: true }, settings: { requireMention: false } };

conform("Nextcloud Talk", { channel, platform: onClock(makeTalk) });
conform("Nextcloud Talk with a user", { channel, platform: onClock(makeTalk, withUser.fake) });

describe("Nextcloud Talk", () => {
  it(
    "fills in placeholders, and needs its name except in a direct room",
    withBot(
      function* ({ gateway, fake, heard }) {
        const parameters = { "mention-user1": { type: "user", id: "bob", name: "Bob" } };
        yield* gateway.webhook("bot", fake.hook("@bottle is not it"));
        yield* gateway.webhook("bot", fake.hook("@Bot: greet {mention-user1} {constructor}", { parameters }));
        yield* gateway.webhook("bot", fake.hook("plain", { room: "private1" }));
        yield* gateway.advance("5 seconds");
        expect(heard().sort()).toEqual(["greet @Bob {constructor}", "plain"]);
      },
      { settings: { directRooms: "private1" } },
    ),
  );

  it(
    "refuses a body that was changed after it was signed",
    withBot(function* ({ gateway, fake }) {
      const hook = fake.hook("hello");
      expect((yield* gateway.webhook("bot", { ...hook, body: hook.body.replace("ada", "eve") })).status).toBe(401);
    }),
  );

  it(
    "mentions nobody, in words or in code",
    withBot(function* ({ send, fake }) {
      yield* send({ text: '@all @"group/staff" `@all` https://a.test/@ada' });
      expect(fake.visible()[0].text).toBe('@\u200ball @\u200b"group/staff" `@\u200ball` https://a.test/@ada');
    }),
  );

  it(
    "drops a lost quote, and a room without the bot stops no other",
    withBot(function* ({ send }) {
      expect((yield* send({ to: "private1", text: "one" })).failure.message).toContain(
        "enable it in this conversation",
      );
      expect((yield* send({ text: "two", replyToId: "999" })).status).toBe("sent");
    }),
  );

  it(
    "without a user, flags the resend of a reply that was saved before its 400",
    withBot(function* ({ send, fake }) {
      yield* send({ text: "one" });
      fake.failAfterSaving();
      expect(yield* send({ text: "two", replyToId: "1" })).toMatchObject({ status: "sent", possibleDuplicate: true });
      expect(fake.visible().map(({ replyToId }) => replyToId)).toEqual([undefined, "1", undefined]);
    }),
  );

  it(
    "takes a reply to the bot for a mention",
    withBot(function* ({ gateway, fake, turns }) {
      const object = { type: "Note", id: "7", content: JSON.stringify({ message: "because", parameters: [] }) };
      for (const name of ["other (Bot)", "bot (Bot)"]) {
        yield* gateway.webhook("bot", fake.hook(name, { inReplyTo: { actor: { id: "bots/bot-1", name }, object } }));
      }
      yield* gateway.advance("5 seconds");
      expect(turns).toMatchObject([{ text: "bot (Bot)", quote: { messageId: "7", text: "because" } }]);
    }),
  );

  it(
    "posts once when a 400 comes after the message is saved, and still drops a lost quote",
    withBot(function* ({ send, fake }) {
      for (const fields of [{ text: "one" }, { text: "two", replyToId: "1" }]) {
        fake.failAfterSaving();
        expect((yield* send(fields)).status).toBe("sent");
      }
      yield* send({ text: "three", replyToId: "999" });
      expect(fake.visible().map(({ text }) => text)).toEqual(["one", "two", "three"]);
    }, withUser),
  );

  it(
    "finds a send in doubt behind several pages of history",
    withBot(function* ({ gateway, fake, status }) {
      expect(status().guarantee).toBe("exactly once (lookup)");
      gateway.inject(faultAt({ at: "send", phase: "after" }, "hang"));
      const { id } = yield* gateway.submit({ account: "bot", to: fake.to, text: "once" });
      yield* gateway.until(() => fake.visible().length > 0);
      for (let n = 0; n < 450; n++) fake.hook("chatter");
      expect((yield* gateway.settled(id)).parts).toMatchObject([{ platformMessageId: "1" }]);
      expect(fake.visible()).toHaveLength(1);
    }, withUser),
  );

  it(
    "catches up on a gap that a later webhook has passed, only where the bot is",
    withBot(function* ({ gateway, fake, heard }) {
      yield* gateway.webhook("bot", fake.hook("first"));
      yield* gateway.advance("5 seconds");
      fake.hook("missed");
      fake.hook("not for the bot", { room: "private1" });
      yield* gateway.webhook("bot", fake.hook("third"));
      yield* gateway.advance("5 seconds");
      yield* gateway.restart;
      yield* gateway.advance("2 minutes");
      yield* gateway.webhook("bot", fake.leave());
      fake.hook("after it left");
      yield* gateway.advance("2 minutes");
      expect(heard()).toEqual(["first", "third", "missed"]);
    }, withUser),
  );
});

describe("Nextcloud Talk's threads", () => {
  it(
    "have their own session and context, and are answered in, also without a quote",
    withBot(
      function* ({ gateway, fake, turns }) {
        const threadId = Number(fake.threadId);
        fake.hook("unheard", { threadId });
        for (const fields of [{ threadId }, {}]) {
          yield* gateway.webhook("bot", fake.hook("@bot why?", fields));
          yield* gateway.advance("3 seconds");
        }
        expect(turns[0].thread.map(({ text }) => text)).toEqual(["a topic", "unheard"]);
        expect(turns[0].sessionKey).not.toBe(turns[1].sessionKey);
        expect(fake.visible().map((message) => message.threadId)).toEqual([fake.threadId, undefined]);
      },
      { fake: { withUser: true }, settings: { quote: "never" } },
    ),
  );

  it(
    "a file that is shared by webhook starts a turn",
    withBot(
      function* ({ gateway, fake, heard }) {
        const parameters = { file: { type: "file", name: "a.pdf" } };
        yield* gateway.webhook("bot", fake.hook("{file}", { type: "Activity", parameters }));
        yield* gateway.advance("3 seconds");
        expect(heard()).toEqual(["[File that the bot cannot open: a.pdf]"]);
      },
      { settings: { requireMention: false } },
    ),
  );
});
