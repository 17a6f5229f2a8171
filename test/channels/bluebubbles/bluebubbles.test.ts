import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import bluebubbles from "../../../src/channels/bluebubbles/index.js";
import { conform } from "../../support/conform.js";
import { startBot } from "../../support/withBot.js";
import { ALICE, bluebubblesPlatform, HOOK, refused } from "./fake.js";

conform("BlueBubbles with a webhook and the Private API", {
  channel: bluebubbles,
  platform: bluebubblesPlatform(HOOK),
});
conform("BlueBubbles with neither", { channel: bluebubbles, platform: bluebubblesPlatform({}, false) });

const start = (settings, options) =>
  startBot(bluebubbles, bluebubblesPlatform(HOOK), { allowFrom: [ALICE], ...settings }, options);

describe("BlueBubbles receives", () => {
  it.scoped("edits and unsendings with no webhook, also those made while it was down", () =>
    Effect.gen(function* () {
      const { gateway, fake, hear, turns } = yield* startBot(bluebubbles, bluebubblesPlatform(), { dm: "open" });
      const change = (words, fields) =>
        Object.assign(
          fake.rows.find(({ text }) => text === words),
          fields,
        );
      for (const text of ["one", "two"]) yield* hear(fake.say(text));
      change("one", { text: "uno", dateEdited: gateway.time.now() });
      yield* gateway.advance("5 seconds");
      yield* gateway.crash;
      change("two", { text: null, dateRetracted: gateway.time.now() });
      yield* gateway.time.leap("5 hours");
      yield* gateway.start();
      yield* hear(fake.say("three"), 10);
      const said = (yield* gateway.run(turns[2].transcript)).filter(({ role }) => role === "user");
      expect(said.slice(0, 2).map(({ text }) => text)).toEqual(["uno", "[Deleted message]"]);
    }),
  );

  it.scoped("registers its webhook with the secret", () =>
    Effect.map(start(), ({ fake }) =>
      expect(fake.hooks).toMatchObject([{ url: "https://gateway.example/hooks/a?secret=hush" }]),
    ),
  );

  it.scoped("catches up on pages of rows whose webhooks were lost, and on one that is dated earlier", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns } = yield* start();
      const early = gateway.time.now();
      yield* gateway.crash;
      yield* gateway.time.leap("1 hour");
      for (let n = 0; n < 250; n++) fake.insert({ text: "noise", handle: { address: "+15550009999" } });
      fake.insert({ text: "on page two" });
      yield* gateway.start();
      yield* gateway.advance("1 second");
      fake.insert({ text: "held up at Apple", dateCreated: early });
      yield* gateway.advance("1 minute");
      expect(turns.map(({ text }) => text)).toEqual(["on page two", "held up at Apple"]);
    }),
  );

  it.scoped("waits for a row to be joined to its chat, but not for ever", () =>
    Effect.gen(function* () {
      const { gateway, fake, heard } = yield* start();
      const row = fake.insert({ text: "joined late", chats: [] });
      fake.insert({ text: "never joined", chats: [] });
      const { chats } = fake.insert({ text: "after" });
      yield* gateway.advance("30 seconds");
      row.chats = chats;
      yield* gateway.advance("1 minute");
      expect(heard()).toEqual(["joined late", "after"]);
    }),
  );

  it.scoped("on macOS 26, no send to a number waits for the server's two minutes", () =>
    Effect.gen(function* () {
      const { gateway, fake, send } = yield* start();
      fake.macOS = 26;
      yield* gateway.restart;
      const startedAt = gateway.time.now();
      for (const text of ["first", "second"]) expect((yield* send({ text })).status).toBe("sent");
      expect(fake.sends.map(({ chatGuid }) => chatGuid.split(";")[0])).toEqual(["iMessage", "any"]);
      expect(gateway.time.now() - startedAt).toBeLessThan(60_000);
    }),
  );

  it.scoped("reads quotes and files, and starts nothing for tapbacks, SMS, echoes or other events", () =>
    Effect.gen(function* () {
      const { gateway, fake, turns, send } = yield* start();
      yield* send({ text: "question" });
      const rows = [
        { text: "question" },
        { text: "Liked “question”", associatedMessageGuid: "p:0/GUID-1", associatedMessageType: "like" },
        { text: "trust me", handle: { address: ALICE, service: "SMS" } },
        { text: "\uFFFCthis", threadOriginatorGuid: "GUID-1", attachments: [{ guid: "FILE", mimeType: "image/png" }] },
      ];
      const hooks = [
        ...rows.map((row) => fake.hookFor(fake.insert(row))),
        fake.hookFor(7),
        fake.hookFor({}, "hello-world"),
      ];
      for (const hook of hooks) expect((yield* gateway.webhook("bot", hook)).status).toBe(200);
      yield* gateway.advance("1 minute");
      expect(turns).toMatchObject([{ text: "this", quote: { text: "question" }, media: [{ kind: "image" }] }]);
      expect(String(yield* gateway.run(turns[0].media[0].content))).toBe("bytes");
    }),
  );
});

describe("BlueBubbles sends", () => {
  it.scoped("finds in the history a send that timed out", () =>
    Effect.gen(function* () {
      const { fake, send, texts } = yield* start();
      fake.afterSend = () => refused(500, "Message send timeout");
      expect(yield* send({ text: "once" })).toMatchObject({ status: "sent", parts: [{ platformMessageId: "GUID-1" }] });
      expect(texts()).toEqual(["once"]);
    }),
  );

  it.scoped("takes a webhook with the tempGuid as proof", () =>
    Effect.gen(function* () {
      const { gateway, fake, send } = yield* start({ onUnknown: "hold" });
      fake.answers.push(refused(504, "Gateway timeout"));
      const { id, held } = yield* send({ text: "once" });
      const row = fake.insert({ isFromMe: true, text: "altered" });
      yield* gateway.webhook("bot", fake.hookFor({ ...row, tempGuid: fake.sends[0].tempGuid }));
      expect([held, (yield* gateway.settled(id)).status]).toEqual([true, "sent"]);
    }),
  );

  it.scoped("fails a sent message that Messages gives up on later", () =>
    Effect.gen(function* () {
      const { gateway, fake, send } = yield* start();
      const { id } = yield* send({ text: "hello" });
      yield* gateway.webhook("bot", fake.hookFor({ ...fake.rows[0], error: 22 }, "message-send-error"));
      expect(yield* gateway.settled(id)).toMatchObject({ status: "failed", failure: { kind: "not_found" } });
    }),
  );

  it.scoped.each([
    [refused(500, "Message failed to send!", { error: 22 }), "not_found", "not_sent"],
    [refused(500, 'osascript -e send "secret" failed'), "transient", "maybe_sent"],
    [refused(400, "Message is already queued to be sent!"), "conflict", "maybe_sent"],
    [{ ...refused(403, "secret"), status: 200 }, "permission", "not_sent"],
  ])("classifies %j", ([answer, kind, certainty]) =>
    Effect.gen(function* () {
      const { fake, send } = yield* start({ onUnknown: "hold" });
      fake.answers.push(answer);
      const { failure } = yield* send({ text: "secret" });
      expect(failure).toMatchObject({ kind, certainty });
      expect(failure.message).not.toContain("secret");
    }),
  );

  it.scoped("refuses an emoji that is no tapback, and parks on a wrong password without showing it", () =>
    Effect.gen(function* () {
      const { send } = yield* start();
      expect((yield* send({ reaction: { messageId: "GUID-1", emoji: "🦄" } })).failure.message).toContain("tapback");
      const { gateway } = yield* start({ token: "not-the-password" }, { connects: false });
      expect(gateway.status("bot").state).toBe("parked");
      expect(gateway.logs.join()).not.toContain("not-the-password");
    }),
  );
});
