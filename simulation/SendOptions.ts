// Callers who reply to a send, mention, send privately, or change a send that waits. And people who use a command.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { SendRequest } from "../src/domain/intent/SendRequest.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { changeMessage } from "../src/services/admin/SentMessages.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { guestWrites, type Scenario, untilAnswered } from "./Scenario.js";
import type { ExpectedMessage } from "./World.js";

export const COMMANDS = { order: "Orders something" };

export const makeSendOptions = (account: SimulatedAccount): Scenario => {
  const { world, platform } = account;
  const { random, note, violate } = world;
  /** The chats whose one send was changed before any of it had left. */
  const changed = new Set<string>();
  let count = 0;
  platform.watch(({ chat, text }) => {
    if (text === "first text" && changed.has(chat)) violate("change ignored", `the send to ${chat}`);
  });

  /** Gives its id. An injected defect or a wrong clock can have it refused. */
  const submit = (gateway: TestGateway, request: Omit<SendRequest, "account">): Effect.Effect<string | undefined> => {
    const keyed = { ...request, account: account.id, idempotencyKey: `option${count++}` };
    const accepted = Effect.flatMap(Outbox, (outbox) => Effect.map(outbox.submit(keyed), ({ id }) => id));
    return untilAnswered(
      world,
      gateway,
      Effect.catchTag(accepted, "InvalidMessage", () => Effect.succeed(undefined)),
    );
  };

  const send = Effect.fnUntraced(function* (gateway: TestGateway, chat: string, options: Partial<SendRequest>) {
    const word = world.nextWord();
    // A reply can depend on a send that was made during the faults.
    const expected: ExpectedMessage = { chat, words: [word], afterFaults: false };
    world.expectedMessages.push(expected);
    expected.offered = note(`a caller sends ${word} with ${Object.keys(options)}`);
    const id = yield* submit(gateway, { to: { kind: "direct", id: chat }, text: word, ...options });
    if (id) expected.accepted = note(`${word} is accepted as ${id}`);
    return id;
  });

  const sendAndChange = Effect.fnUntraced(function* (gateway: TestGateway, chat: string) {
    const id = yield* submit(gateway, {
      to: { kind: "direct", id: chat },
      text: "first text",
      sendAt: world.now() + 2000,
    });
    if (id === undefined) return;
    yield* Effect.sleep(random.between(0, 3000));
    const change = random.happens(0.5)
      ? changeMessage("edit", { id }, { text: "new text" })
      : changeMessage("delete", { id });
    // It asks once, since a repeated change would be another change.
    const carrier = yield* Effect.option(Effect.sandbox(gateway.call(change)));
    if (carrier._tag === "None" || carrier.value.id !== id) return;
    note(`the send to ${chat} is changed while it waits`);
    changed.add(chat);
  });

  const useOne: Scenario["act"] = Effect.fnUntraced(function* (gateway) {
    const chat = `shopper${count++}`;
    switch (random.oneOf(["reply", "private", "change", "change", "command"])) {
      case "reply":
        yield* send(gateway, chat, { replyToId: yield* send(gateway, chat, { mentions: [chat] }) });
        return;
      case "private":
        // The channel cannot hide a message in this group, so it must go to the person's own chat.
        yield* send(gateway, chat, { to: { kind: "group", id: "shoppers" }, privateTo: chat });
        return;
      case "change":
        return yield* sendAndChange(gateway, chat);
      case "command": {
        const word = world.nextWord();
        world.expectedMessages.push({ chat, words: [word], answers: chat, afterFaults: !world.injectingFaults });
        guestWrites(account, chat, { id: chat, text: `/order ${word}` });
      }
    }
  });

  return {
    chance: 0.08,
    act: (gateway) => world.awaited("a send with options", useOne(gateway)),
    agent: {
      guests: "shopper",
      run: ({ command }) => Stream.succeed<AgentEvent>({ type: "final", text: command?.text ?? "That is no command" }),
    },
  };
};
