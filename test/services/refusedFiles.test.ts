import { describe, expect, it } from "@effect/vitest";
import whatsapp from "../../src/channels/whatsapp/index.js";
import { repairIntent } from "../../src/services/admin/Repair.js";
import { cloudPlatform } from "../channels/whatsapp/cloudFake.js";
import { withBotOn } from "../support/withBot.js";
import { FILE, onTelegram } from "./harness.js";

const NOTICE = "(a.png could not be attached here.)";
const noPhotos = (times) => ({
  method: "sendPhoto",
  times,
  answer: { status: 400, description: "Bad Request: not enough rights to send photos to the chat" },
});

describe("a file that the platform refuses", () => {
  onTelegram(
    "is named to the recipient, with its caption, and fails for the caller until it is retried",
    {},
    function* (w) {
      w.fake.fail(noPhotos(2));
      const sent = yield* w.send("Your export", {
        attachments: [FILE, { ...FILE, name: "b.pdf", mimeType: "application/pdf" }],
      });
      expect(sent).toMatchObject({
        status: "failed",
        failure: { message: expect.stringContaining("not enough rights") },
      });
      const told = w.texts();
      expect(told).toHaveLength(2);
      expect(told[1]).toBe(`Your export\n\n${NOTICE}`);

      for (const [status, messages] of [
        ["failed", 2],
        ["sent", 3],
      ]) {
        const [intent] = yield* w.gateway.intents;
        const retried = yield* w.settled(yield* w.gateway.run(repairIntent(intent, { type: "retry" })));
        expect([retried.status, w.texts().length]).toEqual([status, messages]);
      }
    },
  );

  it(
    "is named too when the refusal comes later, as a report",
    withBotOn(
      whatsapp,
      cloudPlatform,
    )(function* ({ gateway, fake, send, texts }) {
      const { id } = yield* send({ attachments: [FILE] });
      yield* gateway.webhook("bot", fake.status(fake.posts[0], "failed", [{ code: 131053 }]));
      yield* gateway.advance("5 seconds");
      expect(texts().at(-1)).toBe(NOTICE);
      expect(yield* gateway.settled(id)).toMatchObject({ status: "failed", failure: { kind: "invalid_payload" } });
    }),
  );
});
