// The real gateway on the store. It runs on the real clock, because a test clock cannot see a database's I/O.
import assert from "node:assert/strict";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as LogLevel from "effect/LogLevel";
import * as Schedule from "effect/Schedule";
import { qaChannel } from "../../channels/qa/index.js";
import { makeQaRoom } from "../../channels/qa/room.js";
import { Gateway } from "../../layers/Gateway.js";
import { serveWebhook } from "../../layers/http/Hooks.js";
import { Accounts } from "../../services/account/Accounts.js";
import { Outbox } from "../../services/outbound/Outbox.js";
import { fakeTransports } from "../transport/index.js";
import { assertSame, type StoreCases } from "./Case.js";

const WAIT = "20 seconds";

export const gatewayCases: StoreCases = {
  *"runs a gateway that sends once and answers once, across a restart"({ context, receipts }) {
    const room = makeQaRoom();
    const gateway = Gateway.layerCore({ accounts: { chat: { channel: qaChannel(room), dm: "open" } } }).pipe(
      Layer.provide([Layer.succeedContext(context), fakeTransports({})]),
    );
    const greetAndAnswer = Effect.fnUntraced(
      function* (said: ReadonlyArray<string>) {
        const services = yield* Layer.build(gateway);
        const outbox = Context.get(services, Outbox);
        const sent = yield* outbox.send({ account: "chat", to: "you", text: "Hello", idempotencyKey: "greeting" });
        const [entry] = yield* receipts.find({ platformMessageId: room.visible()[0]?.id ?? "" });
        assertSame([sent.status, entry?.intentId], ["sent", sent.id]);
        for (const text of said) {
          const body = Buffer.from(JSON.stringify({ id: text, text }));
          const request = { method: "POST", headers: {}, query: new URLSearchParams(), body, fromOperator: true };
          yield* serveWebhook(Context.get(services, Accounts), "chat", request);
        }
        const answered = (): boolean => room.texts().at(-1) === said.at(-1);
        yield* Effect.repeat(Effect.void, { until: answered, schedule: Schedule.spaced(10) });
      },
      Effect.timeoutFail({
        duration: WAIT,
        onTimeout: () => new assert.AssertionError({ message: `The gateway did not send and answer in ${WAIT}` }),
      }),
      Effect.scoped,
      Logger.withMinimumLogLevel(LogLevel.Warning),
    );
    yield* greetAndAnswer(["one"]);
    // The second "one" is a redelivery.
    yield* greetAndAnswer(["one", "two"]);
    assertSame(room.texts(), ["Hello", "one", "two"]);
  },
};
