// What an ordinary message waits for, on the fake clock.
import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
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
    "a lone one is answered as soon as a slow agent is done",
    withBot(
      function* ({ fake, hear, texts }) {
        yield* hear(picture(fake), 2.4);
        expect(texts()).toEqual(["1 seen"]);
      },
      { answer: (turn) => play(2, count(turn)) },
    ),
  );

  it.each([
    [0.1, 1],
    [1.2, 2],
  ])("an album whose items are %s s apart gets one answer, and one tool step, from a quick agent", (gap, calls) => {
    const steps = [];
    const note = (turn) =>
      turn.step(
        "note",
        Effect.sync(() => steps.push(turn.media.length)),
      );
    return withBot(
      function* ({ gateway, fake, hear, texts, turns }) {
        for (let n = 0; n < 4; n++) yield* hear(picture(fake), gap);
        yield* gateway.advance("5 seconds");
        expect([texts(), steps, turns.length]).toEqual([["4 seen"], [4], calls]);
        expect(new Set(turns.map(({ id }) => id)).size).toBe(1);
      },
      { answer: (turn) => Stream.fromEffect(Effect.as(note(turn), count(turn))) },
    )();
  });

  it(
    "a question that follows a picture is answered with it",
    withBot(function* ({ fake, hear, texts, turns }) {
      yield* hear(picture(fake), 1);
      yield* hear(fake.say("what is this?"), 0.1);
      expect([texts(), turns.at(-1).media.length]).toEqual([["re: what is this?"], 1]);
    }),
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
