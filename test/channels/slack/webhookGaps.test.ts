// Events that never reach the webhook of a running gateway.
import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import slack from "../../../src/channels/slack/index.js";
import { withBotOn } from "../../support/withBot.js";
import { BOT, makeSlack, ROOM } from "./fake.js";

const withBot = withBotOn(slack, makeSlack);
const mention = (fake, text) => fake.post({ text: `<@${BOT}> ${text}` });
const pass = ({ time, advance }, minutes) =>
  Effect.repeatN(Effect.zipRight(time.leap("1 minute"), advance(100)), minutes - 1);
const readsOf = (fake) => fake.callsTo("users.conversations").length;

it(
  "finds a message that was lost on the way, and checks a quiet account ever less often",
  withBot(function* ({ gateway, fake, hear, heard }) {
    yield* hear(fake.emit(mention(fake, "before")));
    mention(fake, "lost");
    yield* pass(gateway, 30);
    expect(heard()).toEqual(["before", "lost"]);
    yield* pass(gateway, 240);
    expect([heard().length, readsOf(fake) <= 6]).toEqual([2, true]);
  }),
);

it(
  "reads history at once when a retry ends a silence, and never while events keep coming",
  withBot(function* ({ gateway, fake, hear, heard }) {
    for (let n = 0; n < 8; n++) {
      yield* hear(fake.emit(fake.post({ text: "chatter", channel: ROOM })), 1);
      yield* pass(gateway, 3);
    }
    expect(readsOf(fake)).toBe(0);
    mention(fake, "lost");
    yield* gateway.time.leap("6 minutes");
    const retry = yield* fake.emit(mention(fake, "retried"));
    yield* hear(Effect.succeed({ ...retry, headers: { ...retry.headers, "x-slack-retry-num": "2" } }));
    expect(heard().toSorted()).toEqual(["lost", "retried"]);
  }),
);

it(
  "finds a reply in an active thread that began before the latest page of history",
  withBot(
    function* ({ gateway, fake, hear, heard }) {
      const root = mention(fake, "root");
      yield* hear(fake.emit(root));
      for (const text of ["a", "b", "c"]) fake.post({ text });
      yield* pass(gateway, 45);
      yield* gateway.crash;
      fake.post({ text: `<@${BOT}> reply`, thread_ts: root.ts });
      yield* Effect.zipRight(gateway.start(), gateway.advance("5 seconds"));
      expect(heard()).toEqual(["root", "reply"]);
    },
    { fake: { pageSize: 2 } },
  ),
);
