// An agent whose server is down for a turn's first runs. The turn must wait that out, across crashes, and answer once.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { AgentError, type AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { SimulatedAccount } from "./Account.js";
import { guestWrites, type Scenario } from "./Scenario.js";

export const makeAgentOutages = (account: SimulatedAccount): Scenario => {
  const { world } = account;
  /** By message: how many more of its runs will fail. */
  const failuresLeft = new Map<string, number>();
  return {
    chance: 0.03,
    act: () =>
      Effect.sync(() => {
        const [id, word] = [`patient${failuresLeft.size}`, world.nextWord()];
        failuresLeft.set(id, world.random.between(1, 2));
        world.expectedMessages.push({ chat: id, words: [word], answers: id, afterFaults: !world.injectingFaults });
        guestWrites(account, id, { id, text: word });
      }),
    agent: {
      guests: "patient",
      run: ({ messageId, text }) => {
        const left = failuresLeft.get(messageId) ?? 0;
        if (left === 0) return Stream.succeed<AgentEvent>({ type: "final", text });
        failuresLeft.set(messageId, left - 1);
        world.note(`the agent's server is down for ${messageId}`);
        return Stream.fail(new AgentError({ message: "503", outage: {} }));
      },
    },
    // Faults can delay a turn until its time is up.
    judge: ({ hasFailed }) => {
      for (const expected of world.expectedMessages)
        if (failuresLeft.has(expected.chat) && !expected.afterFaults && hasFailed(expected.chat))
          expected.answers = undefined;
    },
  };
};
