import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import * as Effect from "effect/Effect";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { runCli } from "../../src/cli/index.js";
import { createGateway } from "../../src/index.js";
import fatal, { CAUSE } from "../support/fatalChannel.js";

let folder = "";
let printed = [];
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), "waybill-fatal-"));
  printed = [];
  for (const stream of [process.stdout, process.stderr]) {
    vi.spyOn(stream, "write").mockImplementation((text, written) => {
      written?.();
      return printed.push(String(text)) > 0;
    });
  }
});
afterEach(() => {
  vi.restoreAllMocks();
  rmSync(folder, { recursive: true });
});

it("a fatal failure ends `waybill start` with its cause and exit code 1", async () => {
  const config = join(folder, "waybill.yaml");
  const accounts = { a: { channel: resolve("test/support/fatalChannel.ts") } };
  writeFileSync(config, JSON.stringify({ data: "data", http: { port: 0 }, accounts }));
  expect(await Effect.runPromise(runCli(["node", "waybill", "start", "--config", config]))).toBe(1);
  expect(printed.at(-1)).toBe(`${CAUSE}\n`);
});

it("a fatal failure closes a Promise gateway, and rejects its calls with the cause", async () => {
  const gateway = await createGateway({ data: folder, accounts: { a: { channel: fatal } } });
  const failure = { _tag: "GatewayFailed", message: CAUSE };
  await expect(gateway.send({ account: "a", to: "x", text: "waiting" })).rejects.toMatchObject(failure);
  expect(await gateway.failed).toMatchObject(failure);
  await expect(gateway.submit({ account: "a", to: "x", text: "late" })).rejects.toMatchObject(failure);
  await (await createGateway({ data: folder })).close();
});
