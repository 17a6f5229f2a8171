import { once } from "node:events";
import { connect } from "node:net";
import { PassThrough } from "node:stream";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished, vi } from "vitest";
import { withUnverifiedBody, withVerifiedBody } from "../../../src/layers/http/ReadBody.js";
import { makeEmbedded } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";

const MIB = 2 ** 20;

/** Sends all of a body but its last byte. Gives the status of the answer, if one comes. */
const unfinishedPost = async (url, path, bytes) => {
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {});
  onTestFinished(() => void socket.destroy());
  const status = once(socket, "data").then(([head]) => Number(String(head).split(" ")[1]));
  socket.write(`POST ${path} HTTP/1.1\r\nHost: x\r\nContent-Length: ${bytes + 1}\r\n\r\n`);
  await new Promise((written) => socket.write(Buffer.alloc(bytes, 32), written));
  return { status };
};

it("refuses an unknown account before its body has arrived", async () => {
  const gateway = await makeEmbedded().open();
  expect(await (await unfinishedPost(gateway.url, "/hooks/nobody", 1)).status).toBe(404);
});

it("evicts the oldest slow webhooks, so that a real one still gets in", async () => {
  const gateway = await makeEmbedded().open();
  const oldest = await unfinishedPost(gateway.url, "/hooks/local", MIB);
  for (let count = 0; count < 17; count++) await unfinishedPost(gateway.url, "/hooks/local", MIB);
  expect(await oldest.status).toBe(503);
  await eventually(async () => (await gateway.request("/hooks/local", { text: "hello" })).status === 200);
});

it("gives a body 30 seconds to arrive", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const refusal = Effect.runPromise(
    Effect.flip(withUnverifiedBody({ headers: {}, body: new PassThrough() }, Effect.succeed)),
  );
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await refusal).toMatchObject({ error: "timeout" });
});

it("holds large API requests back until there is room, and lets small ones pass", async () => {
  const done = Effect.unsafeMakeLatch(false);
  let held = 0;
  const post = (bytes, use) => {
    const request = { headers: { "content-length": String(bytes) }, body: new PassThrough().end(Buffer.alloc(bytes)) };
    return Effect.runPromise(withVerifiedBody(request, use));
  };
  const large = Array.from({ length: 20 }, () =>
    post(2 * MIB, () =>
      Effect.zipRight(
        Effect.sync(() => held++),
        done.await,
      ),
    ),
  );
  await eventually(() => held === 16);
  expect(await post(100, (body) => Effect.succeed([body.length, held]))).toEqual([100, 16]);
  done.unsafeOpen();
  await Promise.all(large);
  expect(held).toBe(20);
});
