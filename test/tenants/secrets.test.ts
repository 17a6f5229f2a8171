import { cpSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { afterEach, expect, it, vi } from "vitest";
import { AccountHost } from "../../src/sdk/index.js";
import { makeQaRoom, qaChannel } from "../../src/testing/index.js";
import { makeEmbedded } from "../support/embedded.js";
import { startTelegram, WEBHOOK_SECRET } from "./support.js";

const [OLD, NEW] = ["an-old-key-".repeat(4), "a-new-key-".repeat(4)];
afterEach(() => vi.unstubAllEnvs());

const holds = (folder, text) =>
  readdirSync(folder, { recursive: true })
    .map((name) => join(folder, name))
    .some((path) => statSync(path).isFile() && readFileSync(path).includes(text));

const onStore = (data, sql, ...params) => {
  const database = new Database(join(data, "waybill.db"));
  const statement = database.prepare(sql);
  const result = statement.reader ? statement.all(...params) : statement.run(...params);
  return database.close() && result;
};

/** A gateway with one stored Telegram account, and one channel whose host the test can reach. */
const makeWorld = async () => {
  const telegram = await startTelegram();
  const world = { ...telegram, host: undefined };
  const qa = qaChannel(makeQaRoom());
  const keep = Effect.map(AccountHost, (host) => Object.assign(world, { host }));
  const channel = { ...qa, layer: (config) => Layer.tap(qa.layer(config), () => keep) };
  const { data, open } = makeEmbedded({ accounts: { local: { channel } } });
  const gateway = await open();
  await gateway.admin.putAccount({ id: "shop", ...telegram.config });
  await Effect.runPromise(world.host.loginState.set("device", { key: "the-device-key" }));
  const works = async (opened) => {
    expect((await opened.send({ account: "shop", to: "1001", text: "hi" })).status).toBe("sent");
    expect(await Effect.runPromise(world.host.loginState.get("device", Schema.Unknown))).toEqual({
      key: "the-device-key",
    });
    await opened.close();
  };
  return Object.assign(world, { data, open, gateway, works, keyFile: join(data, "secret.key") });
};

it("encrypts under a file that is made once, and refuses to start without it", async () => {
  const { data, open, gateway, works, keyFile, config } = await makeWorld();
  await gateway.close();
  for (const secret of [config.token, WEBHOOK_SECRET, "the-device-key"]) expect(holds(data, secret)).toBe(false);
  expect(statSync(keyFile).mode & 0o777).toBe(0o600);

  renameSync(keyFile, `${keyFile}.away`);
  await expect(open()).rejects.toThrow(/key [\da-f]{8}, which is neither in WAYBILL_SECRET_KEY nor in .*secret.key/);
  expect(readdirSync(data)).not.toContain("secret.key");
  // As an editor on Windows would save it.
  writeFileSync(keyFile, `\uFEFF${readFileSync(`${keyFile}.away`, "utf8").trim()}\r\n`);
  await works(await open());
});

it("rotates the file's key, and keeps the old one for a backup that says it needs it", async () => {
  const { open, gateway, works, keyFile } = await makeWorld();
  const backup = await gateway.admin.backup();
  const rotated = await gateway.admin.rotateSecrets();
  expect(rotated).toMatchObject({ encrypted: 2, source: keyFile });
  expect(backup.secretKeyIds).toEqual([expect.not.stringContaining(rotated.keyId)]);
  expect(readFileSync(join(backup.path, "NEEDS-KEY.txt"), "utf8")).toContain(backup.secretKeyIds[0]);
  await works(gateway);

  await expect(open({ data: backup.path })).rejects.toThrow(backup.secretKeyIds[0]);
  cpSync(keyFile, join(backup.path, "secret.key"));
  await works(await open({ data: backup.path }));
  writeFileSync(keyFile, readFileSync(keyFile, "utf8").split("\n")[0]);
  await works(await open());
});

it("moves to a key in the environment, and from that to another", async () => {
  const { open, gateway, works, keyFile } = await makeWorld();
  await gateway.close();
  vi.stubEnv("WAYBILL_SECRET_KEY", "short");
  await expect(open()).rejects.toThrow("at least 32 characters");
  for (const keys of [OLD, `${NEW}, ${OLD}`]) {
    vi.stubEnv("WAYBILL_SECRET_KEY", keys);
    const opened = await open();
    expect(await opened.admin.rotateSecrets()).toMatchObject({ encrypted: 2, source: "WAYBILL_SECRET_KEY" });
    await opened.close();
    rmSync(keyFile, { force: true });
  }
  vi.stubEnv("WAYBILL_SECRET_KEY", NEW);
  await works(await open());
});

it("encrypts a login that an earlier version stored, and does not decrypt a secret that was moved", async () => {
  const { data, open, gateway, works, config } = await makeWorld();
  await gateway.admin.putAccount({ id: "other", ...config });
  await gateway.close();
  onStore(data, "UPDATE stored_values SET content = ? WHERE name = 'device'", '{"key":"the-device-key"}');
  onStore(
    data,
    `UPDATE stored_values SET content = (SELECT content FROM stored_values WHERE scope = '["accountConfig"]' AND name = 'shop')
     WHERE scope = '["accountConfig"]' AND name = 'other'`,
  );
  const opened = await open();
  expect((await opened.admin.getAccount({ id: "other" })).reason).toContain("cannot be decrypted");
  expect((await fetch(`${opened.url}/hooks/other`, { method: "POST" })).status).toBe(503);
  expect(await opened.admin.putAccount({ id: "other", ...config })).toMatchObject({ identity: "4242" });
  await works(opened);
  expect(onStore(data, "SELECT content FROM stored_values WHERE name = 'device'")[0].content).toMatch(/^"sealed:/);
});

it("deletes an account's login with it, so that the next holder of its name has none", async () => {
  const { data, gateway, open } = await makeWorld();
  await gateway.close();
  onStore(data, `UPDATE stored_values SET scope = '["login","shop"]' WHERE name = 'device'`);
  const opened = await open();
  await opened.admin.removeAccount({ id: "shop" });
  await opened.close();
  expect(onStore(data, `SELECT name FROM stored_values WHERE content LIKE '"sealed:%'`)).toEqual([]);
});

it("moves the Matrix keys of a format 1 store among the secrets, and leaves the channel's other state", async () => {
  const { data, open } = makeEmbedded();
  cpSync(join(import.meta.dirname, "../fixtures/format-1/sqlite/waybill.db"), join(data, "waybill.db"));
  const scope = (kind) => JSON.stringify([kind, "room", "matrix:@bot:example.org"]);
  for (const name of ["keys/DEVICE", "device"])
    onStore(
      data,
      "INSERT INTO stored_values (scope, name, content) VALUES (?, ?, ?)",
      scope("adapter"),
      name,
      '"page"',
    );
  await (await open()).close();
  expect(onStore(data, "SELECT scope, name, content FROM stored_values WHERE scope LIKE '%example.org%'")).toEqual([
    { scope: scope("adapter"), name: "device", content: '"page"' },
    { scope: scope("login"), name: "keys/DEVICE", content: expect.stringMatching(/^"sealed:/) },
  ]);
});

it("finishes a removal that a crash cut short, before its name is used again", async () => {
  const { data, gateway, open } = await makeWorld();
  await gateway.close();
  onStore(data, `UPDATE stored_values SET scope = '["login","shop"]' WHERE name = 'device'`);
  onStore(data, `DELETE FROM stored_values WHERE scope = '["accountConfig"]'`);
  onStore(data, `UPDATE stored_values SET scope = '["accountRemoval"]', content = 'true' WHERE scope = '["account"]'`);
  const opened = await open();
  await opened.admin.putAccount({ id: "shop", channel: "qa" });
  await opened.close();
  expect(onStore(data, `SELECT name FROM stored_values WHERE name = 'device'`)).toEqual([]);
});
