// A channel whose login fails the whole gateway, as a defect in the store's writer does.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { defineChannelMessageAdapter } from "../../src/sdk/index.js";
import { fatalOnFailure } from "../../src/services/runtime/Supervisor.js";

export const CAUSE = "The writer failed, and cannot be restarted: a bug";

export default defineChannelMessageAdapter({
  id: "fatal",
  label: "Fatal",
  config: Schema.Struct({}),
  capabilities: { text: { maxLength: 1000 } },
  make: () =>
    Effect.succeed({
      login: Effect.delay(Effect.zipRight(fatalOnFailure("writer", Effect.dieMessage("a bug")), Effect.never), 50),
      send: { send: () => Effect.succeed({}) },
    }),
});
