import { describe, expect, it } from "@effect/vitest";
import * as Effect from "effect/Effect";
import telegram from "../../../src/channels/telegram/index.js";
import { play, withBotOn } from "../../support/withBot.js";
import { ALICE, makeTelegramFake, TOKEN } from "./fake.js";

const BOB = { id: 1002, is_bot: false, first_name: "Bob" };
const LISTED = { dm: "pairing", groups: "allowlist", allowFrom: [ALICE.id] };

const withBot = withBotOn(telegram, (now) => {
  const api = makeTelegramFake();
  let queries = 0;
  const push = (kind, text, fields) =>
    Effect.sync(() => {
      const message = { message_id: 7, from: ALICE, chat: { id: BOB.id, type: "private" }, date: now() / 1000, text };
      api.push({ [kind]: { ...message, ...fields } });
    });
  return {
    api,
    transports: api,
    config: { token: TOKEN },
    violations: () => api.violations,
    push,
    mention: (text, fields) => push("guest_message", text, { guest_query_id: String(++queries), ...fields }),
    answers: () => [...api.guestAnswers.values()].map(({ text }) => text),
    toChats: () => api.calls.filter(({ params }) => params.chat_id !== undefined),
  };
});

describe("Telegram's guest mode", () => {
  it(
    "answers a listed person where they asked, in a session apart from their direct chat, and never by chat id",
    withBot(
      function* ({ fake, hear, turns, reasons }) {
        yield* hear(fake.mention("hello"));
        yield* hear(fake.mention("me too", { from: BOB, chat: { id: ALICE.id, type: "private" } }));
        expect([fake.answers(), fake.toChats()]).toEqual([["re: hello"], []]);
        expect((yield* reasons).toSorted()).toEqual(["answered", "sender_not_allowed"]);
        yield* hear(Effect.sync(() => void fake.api.say("in private")));
        expect(turns[1].sessionKey).not.toBe(turns[0].sessionKey);
      },
      { settings: LISTED },
    ),
  );

  it(
    "admits a group by its id",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.mention("hello", { from: BOB, chat: { id: -100, type: "supergroup" } }));
        expect(fake.answers()).toEqual(["re: hello"]);
      },
      { settings: { ...LISTED, allowGroups: [-100] } },
    ),
  );

  it(
    "claims the query for a slow turn, then shows all its messages in that one, with buttons as words",
    withBot(
      function* ({ gateway, fake, hear }) {
        yield* hear(fake.mention("hello"), 19);
        expect(fake.answers()).toEqual(["…"]);
        yield* gateway.advance("2 minutes");
        const [{ text, entities }] = fake.api.guestAnswers.values();
        expect(text).toMatch(/^Checking\.\n\nIt is late\.\n+.*Go/s);
        expect(entities.map(({ offset, length }) => text.slice(offset, offset + length))).toEqual(["late"]);
        expect([fake.toChats(), (yield* gateway.intents).map(({ status }) => status)]).toEqual([[], ["sent", "sent"]]);
      },
      {
        answer: () =>
          play(20, { type: "block", text: "Checking." }, 5, "It is ", 70, {
            type: "final",
            text: "It is **late**.",
            buttons: [{ label: "Go", value: "go" }],
          }),
      },
    ),
  );

  it.each([
    ["its placeholder", [20, { type: "final", text: "Done." }], "…", "Done."],
    [
      "an earlier message",
      [{ type: "block", text: "Checking." }, 20, { type: "final", text: "Done." }],
      "Checking.",
      "Checking.\n\nDone.",
    ],
  ])("finishes an answer after a crash that follows %s", (_, steps, before, after) =>
    withBot(
      function* ({ gateway, fake, hear }) {
        yield* hear(fake.mention("hello"), 19);
        expect(fake.answers()).toEqual([before]);
        yield* gateway.restart;
        yield* gateway.advance("2 minutes");
        expect(fake.answers()).toEqual([after]);
      },
      { answer: () => play(...steps) },
    )(),
  );

  it(
    "shows the start of an answer that is too long, and records why the rest failed",
    withBot(
      function* ({ gateway, fake, hear }) {
        yield* hear(fake.mention("hello"), 20);
        expect(fake.answers()).toEqual(["a".repeat(3000)]);
        expect(yield* gateway.intents).toMatchObject([{ status: "failed", failure: { kind: "permission" } }]);
      },
      { answer: () => play({ type: "final", text: `${"a".repeat(3000)}\n\n${"b".repeat(3000)}` }) },
    ),
  );
});

it(
  "Telegram: a business message is recorded without its text, and not answered",
  withBot(function* ({ gateway, fake, hear, turns }) {
    yield* hear(fake.push("business_message", "for the owner", { business_connection_id: "b1" }));
    const records = yield* gateway.inbox;
    expect(records).toMatchObject([{ status: "dropped", reason: expect.stringContaining("business") }]);
    expect([turns, fake.toChats(), JSON.stringify(records).includes("owner")]).toEqual([[], [], false]);
    expect(fake.api.calls.at(-1).params.allowed_updates).toContain("business_message");
  }),
);
