// A chat that has two addresses is one conversation.
import { expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import signal from "../../src/channels/signal/index.js";
import slack from "../../src/channels/slack/index.js";
import { decodeConfig } from "../../src/layers/config/Config.js";
import { superviseSchedules } from "../../src/layers/config/Schedules.js";
import { notSent } from "../../src/sdk/index.js";
import { faultAt } from "../../src/testing/index.js";
import { ALICE, signalPlatform } from "../channels/signal/fake.js";
import { DM, makeSlack, PERSON } from "../channels/slack/fake.js";
import { ask } from "../layers/admin/world.js";
import { withBotOn } from "../support/withBot.js";
import { onQa, onTelegram } from "./harness.js";

const CHATS = {
  Signal: [withBotOn(signal, signalPlatform()), ALICE.number, ALICE.uuid, (fake) => fake.say("hi")],
  Slack: [
    withBotOn(slack, makeSlack),
    PERSON,
    DM,
    (fake) => fake.emit(fake.post({ text: "hi", channel: DM, channel_type: "im" })),
  ],
};

for (const [platform, [withBot, alias, id, sayHello]] of Object.entries(CHATS)) {
  it(
    `${platform} keeps sends to a person and to their chat in one order, and lists them under either`,
    withBot(function* ({ gateway, fake, hear }) {
      yield* hear(sayHello(fake));
      gateway.inject(faultAt({ at: "send" }, notSent("transient", "busy")));
      const first = yield* gateway.submit({ account: "bot", to: alias, text: "first" });
      const second = yield* gateway.send({ account: "bot", to: id, text: "second" });
      const { status, updatedAt, message } = (yield* gateway.intents).find(({ id }) => id === first.id);
      expect([status, updatedAt <= second.updatedAt, message.target.id]).toEqual(["sent", true, alias]);
      for (const to of [alias, id]) expect((yield* gateway.run(ask("listIntents", { to }))).items.length).toBe(3);
    }),
  );

  it(
    `${platform} gives a schedule that names the person the session of their chat`,
    withBot(function* ({ gateway, fake, hear, turns }) {
      yield* hear(sayHello(fake));
      const config = { schedules: { s: { account: "bot", to: alias, every: "1m", prompt: "news?" } } };
      const { schedules } = yield* decodeConfig(config, ".");
      yield* Effect.forkScoped(
        gateway.call(Effect.scoped(Effect.zipRight(superviseSchedules(schedules), Effect.never))),
      );
      yield* gateway.until(() => turns.length === 2, "2 minutes");
      expect(turns[1].sessionKey).toBe(turns[0].sessionKey);
    }),
  );
}

onTelegram("Telegram takes a public group's name, in any case, for that group", { groups: "open" }, function* (w) {
  const chat = { id: -1001234567890, type: "supergroup", title: "News", username: "NewsRoom" };
  w.fake.say("/start@waybill_bot", { chat, entities: [{ type: "bot_command", offset: 0, length: 18 }] });
  yield* w.wait("2 seconds");
  const { conversation } = yield* w.submit("later", { to: "@newsroom", sendAt: w.gateway.time.now() + 60_000 });
  expect(conversation).toBe((yield* w.gateway.inbox)[0].conversation);
});

const platform = { isUp: true };
const aliased = (real) => ({
  isAlias: (to) => to.startsWith("user:"),
  directTarget: (id) => ({ kind: "direct", id: `user:${id}` }),
  login: Effect.suspend(() => (platform.isUp ? real.login : notSent("transient", "Connection refused"))),
});

onQa("keeps one order for both addresses before changed settings have logged in", { adapter: aliased }, function* (w) {
  yield* w.say("hi");
  yield* w.wait();
  platform.isUp = false;
  yield* w.restartWith({ maxLength: 100 });
  const sends = [yield* w.submit("first", { to: "user:you" }), yield* w.submit("second")];
  expect(sends.map(({ identity }) => identity)).toEqual(["unbound:1", "unbound:1"]);
  expect(sends[0].conversation).toBe(sends[1].conversation);
});
