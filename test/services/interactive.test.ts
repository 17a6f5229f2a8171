import { describe, expect, it } from "@effect/vitest";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import * as Layer from "effect/Layer";
import * as Stream from "effect/Stream";
import { receiptOf } from "../../src/domain/intent/Intent.js";
import { parseMarkdown, splitDocument, toPlainText } from "../../src/domain/markdown/index.js";
import { mentionedIn, withMentions } from "../../src/domain/markdown/mentions.js";
import { matchTyped } from "../../src/domain/message/TypedChoice.js";
import { CommandSettings } from "../../src/domain/settings/CommandSettings.js";
import { CARD_INSTRUCTIONS, instructedInEachTurn, withCardBlocks } from "../../src/layers/agents/cardBlocks.js";
import { Adapter, decodeStrictly, problemsInWords } from "../../src/sdk/index.js";
import { broadcast } from "../../src/services/automation/Broadcast.js";
import { withSendContext } from "../../src/services/outbound/SendContext.js";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { play, withBotOn } from "../support/withBot.js";

/** The local chat, with its interactive capabilities replaced if `interactive` is given. */
const chat = (_now, { interactive, canSendPrivately, ...config } = {}) => {
  const room = makeQaRoom();
  const qa = qaChannel(room);
  const narrowed = (built) => {
    const real = Context.get(built, Adapter);
    const adapter = canSendPrivately ? { ...real, send: { ...real.send, canSendPrivately } } : real;
    return Context.make(
      Adapter,
      interactive ? { ...adapter, capabilities: { ...adapter.capabilities, interactive } } : adapter,
    );
  };
  const say = (text, fields) =>
    Effect.sync(() => ({ fromOperator: true, body: { id: room.nextId(), text, ...fields } }));
  return {
    config,
    channel: { ...qa, layer: (given) => Layer.map(qa.layer(given), narrowed) },
    to: "you",
    room,
    say,
    press: (intent, index, fields, values) =>
      say("", { press: { token: intent.batch.units.at(-1).payload.buttons[index].token, values }, ...fields }),
    visible: (conversation = "you") => room.visible(conversation),
  };
};
const withBot = withBotOn(undefined, chat);
const IN_WORDS = { fake: { interactive: {} } };
const inGroup = (sender, fields) => ({ conversation: "team", sender, ...fields });
const TEAM = { kind: "group", id: "team" };
const buttons = [
  { label: "Tea", value: "tea" },
  { label: "Coffee", value: "coffee" },
];
const chosen = (turns) => turns.map(({ text, choice }) => (choice ? `chose ${choice.value}` : text));

describe("bad input", () => {
  const field = { id: "a", label: "A" };
  it(
    "is refused when it is submitted, naming the field",
    withBot(function* ({ gateway, send }) {
      for (const [content, problem] of [
        [{ card: {} }, /"card" needs a title/],
        [{ card: { title: "x".repeat(257) } }, /"card.title" is longer than 256/],
        [{ card: { title: "x", colour: "red" } }, /"card.colour".*Did you mean "color"/],
        [{ card: { title: "x", color: "red" } }, /"card.color" expected info/],
        [{ card: { image: { url: "file:///etc/passwd" } } }, /"card.image.url" expected an http/],
        [{ card: { table: { header: ["a", "b"], rows: [["1"]] } } }, /"card.table.rows.0" must have 2 cells/],
        [{ card: { title: "x", buttons: [{ label: "Go" }] } }, /"card.buttons.0.value" is required/],
        [{ card: { selects: [{ label: "S", options: [] }] } }, /"card.selects.0.options" is empty/],
        [{ form: { title: "F", fields: [field, field] } }, /"form.fields.1.id" is used twice/],
        [{ form: { title: "F", fields: [{ ...field, type: "select" }] } }, /"form.fields.0.options" is required/],
        [{ form: { title: "F", fields: [{ ...field, min: 1 }] } }, /"form.fields.0.min" is only for a number/],
        [{ text: "x", mentions: ["<!everyone>"] }, /"mentions.0"/],
        [{ template: { name: "t", language: "en" } }, /qa has no templates/],
      ])
        expect((yield* Effect.flip(send(content))).message).toMatch(problem);
      expect(yield* gateway.intents).toEqual([]);
    }),
  );

  it(
    "in an agent's card fails its turn, naming the field",
    withBot(
      function* ({ fake, hear, reasons }) {
        yield* hear(fake.say("hi"));
        expect((yield* reasons)[0]).toMatch(/"card.subtitle" is not a known key/);
      },
      { answer: () => play({ type: "final", card: { title: "x", subtitle: "y" } }) },
    ),
  );

  it("in commands names the command", () => {
    const problem = (commands) => problemsInWords(decodeStrictly(CommandSettings, commands).left);
    expect(problem({ "/status": "x" })).toMatch(/"\/status" must be a lower-case letter/);
    expect(problem({ stop: "x" })).toMatch(/"stop" is a built-in/);
  });
});

describe("a press", () => {
  it(
    "works before its message's receipt is stored",
    withBot(function* ({ fake, gateway, hear, turns }) {
      fake.room.fail({ answer: "hang", accepted: true });
      const sending = yield* gateway.submit({ account: "bot", to: "you", text: "Which?", buttons });
      yield* hear(fake.press(sending, 1), 1);
      expect([(yield* gateway.intents)[0].status, chosen(turns)]).toEqual(["sending", ["chose coffee"]]);
    }),
  );

  it(
    "that goes back to an earlier choice counts, and so does one on each copy of a broadcast",
    withBot(function* ({ fake, gateway, hear, turns }) {
      const targets = ["ann", "bo"].map((to) => ({ account: "bot", to }));
      yield* gateway.run(broadcast({ targets, card: { title: "Which?", buttons } }));
      yield* gateway.advance("5 seconds");
      const [ann, bo] = (yield* gateway.intents).toSorted((a, b) => a.conversation.localeCompare(b.conversation));
      for (const index of [0, 1, 0, 0]) yield* hear(fake.press(ann, index, { sender: "ann" }), 1);
      yield* hear(fake.press(bo, 0, { sender: "bo" }));
      expect(turns.map(({ sender, text }) => `${sender.id} ${text}`)).toEqual([
        "ann tea",
        "ann coffee",
        "ann tea",
        "bo tea",
      ]);
    }),
  );

  it(
    "counts once if it comes twice at the same moment or while its turn runs, and again later",
    withBot(
      function* ({ fake, gateway, hear, send, turns }) {
        const sent = yield* send({ text: "Which?", buttons });
        const hooks = yield* Effect.all([fake.press(sent, 0), fake.press(sent, 0)]);
        yield* Effect.forEach(hooks, (hook) => gateway.webhook("bot", hook), { concurrency: 2 });
        yield* gateway.advance("20 seconds");
        yield* hear(fake.press(sent, 0), 30);
        expect(turns).toHaveLength(1);
        yield* gateway.webhook("bot", hooks[1]);
        yield* hear(fake.press(sent, 0));
        expect(chosen(turns)).toEqual(["chose tea", "chose tea"]);
      },
      { answer: () => play(30, "done") },
    ),
  );

  it(
    "starts nothing from another chat, from a stranger, or once an edit has withdrawn it",
    withBot(
      function* ({ fake, gateway, hear, reasons, send, turns }) {
        const sent = yield* send({ text: "Which?", buttons });
        yield* hear(fake.press(sent, 0, { sender: "ann" }));
        yield* hear(fake.press(sent, 0, { sender: "stranger" }));
        // The edit's id then sorts before the message's.
        gateway.time.stepClock(-3_600_000);
        const edit = { account: "bot", to: "you", text: "No tea left", buttons: buttons.slice(1) };
        yield* gateway.run(withSendContext(edit, (context) => context.edit(receiptOf(sent))));
        expect((yield* hear(fake.press(sent, 0))).body.notice).toBe("That is no longer available.");
        yield* hear(fake.press(sent, 1));
        expect(chosen(turns)).toEqual(["chose coffee"]);
        expect((yield* reasons).slice(0, 3)).toEqual([
          "choice_not_offered",
          "sender_not_allowed",
          "choice_not_offered",
        ]);
      },
      { settings: { dm: "allowlist", allowFrom: ["you", "ann"] } },
    ),
  );
});

describe("choices in words", () => {
  it("are matched as people type them, and never by a number that could mean two things", () => {
    expect(["2", " 2. ", "２", "#2", "COFFEE!", "2. coffee"].map((text) => matchTyped(buttons, text)?.value)).toEqual(
      Array(6).fill("coffee"),
    );
    expect(["3", "0", "", "2 coffees"].map((text) => matchTyped(buttons, text))).toEqual(Array(4).fill(undefined));
    expect(matchTyped([{ label: "2" }, { label: "3" }], "2")).toEqual({ label: "2" });
  });

  it(
    "end for a person who answers or changes the subject, unless they quote the message",
    withBot(function* ({ fake, hear, send, texts, turns }) {
      const first = yield* send({ text: "Which?", buttons });
      expect(texts()[0]).toBe("Which?\n\n1. Tea\n2. Coffee\nReply with a number.");
      for (const text of ["2", "1"]) yield* hear(fake.say(text));
      yield* send({ text: "And now?", buttons });
      for (const text of ["How much is it?", "2"]) yield* hear(fake.say(text));
      yield* hear(fake.say("1", { quote: { messageId: receiptOf(first).platformMessageIds[0], text: "Which?" } }));
      expect(chosen(turns)).toEqual(["chose coffee", "1", "How much is it?", "2", "chose tea"]);
    }, IN_WORDS),
  );

  it(
    "in a group need no mention for ten minutes",
    withBot(function* ({ fake, hear, send, turns }) {
      yield* send({ to: TEAM, text: "Which?", buttons });
      yield* hear(fake.say("1", inGroup("ann")), 11 * 60);
      yield* hear(fake.say("2", inGroup("bo")));
      yield* hear(fake.say("2", inGroup("cy", { mentioned: true })));
      expect(turns.map(({ sender, choice }) => [sender.id, choice.value])).toEqual([
        ["ann", "tea"],
        ["cy", "coffee"],
      ]);
    }, IN_WORDS),
  );
});

describe("a form", () => {
  const fields = [
    { id: "note", label: "Note", optional: true, maxLength: 5 },
    { id: "gift", label: "Gift", type: "boolean" },
  ];
  const form = { title: "Order", fields };

  it(
    "is asked field by field while a turn runs, for each person apart, and can be skipped or cancelled",
    withBot(
      function* ({ fake, gateway, hear, send, turns }) {
        const sent = yield* send({ to: TEAM, form });
        yield* hear(fake.say("think hard", inGroup("cy", { mentioned: true })), 1);
        for (const person of ["ann", "bo"]) yield* hear(fake.press(sent, 0, inGroup(person)), 1);
        for (const [person, text] of [
          ["ann", "too long"],
          ["bo", "Cancel"],
          ["ann", "skip"],
          ["bo", "no"],
          ["ann", "yes"],
        ])
          yield* hear(fake.say(text, inGroup(person)), 1);
        expect(fake.visible("team").map(({ text }) => text.split("\n")[0])).toEqual([
          "Order",
          "Order (1/2): Note",
          "Order (1/2): Note",
          "Use at most 5 characters.",
          "Cancelled. Nothing was submitted.",
          "Order (2/2): Gift",
        ]);
        yield* gateway.advance("1 minute");
        expect(turns.slice(1).map(({ sender, text, submission }) => [sender.id, text, submission.values])).toEqual([
          ["ann", "Order\nGift: true", { gift: true }],
        ]);
      },
      { answer: () => play(30, { type: "final", text: "NO_REPLY" }) },
    ),
  );

  it(
    "stays open while the clock is briefly days ahead",
    withBot(
      function* ({ fake, gateway, hear, send, turns }) {
        yield* hear(fake.press(yield* send({ form }), 0), 1);
        gateway.time.stepClock(50 * 3_600_000);
        for (const text of ["red", "yes"]) yield* hear(fake.say(text), 1);
        expect(turns.map(({ submission }) => submission?.values)).toEqual([{ note: "red", gift: true }]);
      },
      { fake: { interactive: { buttons: true } } },
    ),
  );

  it(
    "that is private takes its answers from the direct chat to which its questions go",
    withBot(
      function* ({ fake, hear, send, turns }) {
        const sent = yield* send({ to: TEAM, form, privateTo: "ann" });
        yield* hear(fake.press(sent, 0, inGroup("ann")), 1);
        for (const text of ["red", "yes"]) yield* hear(fake.say(text, { conversation: "ann", sender: "ann" }), 1);
        expect(fake.visible("ann").map(({ text }) => text.split("\n")[0])).toEqual([
          "Order (1/2): Note",
          "Order (2/2): Gift",
        ]);
        expect(turns.map(({ conversation, submission }) => [conversation.id, submission.values])).toEqual([
          ["team", { note: "red", gift: true }],
        ]);
      },
      {
        // As on Discord, where only the answer to an interaction can be hidden.
        fake: {
          interactive: { buttons: true, privateReplies: true },
          canSendPrivately: ({ body }) => body.form !== undefined,
        },
        settings: { dm: "disabled" },
      },
    ),
  );

  it(
    "answers turn.ask, in words and across a restart",
    withBot(
      function* ({ fake, gateway, hear, texts }) {
        for (const text of ["hi", "1", "red"]) yield* hear(fake.say(text));
        yield* gateway.restart;
        yield* hear(fake.say("no"), 30);
        expect(texts().at(-1)).toBe("red false");
      },
      {
        ...IN_WORDS,
        answer: (turn) =>
          Effect.map(turn.ask({ text: "Details?", form }), ({ values }) => ({
            type: "final",
            text: `${values.note} ${values.gift}`,
          })),
      },
    ),
  );

  it(
    "opens as a modal while a turn runs, and an invalid submission says what is wrong",
    withBot(
      function* ({ fake, hear, send, turns }) {
        const sent = yield* send({ form });
        yield* hear(fake.say("think hard"), 1);
        expect((yield* hear(fake.press(sent, 0), 0)).body.form).toMatchObject({
          title: "Order",
          fields: [{ required: false }, { options: [{ label: "Yes" }, { label: "No" }] }],
        });
        const { body } = yield* hear(fake.press(sent, 0, {}, { note: "too long", gift: "7" }), 60);
        expect(body.errors).toEqual({ note: "Use at most 5 characters.", gift: "Choose one of the options." });
        expect(turns).toHaveLength(1);
      },
      { fake: { cards: true }, answer: () => play(30, "done") },
    ),
  );
});

describe("commands", () => {
  const commands = { "order-status": "Show an order", pay: { description: "Show my pay", private: true } };

  it(
    "need no mention, pass access, and leave other texts alone",
    withBot(
      function* ({ fake, hear, turns }) {
        for (const text of ["/Order_Status  A 17 ", "!order-status", "/unknown", "/help me"])
          yield* hear(fake.say(text, inGroup("ann")));
        yield* hear(fake.say("/order-status", inGroup("stranger")));
        expect(turns.map(({ command }) => command)).toEqual([
          { name: "order-status", text: "A 17" },
          { name: "order-status", text: "" },
        ]);
        yield* hear(fake.say("!help", inGroup("ann")));
        expect(fake.visible("team").at(-1).text).toMatch(
          /^!order-status: Show an order\n!pay: Show my pay\n!help: .*\n!new: /,
        );
      },
      { settings: { commands, groups: "allowlist", allowFrom: ["ann"] } },
    ),
  );

  it(
    "that are private show nothing in the group, not even a preview",
    withBot(
      function* ({ fake, hear }) {
        yield* hear(fake.say("/pay", inGroup("ann")), 20);
        expect(
          fake.room
            .all()
            .filter(({ fromBot }) => fromBot)
            .map(({ conversation, text }) => [conversation, text]),
        ).toEqual([["ann", "You earn a lot"]]);
      },
      { settings: { commands }, answer: () => play("You earn", 5, " a lot", 5) },
    ),
  );
});

it(
  "a private answer goes to the direct chat, its draft is removed from the group, and it cannot be edited",
  withBot(
    function* ({ fake, gateway, hear, send }) {
      yield* hear(fake.say("my code?", inGroup("ann", { mentioned: true })), 20);
      expect([fake.visible("team"), fake.visible("ann").map(({ text }) => text)]).toEqual([[], ["1234"]]);
      const receipt = receiptOf(yield* send({ to: TEAM, text: "public" }));
      const edit = withSendContext({ account: "bot", to: TEAM, text: "secret", privateTo: "ann" }, (context) =>
        context.edit(receipt),
      );
      expect((yield* Effect.flip(gateway.run(edit))).message).toMatch(/private reply cannot be edited/);
    },
    { answer: ({ sender }) => play("Let me look that up", 5, { type: "final", text: "1234", privateTo: sender.id }) },
  ),
);

describe("mentions", () => {
  const ann = { id: "U1", name: "Ann" };
  it("stand where the text names the person, and else at its start", () => {
    const shown = (text) => toPlainText(withMentions(parseMarkdown(text), [ann]));
    expect(["Hi <@U1>!", "Hi @U1.", "Hi @Ann", "Hi @U12, `@U1` and a@U1"].map(shown)).toEqual([
      "Hi @Ann!",
      "Hi @Ann.",
      "Hi @Ann",
      "@Ann Hi @U12, @U1 and a@U1",
    ]);
  });

  it("are of exactly the listed people, whatever the text and however it is split", () => {
    const pieces = FastCheck.array(
      FastCheck.constantFrom("@U1", "<@U2>", "@all", "word", " ", "\n", "\n- ", "**", "`", "\n> "),
      { maxLength: 30 },
    );
    FastCheck.assert(
      FastCheck.property(pieces, (all) => {
        const parts = splitDocument(withMentions(parseMarkdown(all.join("")), [ann]), {
          maxLength: 20,
          measure: (part) => toPlainText(part).length,
        });
        expect(new Set(parts.flatMap(mentionedIn))).toEqual(new Set(["U1"]));
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

describe("a model's card block", () => {
  const answering = (text) =>
    withCardBlocks({
      run: (_turn, { output }) => {
        for (const piece of text) output.append(piece);
        return Stream.succeed({ type: "final" });
      },
    }).run;
  const block = (json) => `Here:\n\`\`\`waybill\n${json}\n\`\`\``;

  it(
    "becomes a card that no preview shows as JSON, and that the transcript remembers",
    withBot(
      function* ({ fake, gateway, hear, turns }) {
        yield* hear(fake.say("hi"));
        expect(fake.visible()).toMatchObject([{ text: "@you Here:", card: { title: "Order 7" } }]);
        expect((yield* gateway.run(turns[0].transcript)).at(-1).text).toBe("Here:\n\n**Order 7**");
        const streamed = [];
        yield* Stream.runDrain(
          answering(block("{}"))(turns[0], { output: { append: (text) => !streamed.push(text) } }),
        );
        expect(streamed.join("")).toBe("Here:\n");
      },
      { fake: { cards: true }, answer: answering(block('{"card": {"title": "Order 7"}, "mention": true}')) },
    ),
  );

  it("leaves the agent its host", () => {
    const given = [];
    const inner = { run: (_turn, host) => given.push(host) && Stream.empty };
    Effect.runSync(Stream.runDrain(withCardBlocks(instructedInEachTurn(inner)).run({ text: "hi" }, { agent: "main" })));
    expect(given).toMatchObject([{ agent: "main" }]);
  });

  it("is explained in each turn of an agent that has no system prompt, except in a command", () => {
    const heard = (text) => instructedInEachTurn({ run: (turn) => turn.text }).run({ text });
    expect([heard("hi"), heard("/compact")]).toEqual([`hi\n\n${CARD_INSTRUCTIONS}`, "/compact"]);
  });

  it(
    "stays text if it is not valid, so it cannot notify anyone else",
    withBot(
      function* ({ fake, gateway, hear, texts }) {
        yield* hear(fake.say("hi"));
        expect(texts()[0]).toContain('{"mentions": ["boss"]}');
        expect(gateway.logs.join()).toMatch(/mentions.* is not a known key/);
      },
      { answer: answering(block('{"mentions": ["boss"]}')) },
    ),
  );
});
