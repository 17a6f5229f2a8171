import * as Effect from "effect/Effect";
import type { AgentService } from "../../services/ports/Agent.js";
import { Http } from "../../services/ports/transport/Http.js";
import type { AgentConfig, AgentPlace } from "./AgentConfig.js";

const echo: AgentService = { run: ({ text }) => Effect.succeed({ type: "final", text, format: "plain" } as const) };

/** An agent's code is loaded only when one of its type is configured. */
export const makeAgent = Effect.fnUntraced(function* (
  config: AgentConfig,
  place: AgentPlace,
): Effect.fn.Return<AgentService, never, Http> {
  switch (config.type) {
    case "echo":
      return echo;
    case "openai": {
      const { openAiAgent } = yield* Effect.promise(() => import("./openai/index.js"));
      if (!config.cards) return openAiAgent(config, place, yield* Http);
      const { CARD_INSTRUCTIONS, withCardBlocks } = yield* Effect.promise(() => import("./cardBlocks.js"));
      const system = [config.system, CARD_INSTRUCTIONS].filter(Boolean).join("\n\n");
      return withCardBlocks(openAiAgent({ ...config, system }, place, yield* Http));
    }
    case "acp": {
      const agent = (yield* Effect.promise(() => import("./acp/index.js"))).acpAgent(config, place);
      if (!config.cards) return agent;
      const { instructedInEachTurn, withCardBlocks } = yield* Effect.promise(() => import("./cardBlocks.js"));
      return withCardBlocks(instructedInEachTurn(agent));
    }
    case "http":
      return (yield* Effect.promise(() => import("./http.js"))).httpAgent(config, yield* Http);
  }
});
