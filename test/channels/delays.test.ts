// What an ordinary message waits for, on the fake clock.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import slack from "../../src/channels/slack/index.js";
import whatsapp from "../../src/channels/whatsapp/index.js";
import { said, withEvents } from "../services/inbound/world.js";
import { play, withBotOn } from "../support/withBot.js";
import { BOT, makeSlack } from "./slack/fake.js";
import { cloudPlatform } from "./whatsapp/cloudFake.js";

describe("WhatsApp Cloud pictures", () => {
  const withBot = withBotOn(whatsapp, cloudPlatform);
  const picture = (fake) =>
    Effect.sync(() => fake.hook({ messages: [fake.message({ type: "image", image: { id: "555" } })] }));
  const count = (turn) => ({ type: "final", text: `${turn.media.length} seen` });

  it(
    "a lone one is answered at once",
    withBot(
      function* ({ fake, hear, texts }) {
        yield* hear(picture(fake), 0.01);
        expect(texts()).toEqual(["1 seen"]);
      },
      { answer: (turn) => play(count(turn)) },
    ),
  );

  it.each([
    [0.1, 0.5, ["4 seen"]],
    [1.2, 2, ["4 seen"]],
    [1.2, 0, ["1 seen", "3 seen"]],
  ])("an album whose items are %s s apart, and an agent that takes %s s", (gap, seconds, answers) =>
    withBot(
      function* ({ gateway, fake, hear, texts, turns }) {
        for (let n = 0; n < 4; n++) yield* hear(picture(fake), gap);
        yield* gateway.advance("10 seconds");
        expect([texts(), turns.length]).toEqual([answers, 2]);
      },
      { answer: (turn) => play(seconds, count(turn)) },
    )(),
  );

  it(
    "a question that follows a picture before its answer is answered with it",
    withBot(
      function* ({ fake, hear, texts }) {
        yield* hear(picture(fake), 1);
        yield* hear(fake.say("what is this?"), 2.1);
        expect(texts()).toEqual(["what is this? 1"]);
      },
      { answer: ({ text, media }) => play(2, { type: "final", text: `${text} ${media.length}` }) },
    ),
  );
});

describe("names", () => {
  const receive = { fetchName: () => Effect.delay(Effect.succeed("Ann"), "900 millis") };

  withEvents("a slow lookup holds up neither a first message nor the daily refresh", { receive }, function* (w) {
    yield* w.arrive(said("1", "one"));
    yield* w.wait(200);
    expect(w.turns.map(({ sender }) => sender.name)).toEqual([undefined]);
    yield* w.wait(1000);
    yield* w.gateway.time.leap("25 hours");
    yield* w.arrive(said("2", "two"));
    yield* w.wait(10);
    expect(w.turns.map(({ sender }) => sender.name)).toEqual([undefined, "Ann"]);
  });
});

it(
  "Slack: a stream that its reader stops ends the turn",
  withBotOn(slack, makeSlack)(
    function* ({ gateway, fake, hear, texts, reasons }) {
      fake.answerOnce("chat.appendStream", { json: { ok: false, error: "stopped_by_user" } });
      yield* hear(fake.say(`<@${BOT}> hi`), 30);
      yield* gateway.advance("1 second");
      expect([texts().map((text) => text.trim()), yield* reasons]).toEqual([["One."], ["stopped"]]);
    },
    { fake: { inThread: true }, settings: { live: "native" }, answer: () => play("One. ", 4, "Two. ", 4, "Three.") },
  ),
);
