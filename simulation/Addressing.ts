// Chats with two addresses, replies that the platform hides from a group, late messages, and the command menu.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { PRIVATE_GROUPS } from "./Channel.js";
import { allSent, guestWrites, type Scenario, untilAnswered } from "./Scenario.js";
import { COMMANDS } from "./SendOptions.js";
import { type ExpectedMessage, wordsIn } from "./World.js";

const GUESTS = "member";
/** Past `maxEventAge`, and under the week after which nobody is told, however wrong the gateway's clock is. */
const LATE_BY_MS = 4 * 24 * 3_600_000;

export const makeAddressing = (account: SimulatedAccount): Scenario => {
  const { world, platform } = account;
  const { random, note, violate } = world;
  /** By guest, the word that the agent answers with. */
  const answers = new Map<string, string>();
  /** By group, what to do once the agent's answer there has taught the gateway the group's alias. */
  const onceAnswered = new Map<string, () => void>();
  /** By the chat of a late message, the sends that have been shown there. */
  const notices = new Map<string, { readonly sends: Set<string>; readonly isOwed: boolean }>();
  let count = 0;

  platform.watch(({ chat, id, text }, { message }) => {
    onceAnswered.get(chat)?.();
    onceAnswered.delete(chat);
    notices.get(chat)?.sends.add(message.id);
    // The notice of a failed turn has no words, and is for the whole group.
    if (!chat.startsWith(PRIVATE_GROUPS) || wordsIn(text).length === 0) return;
    note(`post ${id} is shown to ${message.privateTo ?? "everyone"}`);
    if (message.privateTo !== chat.replace(PRIVATE_GROUPS, GUESTS)) violate("private message shown", `post ${id}`);
  });

  const expectWord = (chat: string, answers?: string): ExpectedMessage => {
    const expected = { chat, words: [world.nextWord()], answers, afterFaults: !world.injectingFaults };
    world.expectedMessages.push(expected);
    return expected;
  };

  const writeIn = (group: string, guest: string, chatAliases?: ReadonlyArray<string>): void => {
    answers.set(guest, expectWord(group, guest).words.join());
    guestWrites(account, guest, { id: guest, text: "hello", target: { kind: "group", id: group }, chatAliases });
  };

  /** The account's usual rules require these to arrive in order, as one conversation's sends do. */
  const sendToBothAddresses = Effect.fnUntraced(function* (gateway: TestGateway, group: string) {
    for (const id of [`@${group}`, group, `@${group}`]) {
      const expected = expectWord(group);
      const text = expected.words.join();
      const request = { account: account.id, to: { kind: "group", id }, text, idempotencyKey: text } as const;
      const submit = Effect.flatMap(Outbox, (outbox) => Effect.as(outbox.submit(request), true));
      const unlessRefused = Effect.catchTag(submit, "InvalidMessage", () => Effect.succeed(false));
      expected.offered = note(`a caller sends ${text} to the address ${id}`);
      if (yield* untilAnswered(world, gateway, unlessRefused)) expected.accepted = note(`${text} is accepted`);
    }
  });

  const useOne = (gateway: TestGateway, number: number): void => {
    const guest = `${GUESTS}${number}`;
    switch (random.oneOf(["alias", "private", "late"])) {
      case "alias": {
        const group = `club${number}`;
        const send = Effect.delay(sendToBothAddresses(gateway, group), 1);
        onceAnswered.set(group, () => world.fork(world.awaited("sends to an alias", send)));
        writeIn(group, guest, [`@${group}`]);
        break;
      }
      case "private":
        writeIn(`${PRIVATE_GROUPS}${number}`, guest);
        break;
      case "late":
        // A bug in the sending hook refuses the notice, and that is only logged.
        notices.set(guest, { sends: new Set(), isOwed: world.setup.defectRate === 0 || !world.injectingFaults });
        guestWrites(account, guest, { id: guest, text: "days ago", timestamp: world.now() - LATE_BY_MS });
    }
  };

  const hasMenu = (): boolean => [...Object.keys(COMMANDS), "help"].every((name) => platform.menu.has(name));

  return {
    chance: 0.06,
    act: (gateway) => Effect.sync(() => useOne(gateway, count++)),
    agent: {
      guests: GUESTS,
      run: ({ sender, conversation }) => {
        if (notices.has(sender.id)) violate("late message answered", sender.id);
        const privateTo = conversation.id.startsWith(PRIVATE_GROUPS) ? sender.id : undefined;
        return Stream.succeed<AgentEvent>({ type: "final", text: answers.get(sender.id) ?? "", privateTo });
      },
    },
    // The menu is emptied, so that the last gateway has to have filled it.
    beforeStart: Effect.sync(() => platform.menu.clear()),
    whenQuiet: (gateway) =>
      Effect.map(gateway.time.runUntil(hasMenu, "10 minutes"), (isShown) => {
        if (isShown) note("the menu has the commands");
        else violate("no command menu", `it has ${[...platform.menu]}`);
      }),
    judge: (outcomes) => {
      for (const [chat, { sends, isOwed }] of notices) {
        if (sends.size > 1) violate("said twice", `the notice of a late message in ${chat}`);
        if (sends.size === 0 && isOwed && !outcomes.hasFailed(chat) && allSent(outcomes, account, chat))
          violate("lost", `the notice of a late message in ${chat}`);
      }
    },
  };
};
