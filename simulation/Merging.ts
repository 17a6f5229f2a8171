// People who write several quick messages. The agent repeats the words of each turn, so each must show exactly once.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { mergedInto } from "../src/domain/inbox/InboxMachine.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { SimulatedAccount } from "./Account.js";
import { guestWrites, type Scenario } from "./Scenario.js";
import { type ExpectedMessage, wordsIn } from "./World.js";

export const DEBOUNCE_MS = 800;

/** The account must have `debounce`, and acknowledge an event as soon as it is stored. */
export const makeMerging = (account: SimulatedAccount): Scenario => {
  const { world } = account;
  const { random, note, violate } = world;
  /** By guest: the turns that they have had. */
  const turns = new Map<string, Set<string>>();
  const written = new Map<string, ExpectedMessage>();

  const writeBurst = Effect.fnUntraced(function* (longestGapMs: number) {
    const guest = `typist${turns.size}`;
    turns.set(guest, new Set());
    const marks = random.oneOf([{}, {}, { mayContinue: true }, { albumId: guest }]);
    for (let left = random.between(2, 4); left > 0; left--) {
      const [id, word] = [`${guest}-${left}`, world.nextWord()];
      const expected = { chat: guest, words: [word], answers: id, afterFaults: !world.injectingFaults };
      world.expectedMessages.push(expected);
      written.set(id, expected);
      guestWrites(account, guest, { id, text: word, ...marks });
      yield* Effect.sleep(random.between(0, longestGapMs));
    }
  });

  return {
    chance: 0.04,
    act: () => world.awaited("a burst", writeBurst(2 * DEBOUNCE_MS)),
    agent: {
      guests: "typist",
      run: ({ id, sender, text }) => {
        const words = wordsIn(text);
        note(`a turn of ${sender.id} answers ${words.length} messages`);
        turns.get(sender.id)?.add(id);
        const answer = Effect.succeed<AgentEvent>({ type: "final", text: words.join(" ") });
        return Stream.fromEffect(Effect.delay(answer, random.between(0, 500)));
      },
    },
    whenQuiet: (gateway) =>
      Effect.gen(function* () {
        const guest = `typist${turns.size}`;
        yield* Effect.fork(writeBurst(DEBOUNCE_MS / 4));
        yield* gateway.advance(5 * DEBOUNCE_MS);
        const count = turns.get(guest)?.size ?? 0;
        if (count > 1) violate("burst not merged", `${guest} had ${count} turns`);
      }),
    // A late part interrupts the turn of the earlier ones, and those reach the next turn only through its transcript.
    judge: ({ inbox }) => {
      const interrupted = new Set(inbox.flatMap(({ id, reason }) => (reason === "interrupted" ? id : [])));
      for (const record of inbox) {
        const expected = written.get(record.key);
        if (expected && interrupted.has(mergedInto(record) ?? record.id)) expected.answers = undefined;
      }
    },
  };
};
