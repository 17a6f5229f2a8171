import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { expect, it, onTestFinished } from "vitest";
import { Gateway, Listening } from "../../../src/index.js";
import { GatewayFailed, Supervisor } from "../../../src/services/runtime/Supervisor.js";

it("answers 503 with the cause once the gateway can no longer work", () => {
  const data = mkdtempSync(join(tmpdir(), "waybill-"));
  onTestFinished(() => rmSync(data, { recursive: true, force: true }));
  return Effect.gen(function* () {
    const { url } = yield* Listening;
    const probe = (path) =>
      Effect.promise(() => fetch(url + path).then(async (response) => [response.status, await response.json()]));
    expect(yield* probe("/healthz")).toEqual([200, { status: "ok" }]);
    (yield* Supervisor).recordFatal(new GatewayFailed({ message: "The store's writer failed" }));
    for (const path of ["/healthz", "/readyz"])
      expect(yield* probe(path)).toMatchObject([503, { status: "failed", message: "The store's writer failed" }]);
  }).pipe(Effect.provide(Gateway.layer({ data, http: { port: 0 } })), Effect.runPromise);
});
