import { expect } from "@effect/vitest";
import * as Effect from "effect/Effect";
import { Accounts } from "../../src/services/account/Accounts.js";
import { repairIntent } from "../../src/services/admin/Repair.js";
import { onQa } from "./harness.js";

const committed = [];
const adapter = { send: { afterCommit: ({ body }) => Effect.sync(() => void committed.push(body.text)) } };

onQa(
  "a send that is resolved while its channel is not loaded gets its hooks later",
  { adapter, recovery: "none", onUnknown: "hold" },
  function* (w) {
    w.fail({ answer: "reset", accepted: true });
    const held = yield* w.gateway.send(w.request("hi"));
    const unloaded = (accounts) => ({ ...accounts, find: () => undefined });
    yield* w.gateway.run(Effect.updateService(repairIntent(held, { type: "sent" }), Accounts, unloaded));
    expect([(yield* w.settled(held)).status, committed]).toEqual(["sent", ["hi"]]);
  },
);
