// People who fill in a form: question by question in the chat, or all at once as in a modal.
import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { InboundMessage } from "../src/domain/inbox/Inbound.js";
import { isChoice } from "../src/domain/message/Controls.js";
import type { Form } from "../src/domain/message/Form.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { SimulatedAccount } from "./Account.js";
import { allSent, guestWrites, type Scenario } from "./Scenario.js";

const FORM: Form = {
  title: "Form",
  fields: [
    { id: "name", label: "Name" },
    { id: "size", label: "Size", options: [{ label: "S" }, { label: "L" }] },
    { id: "count", label: "Count", type: "number" },
  ],
};

interface Filling {
  /** The prompts that the person has seen. Each is answered once, however often it is posted. */
  readonly seen: Set<string>;
  /** The key of the person's latest event, while nothing has come of it. */
  awaiting?: string;
  submittedIn?: string;
}

export const makeForms = (account: SimulatedAccount): Scenario => {
  const { random, after, violate, note } = account.world;
  const fillings = new Map<string, Filling>();

  account.platform.watch(({ id: messageId, chat: guest }, { text, buttons = [] }) => {
    const filling = fillings.get(guest);
    if (filling === undefined) return;
    const answer = (prompt: string, fields: Partial<InboundMessage>): void => {
      if (filling.seen.has(prompt)) return;
      filling.seen.add(prompt);
      const id = `${guest}-${prompt}`;
      filling.awaiting = id;
      after(random.between(0, 1000), () => guestWrites(account, guest, { id, text: "", ...fields }));
    };
    const { token = "", opensForm } = buttons.filter(isChoice).at(-1) ?? {};
    const values = random.happens(0.3) ? { name: guest, size: "1", count: "7" } : undefined;
    if (opensForm) answer("open", { press: { token, messageId, values } });
    else if (token) answer("size", { press: { token, messageId } });
    else if (text.includes("(1/3)")) answer("name", { text: guest });
    else if (text.includes("(3/3)")) answer("count", { text: "7" });
  });

  return {
    chance: 0.04,
    act: () =>
      Effect.sync(() => {
        const guest = `applicant${fillings.size}`;
        fillings.set(guest, { seen: new Set(), awaiting: guest });
        guestWrites(account, guest, { id: guest, text: "form" });
      }),
    agent: {
      guests: "applicant",
      run: ({ id, sender, messageId, text, submission }) => {
        const filling = fillings.get(sender.id);
        if (text === "form") return Stream.succeed<AgentEvent>({ type: "final", text: "Please", form: FORM });
        if (!isDeepStrictEqual({ ...submission?.values }, { name: sender.id, size: "L", count: 7 }))
          violate("wrong form answers", `the agent got ${messageId} as "${text}"`);
        else if (filling) {
          note(`${sender.id} has submitted the form`);
          filling.submittedIn ??= id;
          if (filling.submittedIn !== id) violate("form submitted twice", sender.id);
          filling.awaiting = undefined;
        }
        return Stream.succeed<AgentEvent>({ type: "final", text: "thanks" });
      },
    },
    judge: (outcomes) => {
      for (const [guest, { awaiting }] of fillings)
        if (awaiting && !outcomes.hasFailed(awaiting) && allSent(outcomes, account, guest))
          violate("form stalled", `nothing came of ${awaiting}`);
    },
  };
};
