import assert from "node:assert/strict";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { runScoped } from "../RunScoped.js";
import { capabilityCases } from "./Capabilities.js";
import { conversationCases } from "./Conversation.js";
import { interactiveCases } from "./Interactive.js";
import { recoveryCases } from "./Recovery.js";
import type { ConformanceSubject } from "./Subject.js";
import { type Case, makeWorld } from "./World.js";

/** For any test runner: `run` rejects if the channel or store fails the case. */
export interface ConformanceCase {
  readonly name: string;
  readonly run: () => Promise<void>;
}

/** An account's capabilities can follow from its config and its login, so they are read off a running one. */
const casesFor = Effect.fnUntraced(function* (
  subject: ConformanceSubject,
): Effect.fn.Return<ReadonlyArray<Case>, unknown, Scope.Scope> {
  const { capabilities, platform, account, simulateInbound } = yield* makeWorld(subject, {});
  const receives = account.adapter.receive !== undefined;
  assert(!receives || platform.say, "The channel receives, so its platform must have `say`");
  return [
    ...capabilityCases(capabilities),
    ...recoveryCases(capabilities, platform.sendsOverHttp ?? platform.transports?.http !== undefined),
    ...(receives ? conversationCases(capabilities, (yield* simulateInbound("hello")) !== undefined) : []),
    ...interactiveCases(capabilities, platform),
  ].flatMap((each) => each || []);
});

/** The cases that prove what a channel declares, by running it in the real gateway against a fake of its platform. */
export const conformanceSuite = async (subject: ConformanceSubject): Promise<ReadonlyArray<ConformanceCase>> =>
  (await runScoped(casesFor(subject))).map(({ name, settings, run }) => ({
    name,
    run: () =>
      runScoped(
        Effect.gen(function* () {
          const world = yield* makeWorld(subject, settings);
          yield* run(world);
          assert.deepEqual(world.platform.violations?.() ?? [], []);
        }),
      ),
  }));
