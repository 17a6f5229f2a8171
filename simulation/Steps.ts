// An agent that takes steps before it answers, and the rules that those must keep.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import type { AgentService, Turn } from "../src/services/ports/Agent.js";
import type { World } from "./World.js";

const STEPS = [
  { name: "lookup", idempotent: true },
  { name: "refund", idempotent: false },
];

export const withSteps = ({ random, note, violate }: World, agent: AgentService): AgentService => {
  /** By turn and step: how often its work has begun, and the result that the agent was given. */
  const runs = new Map<string, number>();
  const results = new Map<string, number>();

  const take = (turn: Turn, { name, idempotent }: (typeof STEPS)[number]): Effect.Effect<void> => {
    const step = `${name} of ${turn.id}`;
    const work = Effect.suspend(() => {
      const count = (runs.get(step) ?? 0) + 1;
      runs.set(step, count);
      note(`the step ${step} runs`);
      if (results.has(step)) violate("a step with a result ran again", step);
      else if (count > 1 && !idempotent) violate("a step in doubt ran again", step);
      return Effect.as(Effect.sleep(random.between(0, 300)), count);
    });
    return Effect.match(turn.step(name, work, { idempotent }), {
      onSuccess: (result) => {
        if ((results.get(step) ?? runs.get(step)) !== result) violate("a step's result changed", step);
        if (results.has(step)) note(`the step ${step} is replayed`);
        results.set(step, result);
      },
      onFailure: ({ outcomeUnknown, message }) => {
        note(`the step ${step} is in doubt`);
        if (!outcomeUnknown || idempotent || results.has(step))
          violate("a step's result was lost", `${step}: ${message}`);
      },
    });
  };

  return {
    run: (turn) =>
      Stream.unwrap(
        Effect.map(
          Effect.forEach(STEPS, (step) => take(turn, step)),
          () => agent.run(turn),
        ),
      ),
  };
};
