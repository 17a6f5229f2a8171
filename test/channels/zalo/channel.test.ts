import { describe, expect, it } from "@effect/vitest";
import channel from "../../../src/channels/zalo/index.js";
import { conform } from "../../support/conform.js";
import { onClock } from "../../support/onClock.js";
import { withBotOn } from "../../support/withBot.js";
import { makeZalo } from "./fake.js";

const withBot = withBotOn(channel, makeZalo);

conform("Zalo by polling", { channel, platform: onClock(makeZalo) });
conform("Zalo by webhook", { channel, platform: onClock(makeZalo, { mode: "webhook" }) });

describe("Zalo", () => {
  it(
    "reads refusals inside HTTP 200, and takes a 403 or a 408 for doubt",
    withBot(function* ({ send, fake }) {
      fake.refuseNext(429);
      expect((yield* send({ text: "one" })).possibleDuplicate).toBeFalsy();
      for (const code of [403, 408]) {
        fake.refuseNext(code);
        expect((yield* send({ text: "two" })).possibleDuplicate).toBe(true);
      }
      fake.refuseNext(404);
      expect((yield* send({ text: "private" })).failure).toMatchObject({
        kind: "not_found",
        message: "Zalo answered 404: Refused",
      });
    }),
  );

  it(
    "parks on a wrong token, and does not show it",
    withBot(
      function* ({ gateway, status }) {
        yield* gateway.until(() => status().state === "parked");
        expect(status().reason).toContain("token is wrong");
        expect(gateway.logs.join()).not.toContain("mistaken");
      },
      { settings: { token: "1:mistaken" }, connects: false },
    ),
  );

  it(
    "sends a file that is no picture as a link",
    withBot(function* ({ send, fake }) {
      yield* send({ attachments: [{ mimeType: "application/pdf", url: "https://files.test/a.pdf" }] });
      expect(fake.visible()).toEqual([{ text: "https://files.test/a.pdf", hasFile: false }]);
    }),
  );

  it(
    "reads groups and photos, and passes what it cannot read",
    withBot(function* ({ gateway, fake, turns, heard }) {
      yield* fake.deliver({ chat: null });
      yield* fake.deliver({}, "message.unsupported.received");
      yield* gateway.advance("5 seconds");
      yield* fake.deliver({ text: "@Bot Helper hi", chat: { id: "g1", chat_type: "GROUP" } });
      yield* fake.deliver({ caption: "look", photo_url: "https://photos.test/1.jpg" }, "message.image.received");
      yield* gateway.advance("5 seconds");
      expect(heard()).toEqual([expect.stringContaining("bots are not shown"), "hi", "look"]);
      expect(Buffer.from(yield* turns[2].media[0].content).toString()).toBe("picture");
      expect(yield* gateway.inbox).toHaveLength(4);
    }),
  );

  it(
    "reads a photo as the reference gives it, and a voice message",
    withBot(function* ({ gateway, fake, turns }) {
      yield* fake.deliver({ text: "", caption: "look", photo: "https://photos.test/1.jpg" }, "message.image.received");
      yield* fake.deliver({ voice_url: "https://photos.test/1.aac" }, "message.voice.received");
      yield* gateway.advance("5 seconds");
      expect(turns).toMatchObject([{ text: "look", media: [{ kind: "image" }] }, { media: [{ kind: "voice" }] }]);
    }),
  );

  it(
    "registers its webhook, and takes an update with no wrapper",
    withBot(
      function* ({ gateway, fake, heard }) {
        expect(fake.calls.webhook).toEqual({ url: "https://me.test/hooks/bot", secret_token: "hook-secret" });
        const hook = yield* fake.say("bare");
        yield* gateway.webhook("bot", { ...hook, body: hook.body.result });
        yield* gateway.advance("5 seconds");
        expect(heard()).toEqual(["bare"]);
      },
      { fake: { mode: "webhook" }, settings: { webhookUrl: "https://me.test/hooks/bot" } },
    ),
  );
});
