// The examples reach Waybill by its package name, so these run against the built library.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import * as Effect from "effect/Effect";
import { transform } from "esbuild";
import { expect, it, onTestFinished } from "vitest";
import { makeParlor } from "../../examples/custom-channel/fake.js";
import { eventually, makeInstallation } from "../support/gatewayProcess.js";
import { serve } from "./support.js";

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const withTsx = (example) => [
  "--import",
  inProject("node_modules/tsx/dist/loader.mjs"),
  inProject(`examples/${example}`),
];
const run = promisify(execFile);

it("the examples compile against the published types", async () => {
  const compiling = run(inProject("node_modules/.bin/tsc"), ["-p", inProject("examples")]);
  expect((await compiling.catch((failure) => failure)).stdout).toBe("");
});

it.each(["effect.ts", "promises.ts"])("%s greets, answers, and stops on SIGTERM", async (example) => {
  const child = spawn(process.execPath, withTsx(example), { cwd: makeInstallation().folder });
  const closed = once(child, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = [];
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => output.push(chunk));
  await expect.poll(() => output.join(""), { timeout: 40_000 }).toMatch(/The greeting is sent.*\n/);
  const [, url, key] = /Chat at (\S+)\/chat#key=(\S+)/.exec(output.join(""));
  const chat = (init) => fetch(`${url}/hooks/local`, { ...init, headers: { authorization: `Bearer ${key}` } });
  await chat({ method: "POST", body: '{"text":"one two three"}' });
  await expect
    .poll(async () => (await (await chat()).json()).messages.map(({ text }) => text), { timeout: 20_000 })
    .toEqual(["Say something.", "one two three", "three two one"]);
  child.kill("SIGTERM");
  expect(await closed).toEqual([0, null]);
});

it("the custom channel passes the conformance suite", async () => {
  const { stdout } = await run(process.execPath, ["--test-reporter=tap", ...withTsx("custom-channel/channel.test.ts")]);
  expect(stdout).toMatch(/^# pass \d\d\n# fail 0$/m);
});

it("the custom store passes the store suite", async () => {
  const running = run(process.execPath, ["--test-reporter=tap", ...withTsx("custom-store/store.test.ts")]);
  expect((await running.catch((failure) => failure)).stdout).toMatch(/^# pass \d\d\n# fail 0$/m);
});

it("a gateway on the custom store sends and answers", async () => {
  const { stdout } = await run(process.execPath, withTsx("custom-store/main.ts"));
  expect(stdout).toMatch(/: Say something.\nyou: Is anyone there\?\n\S+: Is anyone there\?\n/);
});

it("the executable loads a channel by package name and by path, and says why it cannot", async () => {
  const { folder, configure, start, cli } = makeInstallation();
  const installed = join(folder, "node_modules", "waybill-channel-parlor");
  const source = readFileSync(inProject("examples/custom-channel/channel.ts"), "utf8");
  const { code } = await transform(source, { loader: "ts" });
  mkdirSync(installed, { recursive: true });
  symlinkSync(inProject(""), join(folder, "node_modules", "waybill"));
  symlinkSync(inProject("node_modules/effect"), join(folder, "node_modules", "effect"));
  writeFileSync(join(installed, "package.json"), '{ "type": "module", "exports": { "import": "./index.js" } }');
  writeFileSync(join(installed, "index.js"), code);
  writeFileSync(join(folder, "my #1 channel.mjs"), code);
  writeFileSync(join(folder, "empty.mjs"), "export default {};");

  const channels = { named: "waybill-channel-parlor", filed: "./my #1 channel.mjs" };
  const parlors = { named: makeParlor(), filed: makeParlor() };
  const accounts = {};
  for (const [name, { config, transports }] of Object.entries(parlors)) {
    accounts[name] = { ...config, channel: channels[name], apiUrl: await serve(transports.http), dm: "open" };
  }
  configure({ accounts });
  const gateway = await start();
  for (const [name, parlor] of Object.entries(parlors)) {
    const { body, headers } = Effect.runSync(parlor.say(`Hello, ${name}`));
    expect((await gateway.request(`/hooks/${name}`, body)).status).toBe(401);
    expect((await gateway.request(`/hooks/${name}`, body, { headers })).status).toBe(200);
    await eventually(() => parlor.visible()[0]?.text === `Hello, ${name}`);
  }

  configure({
    accounts: {
      a: { channel: "waybill-channel-absent" },
      b: { channel: "./empty.mjs" },
      c: { ...accounts.named, token: undefined, tokn: "x" },
    },
  });
  const { code: exit, stderr } = await cli(["start"]);
  expect(exit).toBe(2);
  expect(stderr).toMatch(/accounts.a.channel: .*cannot be loaded.*\n.*accounts.b.channel: the default export/);
  expect(stderr).toContain('accounts.c.tokn: is not a known key. Did you mean "token"?');
});

it("waybill schema prints the config's JSON Schema", async () => {
  const { stdout } = await makeInstallation().cli(["schema"]);
  expect(JSON.parse(stdout).properties.accounts.additionalProperties.required).toEqual(["channel"]);
});
