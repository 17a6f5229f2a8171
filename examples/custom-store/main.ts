// A gateway on the store in Maps: it sends a greeting, receives a webhook and answers it.
import * as NodeRuntime from "@effect/platform-node/NodeRuntime";
import * as Console from "effect/Console";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import { Accounts, Gateway, Outbox, serveWebhook, TransportsLive } from "waybill";
import { makeQaRoom, qaChannel } from "waybill/testing";
import { MapStorage } from "./store.js";

const room = makeQaRoom();

const GatewayLive = Gateway.layerCore({ accounts: { local: { channel: qaChannel(room), dm: "open" } } }).pipe(
  Layer.provide([MapStorage, TransportsLive]),
);

const program = Effect.gen(function* () {
  yield* (yield* Outbox).send({ account: "local", to: "you", text: "Say something." });
  // `layerCore` runs no server, so a real program calls this from its own.
  yield* serveWebhook(yield* Accounts, "local", {
    method: "POST",
    query: new URLSearchParams(),
    headers: {},
    body: Buffer.from('{"text":"Is anyone there?"}'),
    fromOperator: true,
  });
  yield* Effect.repeat(Effect.void, { until: () => room.texts().length === 2, schedule: Schedule.spaced(20) });
  for (const { sender, text } of room.all()) yield* Console.log(`${sender}: ${text}`);
});

NodeRuntime.runMain(Effect.provide(program, GatewayLive));
