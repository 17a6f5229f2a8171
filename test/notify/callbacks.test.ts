import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { it as effectIt } from "@effect/vitest";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { Webhook } from "standardwebhooks";
import { expect, it, onTestFinished } from "vitest";
import { CallbackSettings } from "../../src/domain/settings/CallbackSettings.js";
import { Admin } from "../../src/services/admin/Admin.js";
import { AdminHost } from "../../src/services/admin/AdminContext.js";
import { registerReceiver } from "../../src/services/automation/callbacks/CallbackStore.js";
import { superviseCallbacks } from "../../src/services/automation/callbacks/SendCallbacks.js";
import { makeQaRoom, makeTestGateway, qaChannel } from "../../src/testing/index.js";
import { refusal } from "../services/harness.js";
import { makeEmbedded } from "../support/embedded.js";
import { eventually } from "../support/gatewayProcess.js";

const secret = `whsec_${btoa("a secret of thirty-two bytes....")}`;

/** `/hangs` never answers. */
const listen = async () => {
  const received = [];
  const server = createServer(async (request, response) => {
    if (request.url === "/hangs") return;
    const { url, headers } = request;
    received.push({ url, headers, ...new Webhook(secret).verify(await text(request), headers) });
    response.end();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => server.close().closeAllConnections());
  return { received, host: `127.0.0.1:${server.address().port}` };
};

it("posts signed outcomes with the caller's key, metadata and trace, while another receiver hangs", async () => {
  const { received, host } = await listen();
  const callbacks = {
    slow: { url: `http://${host}/hangs`, secret },
    billing: { url: `http://me:p%40ss@${host}/in/`, secret },
  };
  const { room, open } = makeEmbedded({ callbacks });
  const { request } = await open();
  const outcomes = () => received.filter(({ type }) => type.startsWith("message."));
  const traceparent = `00-${"ab".repeat(16)}-${"cd".repeat(8)}-01`;
  const metadata = { orderId: 7, note: null };
  const message = { account: "local", to: "you", text: "private words" };

  room.fail({ conversation: "you", times: 2, answer: refusal("permission") });
  const chained = {
    ...message,
    metadata,
    idempotencyKey: "k1",
    fallback: [{ account: "local", to: "other", after: "1m" }],
  };
  const sent = (await request("/v1/messages?wait=true", chained, { headers: { traceparent } })).body;
  const failed = (await request("/v1/messages?wait=true", message)).body;
  await eventually(() => outcomes().length === 2);
  expect(outcomes()).toMatchObject([
    {
      type: "message.sent",
      url: "/in/",
      headers: { traceparent, authorization: `Basic ${btoa("me:p@ss")}` },
      data: { id: sent.id, idempotencyKey: "k1", metadata },
    },
    { type: "message.failed", data: { id: failed.id, failure: { kind: "permission" } } },
  ]);
  expect(JSON.stringify(received)).not.toContain("private words");
  expect((await request("/v1/intents?idempotencyKey=k1")).body.items).toMatchObject([{ id: sent.id, metadata }]);

  await request("/v1/accounts/local/pause", {});
  await eventually(() => received.some(({ type }) => type === "account.paused"));
  await request("/v1/callbacks/billing/replay", { since: "1h" });
  await eventually(() => outcomes().length === 4);
  expect(new Set(outcomes().map(({ headers }) => headers["webhook-id"])).size).toBe(2);
});

effectIt.scoped("retries for a day without holding up the others, shows in status, and can be replayed", () =>
  Effect.gen(function* () {
    const settings = Schema.decodeSync(CallbackSettings)({
      url: "https://billing.example/s3cret",
      secret,
      events: "message",
    });
    const attempts = [];
    let refused = "poison";
    const http = ({ body, headers }) => {
      attempts.push({ key: body.data.idempotencyKey, id: headers["webhook-id"] });
      return Effect.succeed({ status: body.data.idempotencyKey === refused ? 500 : 204 });
    };
    const provide = Layer.scoped(
      AdminHost,
      Effect.zipRight(registerReceiver("billing"), superviseCallbacks("billing", settings)).pipe(
        Effect.as({ ...AdminHost.defaultValue(), callbacks: () => ({ billing: settings }) }),
      ),
    );
    const gateway = yield* makeTestGateway({
      accounts: { a: { channel: qaChannel(makeQaRoom()) } },
      platform: { http },
      provide,
    });
    const admin = (name, input?) => gateway.run(Effect.flatMap(Admin, (it) => it[name](input)));
    const problems = Effect.map(admin("getStatus"), (status) => status.problems.map(({ message }) => message));

    for (const idempotencyKey of ["poison", "good"])
      yield* gateway.send({ account: "a", to: "you", text: "hi", idempotencyKey });
    yield* gateway.advance("40 seconds");
    expect(attempts.filter(({ key }) => key === "good")).toHaveLength(1);
    expect(attempts.length).toBeLessThan(9);
    expect(yield* problems).toEqual([expect.stringContaining('"billing" is failing: it answered 500')]);

    const triedBeforeStep = attempts.length;
    gateway.time.stepClock(-600_000);
    yield* gateway.advance("3 minutes");
    expect(attempts.length, "a clock that is set back delays no retry").toBeGreaterThan(triedBeforeStep);

    for (const [hours, counts] of [
      [23, { pending: 1, failed: 0 }],
      [2, { pending: 0, failed: 1 }],
    ]) {
      yield* gateway.crash;
      yield* gateway.advance(`${hours} hours`);
      yield* gateway.start();
      yield* gateway.advance("1 second");
      expect((yield* admin("listCallbacks")).items).toMatchObject([{ origin: "https://billing.example", ...counts }]);
    }
    expect(yield* problems).toEqual([expect.stringContaining("waybill callbacks replay billing")]);
    const [{ id }] = (yield* admin("listCallbackDeliveries", { id: "billing", status: "failed" })).items;

    refused = undefined;
    expect(yield* admin("replayCallbacks", { id: "billing" })).toEqual({ changed: 1 });
    yield* gateway.advance("2 seconds");
    expect([new Set(attempts.filter(({ key }) => key === "poison").map((it) => it.id)), yield* problems]).toEqual([
      new Set([id]),
      [],
    ]);
  }),
);
