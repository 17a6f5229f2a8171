// Customers who are handed to staff, one after another. Staff answer and release the conversation, or leave it idle.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { isChoice } from "../src/domain/message/Controls.js";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { Accounts } from "../src/services/account/Accounts.js";
import type { AccountRegistry } from "../src/services/supervisor/AccountRegistry.js";
import { AccountDirectory, peopleServices } from "../src/services/turn/people/Directory.js";
import { closeIdleHandoffs } from "../src/services/turn/people/Handoffs.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { type HandoffMessages, makeHandoffMessages } from "./HandoffMessages.js";
import { allSent, guestWrites, type Outcomes, type Scenario, sendsTo } from "./Scenario.js";
import { STAFF_CHAT } from "./World.js";

export const HANDOFF_IDLE_MS = 15_000;
/** The timer runs every 30 seconds. After a step of the clock, it can take three runs to find a hand-off idle. */
const LONGEST_IDLE_MS = HANDOFF_IDLE_MS + 95_000;

interface Case {
  readonly customer: string;
  readonly gateway: TestGateway;
  readonly askedAt: number;
  /** Staff never answer it. */
  readonly isIgnored: boolean;
  sessionKey: string;
  /** Staff learn it from the Release button. */
  code?: string;
  messages?: HandoffMessages;
  released: boolean;
  /** Staff were told that it was idle. */
  timedOut: boolean;
  /** Before staff released it, and before it could have been idle. */
  agentRanMeanwhile: boolean;
  agentRanEarly?: boolean;
  /** What became of a message that the customer wrote long after the end. */
  afterwards?: "written" | "answered";
}

/** One run of the gateway's timer, which few gateways live long enough to make while there are crashes. */
const runIdleTimer = Effect.flatMap(Accounts, (accounts) =>
  Effect.provideService(
    Effect.flatMap(peopleServices, closeIdleHandoffs),
    AccountDirectory,
    (accounts as AccountRegistry).find,
  ),
);

export const makeHandoffs = (customers: SimulatedAccount, staff: SimulatedAccount): Scenario => {
  const { world } = customers;
  const { random, after, note, violate } = world;
  const cases: Array<Case> = [];
  const later = (name: string, ms: number, work: Effect.Effect<unknown>): void =>
    world.fork(world.awaited(name, Effect.delay(work, ms)));

  const release = (open: Case): void => {
    open.released = true;
    guestWrites(staff, "clerk", { id: `${open.customer}-release`, text: `/release ${open.code}`, target: STAFF_CHAT });
  };

  const begin = (open: Case, messages: HandoffMessages): void => {
    const { gateway } = open;
    open.messages = messages;
    if (random.happens(0.5)) later("a follow-up", random.between(0, 1500), messages.followUp(gateway));
    if (open.isIgnored) {
      const timer = Effect.exit(gateway.call(runIdleTimer));
      later("the idle timer", HANDOFF_IDLE_MS / 2, Effect.repeatN(Effect.delay(timer, 2000), 6));
    } else {
      // An earlier release would rightly give the customer's waiting messages to the agent.
      const onRead = (): void => after(random.between(0, 1000), () => release(open));
      later("a hand-off's messages", random.between(0, 1000), messages.converse(gateway, onRead));
    }
  };

  staff.platform.watch((post, { buttons = [], message }) => {
    const open = cases.at(-1);
    if (open === undefined || post.chat !== STAFF_CHAT.id) return;
    const code = /^\/release (\w+)$/.exec(buttons.find(isChoice)?.value ?? "")?.[1];
    if (code && !cases.some((it) => it.code === code)) {
      if (open.code) violate("handed off twice", open.customer);
      open.code = code;
      begin(open, makeHandoffMessages(customers, staff, { ...open, code, opening: post }));
    }
    for (const it of cases) {
      it.messages?.onPost(post);
      if (it.timedOut || !message.body.text.match(`\\b${it.customer}\\b.* was idle`)) continue;
      it.timedOut = true;
      note(`the hand-off of ${it.customer} has timed out`);
      if (!world.features.clockSteps && world.now() < it.askedAt + HANDOFF_IDLE_MS)
        violate("hand-off ended early", it.customer);
    }
  });
  customers.platform.watch((post) => cases.find(({ customer }) => customer === post.chat)?.messages?.onPost(post));

  const judgeCase = (ended: Case, outcomes: Outcomes): void => {
    const { customer, code, messages, agentRanMeanwhile, afterwards } = ended;
    if (code === undefined) {
      if (!outcomes.hasFailed(customer) && allSent(outcomes, staff, STAFF_CHAT.id)) violate("hand-off lost", customer);
      return;
    }
    const toStaff = sendsTo(outcomes, STAFF_CHAT.id);
    // A hand-off is given up if the staff chat refuses its first message.
    const opening = toStaff.find(({ message }) => message.body.text.endsWith(`/release ${code}`));
    const wasRefused = opening?.status === "failed";
    const closings = toStaff.filter(({ idempotencyKey = "" }) => idempotencyKey.match(`:${code}:.*:closed$`));
    // Without a closing message, which a bug in the sending hook can refuse, it may have ended either way.
    const wasReleased = closings.some(({ message }) => message.body.text.startsWith("clerk gave"));
    messages?.judge(outcomes, wasReleased && !wasRefused);
    if (wasRefused) return;
    if (agentRanMeanwhile && (wasReleased || ended.agentRanEarly)) violate("agent ran in a hand-off", customer);
    if (afterwards === "written") violate("hand-off never ended", customer);
  };

  return {
    chance: 0.1,
    act: (gateway) =>
      Effect.sync(() => {
        const last = cases.at(-1);
        if (last && !last.released && !last.timedOut && !(last.isIgnored && last.code)) return;
        const customer = `customer${cases.length}`;
        cases.push({
          ...{ customer, gateway, askedAt: world.now(), isIgnored: random.happens(0.25), sessionKey: "" },
          ...{ released: false, timedOut: false, agentRanMeanwhile: false },
        });
        guestWrites(customers, customer, { id: customer, text: "help" });
      }),
    agent: {
      guests: "customer",
      run: ({ conversation, sessionKey, text, trigger }) => {
        const open = cases.find(({ customer }) => customer === conversation.id);
        if (open) open.sessionKey = sessionKey;
        if (text === "help") return Stream.succeed<AgentEvent>({ type: "handoff" });
        if (open && text === "again") open.afterwards = "answered";
        else if (open && !open.released) {
          open.agentRanMeanwhile = true;
          open.agentRanEarly ||= !world.features.clockSteps && world.now() < open.askedAt + HANDOFF_IDLE_MS;
        }
        return (
          (trigger && open?.messages?.answerPrompt()) || Stream.succeed<AgentEvent>({ type: "final", text: "noted" })
        );
      },
    },
    whenQuiet: Effect.fnUntraced(function* (gateway) {
      const opened = cases.filter(({ code }) => code);
      if (opened.length > 0) yield* gateway.advance(LONGEST_IDLE_MS);
      for (const ended of opened) {
        ended.afterwards = "written";
        guestWrites(customers, ended.customer, { id: `${ended.customer}-again`, text: "again" });
      }
    }),
    judge: (outcomes) => {
      for (const ended of cases) judgeCase(ended, outcomes);
    },
  };
};
