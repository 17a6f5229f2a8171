// Status alerts. A send fails for good, and the operator's chat must be told of that once, however often status is checked.
import * as Effect from "effect/Effect";
import { raiseAlerts } from "../src/services/admin/Alerts.js";
import { Outbox } from "../src/services/outbound/Outbox.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { KICKED } from "./Chains.js";
import { allSent, asAdmin, type Scenario, sendsTo, untilAnswered } from "./Scenario.js";

const CHAT = "operator";
const REFUSING_CHAT = `${KICKED}-alerts`;
/** It outlasts the episode and every step of the clock, so each kind of problem gets one alert. */
const EVERY_MS = 500 * 3_600_000;

export const makeAlerts = (account: SimulatedAccount): Scenario => {
  const { id, world, platform } = account;
  const { note, violate } = world;
  /** By kind of problem, the alerts about this account that have been shown. */
  const shown = new Map<string, Set<string>>();
  let hasBegun = false;

  platform.watch(({ chat }, { message }) => {
    const kind = chat === CHAT && message.body.text.match(`account ${id} has \\w+ (\\w+) send`)?.[1];
    if (!kind) return;
    note(`an alert tells of ${kind} sends`);
    shown.set(kind, (shown.get(kind) ?? new Set<string>()).add(message.id));
  });

  const check = asAdmin(raiseAlerts({ account: id, to: CHAT, every: EVERY_MS }));
  const request = { account: id, to: { kind: "direct", id: REFUSING_CHAT }, text: "hello" } as const;
  const sendInVain = (gateway: TestGateway): Effect.Effect<void> => {
    const submit = Effect.flatMap(Outbox, (outbox) => outbox.submit({ ...request, idempotencyKey: REFUSING_CHAT }));
    return world.awaited("a send that will fail", untilAnswered(world, gateway, submit));
  };

  return {
    chance: 0.1,
    act: (gateway) =>
      Effect.suspend(() => {
        if (hasBegun) return Effect.asVoid(Effect.exit(gateway.call(check)));
        hasBegun = true;
        return sendInVain(gateway);
      }),
    whenQuiet: (gateway) => Effect.orDie(gateway.run(check)),
    judge: (outcomes) => {
      for (const [kind, { size }] of shown) if (size > 1) violate("said twice", `the alert of ${kind} sends`);
      const hasFailed = sendsTo(outcomes, REFUSING_CHAT).some(({ status }) => status === "failed");
      if (hasFailed && !shown.has("failed") && allSent(outcomes, account, CHAT)) violate("alert lost", "failed sends");
    },
  };
};
