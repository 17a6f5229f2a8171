// Customers who are handed to staff, one after another. Both sides write, and then staff release the conversation.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { isChoice } from "../src/domain/message/Controls.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { SimulatedAccount } from "./Account.js";
import { allSent, guestWrites, type Outcomes, type Scenario, sendsTo } from "./Scenario.js";
import { type ExpectedMessage, STAFF_CHAT, wordsIn } from "./World.js";

interface Case {
  readonly customer: string;
  /** Staff learn it from the Release button. */
  code?: string;
  /** By the key of the event that brought each. */
  readonly relayed: Map<string, ExpectedMessage>;
  /** The customer's words that staff have yet to see. */
  readonly unseen: Set<string>;
  released: boolean;
  agentRanMeanwhile: boolean;
  /** What became of a message that the customer wrote long after the release. */
  afterwards?: "written" | "answered";
}

export const makeHandoffs = (customers: SimulatedAccount, staff: SimulatedAccount): Scenario => {
  const { random, after, violate, nextWord } = customers.world;
  const cases: Array<Case> = [];
  const staffWrite = (id: string, text: string): void => guestWrites(staff, "clerk", { id, text, target: STAFF_CHAT });

  const relay = (open: Case, to: SimulatedAccount, chat: string): { readonly id: string; readonly word: string } => {
    const [id, word] = [`${open.customer}-${open.relayed.size}`, nextWord()];
    const expected = { chat, words: [word], afterFaults: false };
    to.world.expectedMessages.push(expected);
    open.relayed.set(id, expected);
    return { id, word };
  };

  const converse = (open: Case): void => {
    for (let count = random.between(1, 2); count > 0; count--) {
      const [question, answer] = [relay(open, staff, STAFF_CHAT.id), relay(open, customers, open.customer)];
      open.unseen.add(question.word);
      guestWrites(customers, open.customer, { id: question.id, text: question.word });
      staffWrite(answer.id, `/reply ${open.code} ${answer.word}`);
    }
  };

  staff.platform.watch(({ chat }, { text, buttons = [] }) => {
    const open = cases.at(-1);
    if (open === undefined || chat !== STAFF_CHAT.id) return;
    const code = /^\/release (\w+)$/.exec(buttons.find(isChoice)?.value ?? "")?.[1];
    if (code && !cases.some((it) => it.code === code)) {
      if (open.code) violate("handed off twice", open.customer);
      open.code = code;
      after(random.between(0, 1000), () => converse(open));
    }
    // A release before that would rightly give the customer's waiting messages to the agent.
    if (wordsIn(text).filter((word) => open.unseen.delete(word)).length > 0 && open.unseen.size === 0)
      after(random.between(0, 1000), () => {
        open.released = true;
        staffWrite(`${open.customer}-release`, `/release ${open.code}`);
      });
  });

  const judgeCase = (ended: Case, outcomes: Outcomes): void => {
    const { customer, code, relayed, agentRanMeanwhile, afterwards } = ended;
    const { hasFailed } = outcomes;
    const toStaff = sendsTo(outcomes, STAFF_CHAT.id);
    if (code === undefined) {
      if (!hasFailed(customer) && allSent(outcomes, staff, STAFF_CHAT.id)) violate("hand-off lost", customer);
      return;
    }
    // A hand-off is given up if the staff chat refuses its first message.
    const opening = toStaff.find(({ message }) => message.body.text.endsWith(`/release ${code}`));
    if (opening?.status === "failed") return;
    if (agentRanMeanwhile) violate("agent ran in a hand-off", customer);
    for (const [key, expected] of relayed) if (!hasFailed(key)) expected.answers = key;
    if (afterwards === "written" && !hasFailed(`${customer}-release`)) violate("hand-off never ended", customer);
  };

  return {
    chance: 0.1,
    act: () =>
      Effect.sync(() => {
        if (cases.at(-1)?.released === false) return;
        const customer = `customer${cases.length}`;
        cases.push({ customer, relayed: new Map(), unseen: new Set(), released: false, agentRanMeanwhile: false });
        guestWrites(customers, customer, { id: customer, text: "help" });
      }),
    agent: {
      guests: "customer",
      run: ({ sender, text }) => {
        const open = cases.find(({ customer }) => customer === sender.id);
        if (text === "help") return Stream.succeed<AgentEvent>({ type: "handoff" });
        if (open && text === "again") open.afterwards = "answered";
        else if (open && !open.released) open.agentRanMeanwhile = true;
        return Stream.succeed<AgentEvent>({ type: "final", text: "noted" });
      },
    },
    whenQuiet: () =>
      Effect.sync(() => {
        for (const ended of cases.filter(({ released }) => released)) {
          ended.afterwards = "written";
          guestWrites(customers, ended.customer, { id: `${ended.customer}-again`, text: "again" });
        }
      }),
    judge: (outcomes) => {
      for (const ended of cases) judgeCase(ended, outcomes);
    },
  };
};
