// A store that is restored from a backup, in which a send and a turn were waiting. The start that finds it crashes too.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { AgentEvent } from "../src/domain/turn/AgentEvent.js";
import { notSent, type OutboundPart } from "../src/sdk/index.js";
import { afterRestore } from "../src/services/admin/AfterRestore.js";
import { retryEvent } from "../src/services/admin/Repair.js";
import { RESTORED } from "../src/services/ports/store/Restored.js";
import { StoreError } from "../src/services/ports/store/StoreError.js";
import { Values } from "../src/services/ports/store/Values.js";
import type { TestGateway } from "../src/testing/Gateway.js";
import type { SimulatedAccount } from "./Account.js";
import { asAdmin, guestWrites, type Scenario, untilAnswered } from "./Scenario.js";
import type { ExpectedMessage } from "./World.js";

const GUEST = "archivist";
const CHAT = "archive";
const MOST_CRASHES = 10;

/** It runs when all other work has ended, since a restore would hold that too. */
export const makeRestores = (account: SimulatedAccount): Scenario => {
  const { id, world, platform } = account;
  const { random, setup, note, violate } = world;
  const [sent, answer] = [world.nextWord(), world.nextWord()];
  let stage: "unused" | "turn runs" | "restored" | "released" = "unused";

  /** Leaves a running turn and a send that waits out a 429, and gives the request that the send will make. */
  const leaveWork = Effect.fnUntraced(function* (gateway: TestGateway) {
    let refused: OutboundPart | undefined;
    const withdraw = gateway.inject(({ at, phase, part }) => {
      if (at !== "send" || phase !== "before" || part?.target.id !== CHAT) return undefined;
      refused = part;
      return notSent("rate_limit", "429", { retryAfterMs: 3000 });
    });
    guestWrites(account, GUEST, { id: GUEST, text: "hello" });
    const expected: ExpectedMessage = { chat: CHAT, words: [sent], afterFaults: false };
    yield* Effect.orDie(gateway.submit({ account: id, to: CHAT, text: sent }));
    expected.accepted = note(`${sent} is accepted`);
    world.expectedMessages.push(expected, { chat: GUEST, words: [answer], answers: GUEST, afterFaults: false });
    yield* gateway.until(() => refused !== undefined && stage === "turn runs");
    yield* gateway.advance(100);
    withdraw();
    return refused;
  });

  const injectCrashes = (gateway: TestGateway): (() => void) => {
    let left = MOST_CRASHES;
    return gateway.inject(({ at, phase }) => {
      if (left === 0 || !random.happens(setup.crashRate)) return undefined;
      left--;
      note(`CRASH ${phase} ${at === "commit" ? "a commit" : "a platform call"} that follows a restore`);
      platform.noteGatewayFault();
      return "crash";
    });
  };

  const release = Effect.fnUntraced(function* (gateway: TestGateway) {
    const event = (yield* gateway.inbox).find(({ key }) => key === GUEST);
    if (event?.status !== "held") return violate("not held after a restore", `${GUEST} is ${event?.status}`);
    stage = "released";
    note("an operator retries the held event");
    // An earlier request, whose answer was lost, may have released it.
    const retry = Effect.catchTag(retryEvent(event), "InvalidState", () => Effect.void);
    yield* Effect.fork(world.awaited("a retry", untilAnswered(world, gateway, retry)));
  });

  return {
    chance: 0,
    act: () => Effect.void,
    agent: {
      guests: GUEST,
      run: () => {
        if (stage === "restored") violate("not held after a restore", "the turn ran again");
        if (stage === "unused") stage = "turn runs";
        const final = Effect.succeed<AgentEvent>({ type: "final", text: answer });
        return Stream.fromEffect(stage === "turn runs" ? Effect.delay(final, "1 minute") : final);
      },
    },
    // The gateway's own start makes the same check, but loads its code first, and the test clock would not wait for that.
    beforeStart: Effect.suspend(() =>
      stage === "restored"
        ? Effect.whenEffect(
            Effect.mapError(asAdmin(afterRestore), ({ message }) => new StoreError({ message })),
            Effect.flatMap(Values, (values) => Effect.map(values.get(RESTORED, RESTORED.schema), Boolean)),
          )
        : Effect.void,
    ),
    last: Effect.fnUntraced(function* (gateway) {
      const request = yield* leaveWork(gateway);
      yield* Effect.orDie(gateway.run(Effect.flatMap(Values, (values) => values.put(RESTORED, true))));
      note("CRASH that leaves the store as a backup");
      platform.noteGatewayFault();
      yield* gateway.crash;
      stage = "restored";
      // The gateway went on after the backup was made, and may have sent this. A second copy must then be flagged.
      // A placeholder is left out, since the restored store could not know of it to remove it.
      if (request && request.kind !== "preview" && random.happens(0.7))
        yield* Effect.fork(Effect.ignore(platform.send(request)));
      yield* gateway.advance(random.between(400, 6000));
      note("the backup is restored");
      const withdraw = injectCrashes(gateway);
      yield* Effect.orDie(gateway.start());
      yield* gateway.advance("3 seconds");
      yield* release(gateway);
      yield* gateway.advance("3 seconds");
      withdraw();
    }),
  };
};
