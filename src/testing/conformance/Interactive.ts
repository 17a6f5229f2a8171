// Cards, choices, forms, commands, mentions and private replies: natively where they are declared, and else in words.
import assert from "node:assert/strict";
import * as Effect from "effect/Effect";
import { type DurableSendIntent, receiptOf } from "../../domain/intent/Intent.js";
import type { MessageCapabilities } from "../../domain/message/Capabilities.js";
import type { Card } from "../../domain/message/Card.js";
import { choicesOf, controlsOf } from "../../domain/message/Controls.js";
import { notSent } from "../../domain/message/Failure.js";
import type { Form } from "../../domain/message/Form.js";
import { withSendContext } from "../../services/outbound/SendContext.js";
import { faultAt } from "../Faults.js";
import type { TestWebhook } from "../Gateway.js";
import type { PlatformUnderTest } from "./Subject.js";
import { ACCOUNT, type Case, type World } from "./World.js";

/** Longer than any platform's callback data. */
const LONG_VALUE = "refund ".repeat(500).trim();

const CARD: Card = {
  title: "Titleword",
  text: "Some **Bodyword**",
  color: "warning",
  fields: [{ label: "Labelword", value: "Valueword" }],
  table: { header: ["Headword"], rows: [["Cellword"]] },
  image: { url: "https://files.example/imageword.png" },
  selects: [{ id: "size", label: "Sizeword", options: [{ label: "Small" }, { label: "Large", value: "l" }] }],
  buttons: [
    { id: "refund", label: "Refund", value: LONG_VALUE, style: "danger" },
    { label: "Track", url: "https://shop.example/linkword" },
  ],
};
const CARD_WORDS = ["Title", "Body", "Label", "Value", "Head", "Cell", "image", "Size", "link"].map(
  (word) => `${word}word`,
);

const FORM: Form = {
  id: "return",
  title: "Return",
  fields: [
    { id: "reason", label: "Reason" },
    { id: "count", label: "Count", type: "number", min: 1 },
    { id: "how", label: "How", options: [{ label: "Post", value: "post" }, { label: "Shop" }] },
  ],
};

const everythingShown = ({ platform }: World): string =>
  JSON.stringify(platform.visible().map(({ text, native }) => [text, native]));

const isNative = ({ batch }: DurableSendIntent): boolean => batch.units.some(({ payload }) => payload.card);

const restart = Effect.fnUntraced(function* ({ gateway }: World): Effect.fn.Return<void, unknown> {
  yield* gateway.restart;
  yield* gateway.until(() => gateway.status(ACCOUNT)?.state === "connected", "5 minutes");
});

/** Posts the webhook, if there is one, and gives the body of its response. */
const post = ({ gateway }: World, happening: Effect.Effect<TestWebhook | undefined>): Effect.Effect<unknown, unknown> =>
  Effect.gen(function* () {
    const hook = yield* happening;
    const answer = hook && (yield* gateway.webhook(ACCOUNT, hook));
    assert((answer?.status ?? 200) < 300, `The webhook was answered with ${answer?.status}`);
    yield* gateway.advance("2 seconds");
    return answer?.body;
  });

const isPressed = ({ batch }: DurableSendIntent): boolean => !batch.units.some(({ payload }) => payload.choicesInWords);

/** Presses the control with this label, or types its number. `alter` forges its token. */
const choose = (
  world: World,
  intent: DurableSendIntent,
  label: string,
  alter = (token: string): string => token,
): Effect.Effect<unknown, unknown> => {
  const controls = controlsOf(intent.message);
  const choices = choicesOf(controls);
  const choice = choices.find((each) => each.label === label);
  assert(choice?.token);
  const { token, opensForm = false } = choice;
  if (!isPressed(intent)) return post(world, world.simulateInbound(String(choices.indexOf(choice) + 1)));
  const { press } = world.platform;
  const shown = world.platform.visible();
  const message = shown.findLast(({ native }) => JSON.stringify(native ?? "").includes(token));
  assert(press && message, `No control that can be pressed holds the token of "${label}": ${everythingShown(world)}`);
  const isOption = intent.batch.units.some(({ payload }) =>
    payload.selects?.some(({ options }) => options.some((option) => option.token === token)),
  );
  return post(world, press({ token: alter(token), message, isOption, opensForm }));
};

const turnsAfterAWhile = (world: World): Effect.Effect<World["turns"]> =>
  Effect.as(world.gateway.advance("15 seconds"), world.turns);

const showsCard: Case = {
  name: "a card shows all of its content, through a crash",
  run: Effect.fnUntraced(function* (world) {
    const { id } = yield* world.gateway.submit(world.request({ text: "Introword", card: CARD }));
    yield* restart(world);
    const intent = yield* world.gateway.settled(id);
    assert(
      intent.status === "sent" && !intent.plainFallback,
      `It ended as ${intent.status}: ${JSON.stringify(intent.trail)}`,
    );
    assert.equal(isNative(intent), world.capabilities.interactive?.cards === true);
    const shown = everythingShown(world);
    for (const word of ["Introword", ...CARD_WORDS, "Small", "Large", "Refund"])
      assert(shown.includes(word), `${word} is not in ${shown}`);
  }),
};

const refusedCard: Case = {
  name: "a card that the platform refuses is sent again in words",
  run: Effect.fnUntraced(function* (world) {
    // The person may speak in a thread.
    if (world.platform.say) yield* world.say("hello");
    const threadId = (yield* turnsAfterAWhile(world))[0]?.conversation.threadId;
    const refusal = notSent("invalid_payload", "Refused");
    world.gateway.inject(faultAt(({ at, phase }) => at === "send" && phase === "before", refusal));
    yield* world.deliver({ card: CARD, threadId });
    const shown = JSON.stringify(world.platform.visible().map(({ text }) => text));
    for (const word of [...CARD_WORDS, "Small", "Refund"]) assert(shown.includes(word), `${word} is not in ${shown}`);
    if (world.platform.say === undefined) return;
    yield* world.say("Large");
    assert.equal((yield* turnsAfterAWhile(world))[1]?.choice?.value, "l");
  }),
};

const editsCard: Case = {
  name: "a card can be edited",
  run: Effect.fnUntraced(function* (world) {
    const receipt = receiptOf(
      yield* world.deliver({ card: { title: "Firing", buttons: [{ label: "Ack", value: "ack" }] } }),
    );
    assert(receipt);
    const edit = withSendContext(world.request({ card: { title: "Resolved" } }), (context) => context.edit(receipt));
    const { status, plainFallback, trail } = yield* world.gateway.run(edit);
    assert(status === "sent" && !plainFallback, JSON.stringify(trail));
    assert.match(everythingShown(world), /Resolved/);
    assert.doesNotMatch(everythingShown(world), /Firing|Ack/);
  }),
};

const choices: Case = {
  name: "a choice comes back with its meaning, once, after a crash",
  run: Effect.fnUntraced(function* (world) {
    const intent = yield* world.deliver({ text: "Choose", card: CARD });
    yield* restart(world);
    if (isPressed(intent))
      yield* choose(world, intent, "Refund", (token) => token.replace(/\.[\w-]+(\.\d+)$/, ".forged$1"));
    for (const label of ["Refund", "Refund", "Large"]) yield* choose(world, intent, label);
    const turns = yield* turnsAfterAWhile(world);
    assert.deepEqual(
      turns.map(({ text, choice }) => [text, choice?.intentId, choice?.id, choice?.label, choice?.value]),
      [
        [LONG_VALUE, intent.id, "refund", "Refund", LONG_VALUE],
        ["l", intent.id, "size", "Large", "l"],
      ],
    );
    assert.equal(turns[0]?.choice?.messageId, receiptOf(intent)?.parts.at(-1)?.platformMessageId);
  }),
};

const forms: Case = {
  name: "a form gives one valid submission, through a crash",
  run: Effect.fnUntraced(function* (world) {
    const { submit } = world.platform;
    const intent = yield* world.deliver({ text: "Sending it back?", form: FORM });
    const answer = yield* choose(world, intent, "Return");
    yield* restart(world);
    if (world.capabilities.interactive?.forms) {
      assert(submit, "The channel declares forms, so its platform must have `submit`");
      for (const Count of ["0", "2", "2"])
        yield* post(world, submit({ Reason: "Too big", Count, How: "Post" }, answer));
    } else {
      for (const [asked, text] of [
        ["Reason", "Too big"],
        ["Count", "0"],
        ["more", "2"],
        ["Shop", "post"],
      ] as const) {
        yield* world.gateway.until(() => everythingShown(world).includes(asked), "5 minutes");
        yield* post(world, world.simulateInbound(text));
      }
    }
    assert.deepEqual(
      (yield* turnsAfterAWhile(world)).map(({ submission }) => [
        submission?.intentId,
        submission?.id,
        submission?.values,
      ]),
      [[intent.id, "return", { reason: "Too big", count: 2, how: "post" }]],
    );
  }),
};

const commands: Case = {
  name: "a command reaches the agent once, through a crash, and /help lists it",
  settings: { commands: { status: "Statusword" } },
  run: Effect.fnUntraced(function* (world) {
    const { gateway, platform, account } = world;
    const use = (name: string, text: string): Effect.Effect<unknown, unknown> =>
      post(world, platform.command?.(name, text) ?? world.simulateInbound(`/${name} ${text}`.trim()));
    yield* use("status", "A 17");
    yield* restart(world);
    yield* use("help", "");
    yield* gateway.until(() => world.showing("Statusword").length > 0, "5 minutes");
    assert.deepEqual(
      world.turns.map(({ command }) => command),
      [{ name: "status", text: "A 17" }],
    );
    if (account.adapter.registerCommands) assert.deepEqual(platform.menu?.().slice(0, 2), ["status", "help"]);
  }),
};

const mentions: Case = {
  name: "an agent can mention the person it answers, and text alone notifies nobody",
  run: Effect.fnUntraced(function* (world) {
    yield* world.say("ping me");
    yield* world.gateway.until(() => world.showing("pong").length > 0, "5 minutes");
    const { sender, conversation } = world.turns[0] ?? assert.fail("There was no turn");
    const [pong] = world.showing("pong");
    // Some platforms have mentions only in groups.
    if (world.capabilities.interactive?.mentions && (conversation.kind !== "direct" || pong?.mentions?.length))
      assert.deepEqual(pong?.mentions, [sender.id]);
    else {
      const names = [sender.name, sender.username, sender.id].flatMap((name) => name?.replace(/^@/, "") ?? []);
      assert(
        names.some((name) => pong?.text.includes(name)),
        `Nobody is named in ${pong?.text}`,
      );
    }
    const spellings = [sender.id, sender.username, "here", "all"].map((name) => `@${name} <@${name}> <${name}>`);
    yield* world.deliver({ text: `quiet ${spellings.join(" ")}` });
    assert.deepEqual(world.showing("quiet")[0]?.mentions ?? [], []);
  }),
};

const privateReplies: Case = {
  name: "a private reply is hidden, sent to the direct chat or refused, and never public",
  run: Effect.fnUntraced(function* (world) {
    const { gateway } = world;
    yield* world.say("whisper");
    const { sender, conversation } = (yield* turnsAfterAWhile(world))[0] ?? assert.fail("There was no turn");
    yield* Effect.either(gateway.submit(world.request({ text: "hush", privateTo: sender.id })));
    yield* restart(world);
    yield* gateway.advance("1 minute");
    const sent = (yield* gateway.intents).filter(({ message }) => message.body.text === "hush");
    for (const { message, status } of sent) {
      if (message.privateTo === undefined) assert.equal(message.target.kind, "direct");
      else
        assert(
          status === "sent" && world.showing("hush").some(({ privateTo }) => privateTo === sender.id),
          `It is ${status}, and not hidden`,
        );
    }
    if (conversation.kind === "direct")
      assert(world.showing("hush").length > 0, "An answer in a direct chat is private already");
    else if (typeof world.account.adapter.directTarget?.(sender.id) === "object")
      assert(sent.length > 0, "It could have gone to the direct chat");
    const inPublic = world.showing("hush").filter(({ privateTo }) => privateTo === undefined);
    if (sent.every(({ message }) => message.privateTo !== undefined)) assert.deepEqual(inPublic, []);
  }),
};

export const interactiveCases = (
  { interactive, live }: MessageCapabilities,
  platform: PlatformUnderTest,
): ReadonlyArray<Case | false | undefined> => {
  const receives = platform.say !== undefined;
  // A channel that has only the buttons which it always had reports their values, and needs no `press`.
  const reportsValues =
    interactive?.buttons &&
    !interactive.buttonsType &&
    !(interactive.selects || interactive.cards || interactive.forms);
  const canChoose = receives && (!reportsValues || platform.press !== undefined);
  return [
    (!reportsValues || platform.press !== undefined) && showsCard,
    interactive?.cards && refusedCard,
    live?.edit && editsCard,
    canChoose && choices,
    canChoose && forms,
    receives && commands,
    receives && mentions,
    receives && privateReplies,
  ];
};
