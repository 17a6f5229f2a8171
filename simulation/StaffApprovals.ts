// Turns that ask the staff chat for an approval. Each run of a turn must get the same answer, and one that staff gave.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { isChoice } from "../src/domain/message/Controls.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import type { SimulatedAccount } from "./Account.js";
import { guestWrites, type Scenario } from "./Scenario.js";
import { STAFF_CHAT } from "./World.js";

export const makeStaffApprovals = (askers: SimulatedAccount, staff: SimulatedAccount): Scenario => {
  const { random, after, note, violate } = askers.world;
  const answers = new Map<string, string>();
  let [asked, presses] = [0, 0];

  // Only a deputy approves, and only a clerk denies.
  staff.platform.watch(({ id: messageId, chat }, { buttons = [] }) => {
    if (chat !== STAFF_CHAT.id) return;
    for (const { label, token = "" } of buttons.filter(isChoice)) {
      const by = { Approve: "deputy", Deny: "clerk" }[label];
      if (by === undefined || random.happens(0.3)) continue;
      const fields = { id: `decision${presses++}`, text: "", target: STAFF_CHAT, press: { token, messageId } };
      after(random.oneOf([0, 100, 2000]), () => guestWrites(staff, by, fields));
    }
  });

  return {
    chance: 0.03,
    act: () => Effect.sync(() => guestWrites(askers, `buyer${asked}`, { id: `buyer${asked++}`, text: "refund" })),
    agent: {
      guests: "buyer",
      run: ({ messageId, ask }) =>
        Stream.map(
          ask({ kind: "approval", text: "Refund?", timeoutMs: 8000 }),
          ({ status, approved, by }): AgentEvent => {
            const answer = `${status} ${approved} ${by?.id}`;
            note(`staff's answer to ${messageId} is ${answer}`);
            if ((answers.get(messageId) ?? answer) !== answer) violate("decided twice", messageId);
            if (approved !== (by?.id === "deputy")) violate("choice not made", `${messageId}: ${answer}`);
            answers.set(messageId, answer);
            return { type: "final", text: "done" };
          },
        ),
    },
  };
};
