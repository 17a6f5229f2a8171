// The store under another process's lock, on a full disk, after a kill and after a restore.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { makeQaRoom, qaChannel } from "../../../src/testing/index.js";
import { makeEmbedded, TOKEN } from "../../support/embedded.js";
import { eventually } from "../../support/gatewayProcess.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";

const message = (text, fields = {}) => ({ account: "local", to: "you", text, ...fields });
const send = (gateway, text, fields) => gateway.request("/v1/messages?wait=true", message(text, fields));
const prune = (gateway) => gateway.request("/v1/prune", { olderThan: "0s" });
const problems = async (gateway) => (await gateway.request("/v1/status")).body.problems;

const follow = (gateway, headers = {}) =>
  fetch(`${gateway.url}/v1/events`, { headers: { authorization: `Bearer ${TOKEN}`, ...headers } });

const lastEventId = async (gateway) => {
  let text = "";
  for await (const chunk of (await follow(gateway)).body) {
    text += Buffer.from(chunk);
    const [, id] = /id: (\S+)\n/.exec(text) ?? [];
    if (id) return id;
  }
};

const resumeEvents = async (gateway, id) => {
  const { status, body } = await follow(gateway, { "last-event-id": id });
  await body.cancel();
  return status;
};

/** While the lock is held, only `best_effort` gets through, and its idempotency key holds then and afterwards. */
const underLock = async ({ open, room }, lock) => {
  const gateway = await open();
  await send(gateway, "before");
  const unlock = await lock();
  const pay = { durability: "best_effort", idempotencyKey: "k" };
  const [refused, ...paid] = await Promise.all([
    send(gateway, "refused"),
    send(gateway, "pay", pay),
    send(gateway, "pay", pay),
  ]);
  expect(refused).toMatchObject({ status: 503, body: { message: expect.stringContaining("lock") } });
  const first = { status: 200, body: { id: paid[0].body.id, status: "sent" } };
  expect([...paid, await send(gateway, "pay", pay)]).toMatchObject([first, first, first]);
  expect((await send(gateway, "other", pay)).status).toBe(409);
  await unlock();
  await eventually(async () => (await gateway.request("/v1/intents")).body.items.length === 2);
  await gateway.close();
  expect(await send(await open(), "pay", pay)).toMatchObject(first);
  expect(room.texts()).toEqual(["before", "pay"]);
};

/** `backUp` returns the options that open the backup. */
const restores = async (options, backUp) => {
  const { open, room } = makeEmbedded({ ...options, account: { recovery: "none" } });
  const gateway = await open();
  await send(gateway, "before");
  await gateway.request("/v1/accounts/local/pause", {});
  const { id } = (await gateway.request("/v1/messages", message("waiting"))).body;
  await gateway.request("/v1/messages", message("next year", { sendAt: new Date(Date.now() + 3e10).toISOString() }));
  await gateway.request("/hooks/local", { text: "question" });
  const keptId = await lastEventId(gateway);
  const backup = await backUp(gateway);
  await gateway.close();

  const resume = async (opened) => {
    await opened.request("/v1/accounts/local/resume", {});
    const { body } = await opened.request(`/v1/intents/${id}?wait=true`);
    expect(body).toMatchObject({ status: "sent" });
    return body.receipt.possibleDuplicate;
  };
  const original = await open();
  expect(await resume(original)).toBeFalsy();
  await eventually(() => room.texts().length === 3);
  const lostId = await lastEventId(original);
  await original.close();

  const restored = await open(backup);
  expect(await resume(restored)).toBe(true);
  expect([await resumeEvents(restored, keptId), await resumeEvents(restored, lostId)]).toEqual([200, 410]);
  expect(await problems(restored)).toMatchObject([{ kind: "held_events", cause: expect.stringContaining("backup") }]);
  expect((await restored.request("/v1/intents?status=scheduled")).body.items).toHaveLength(1);
  await restored.request("/v1/accounts/local/pause", {});
  const later = (await restored.request("/v1/messages", message("later"))).body;
  await restored.close();
  expect((await (await open(backup)).request(`/v1/intents/${later.id}`)).body.status).toBe("pending");
};

describe("SQLite", () => {
  it("refuses writes while another connection holds its lock, and keeps best_effort keys", async () => {
    const world = makeEmbedded();
    await underLock(world, () => {
      const other = new Sqlite(join(world.data, "waybill.db")).exec("BEGIN IMMEDIATE");
      return () => other.close();
    });
  });

  it("puts a restored backup's waiting work in doubt, once", () =>
    restores({}, async (gateway) => ({ data: (await gateway.request("/v1/backups", {})).body.path })));

  it("keeps no pruned text in its files or in a later backup", async () => {
    const { open, data, room } = makeEmbedded();
    const gateway = await open();
    await send(gateway, "first");
    const say = (n) => gateway.request("/hooks/local", { text: `PRIVATE ${"word ".repeat(n * n)}`, sender: `c${n}` });
    await Promise.all(Array.from({ length: 40 }, (_, n) => say(n)));
    await eventually(() => room.texts().length >= 41);
    await eventually(async () => (await gateway.request("/v1/status")).body.accounts[0].sends.waiting === 0);
    // Reading the database in this process would drop SQLite's locks on it.
    const holders = () => spawnSync("grep", ["-rl", "PRIVATE", data], { encoding: "utf8" }).stdout;
    expect(holders()).toContain("waybill.db");
    await prune(gateway);
    expect((await gateway.request("/v1/backups", {})).body).toEqual(
      expect.objectContaining({ path: expect.any(String) }),
    );
    expect(holders()).toBe("");
  });

  it("wipes the copies of deleted rows that SQLite leaves when it rearranges pages, and harms no other", async () => {
    const { open, data } = makeEmbedded();
    const file = join(data, "waybill.db");
    await (await open()).close();
    const store = new Sqlite(file).exec(
      "PRAGMA secure_delete = ON; CREATE TABLE t (n INTEGER PRIMARY KEY, text); BEGIN",
    );
    const put = store.prepare("INSERT INTO t VALUES (?, ?) ON CONFLICT DO UPDATE SET text = excluded.text");
    const words = (n, times) => (n % 3 ? "KEEP" : "PRIVATE-").repeat(times);
    for (let n = 0; n < 3000; n++) {
      put.run(n, words(n, 20));
      if (n > 10) put.run(n - 10, words(n - 10, 20 + ((n * 37) % 90)));
    }
    const kept = store.exec("DELETE FROM t WHERE n % 3 = 0; COMMIT").prepare("SELECT * FROM t").all();
    store.close();
    expect(readFileSync(file).includes("PRIVATE")).toBe(true);
    const gateway = await open();
    await prune(gateway);
    await gateway.close();
    expect(readFileSync(file).includes("PRIVATE")).toBe(false);
    const after = new Sqlite(file);
    expect([after.pragma("integrity_check"), after.prepare("SELECT * FROM t").all()]).toEqual([
      [{ integrity_check: "ok" }],
      kept,
    ]);
    after.close();
  });

  it("wipes what version 0.1.0 deleted", async () => {
    const { open, data } = makeEmbedded();
    const file = join(data, "waybill.db");
    writeFileSync(file, readFileSync("test/fixtures/format-1/sqlite/waybill.db"));
    const old = new Sqlite(file);
    old.prepare("INSERT INTO intent_contents VALUES ('gone', ?)").run("PRIVATE ".repeat(50_000));
    old.exec("DELETE FROM intent_contents WHERE id = 'gone'").close();
    expect(readFileSync(file).includes("PRIVATE")).toBe(true);
    await (await open()).close();
    expect(readFileSync(file).includes("PRIVATE")).toBe(false);
  });

  it("removes at its start the files that a kill left behind, and no others", async () => {
    const { open, data } = makeEmbedded();
    const gateway = await open();
    const attachments = [{ name: "a.txt", content: btoa("12345") }];
    const sent = (await send(gateway, "", { attachments })).body;
    await gateway.request("/v1/accounts/local/pause", {});
    const waiting = (await gateway.request("/v1/messages", message("", { attachments }))).body;
    await gateway.close();
    for (const id of [sent.id, "out_neverstored"]) writeFileSync(join(data, "attachments", `${id}.0`), "left");
    await open();
    await eventually(() => readdirSync(join(data, "attachments")).length === 1);
    expect(existsSync(join(data, "attachments", `${waiting.id}.0`))).toBe(true);
  });
});

describe("SQLite on a small disk", () => {
  /** Mounting needs a privilege that containers often lack. */
  const smallDisk = (context) => {
    const disk = mkdtempSync(join(tmpdir(), "waybill-disk-"));
    const mounted = spawnSync("mount", ["-t", "tmpfs", "-o", "size=10m", "tmpfs", disk]).status === 0;
    onTestFinished(() => {
      if (mounted) execFileSync("umount", ["-l", disk]);
      rmSync(disk, { recursive: true });
    });
    context.skip(!mounted, "A tmpfs cannot be mounted here");
    mkdirSync(join(disk, "data"));
    const room = makeQaRoom();
    const accounts = { local: { channel: qaChannel(room), maxLength: 100_000 } };
    const filler = join(disk, "filler");
    const fill = () => expect(() => writeFileSync(filler, Buffer.alloc(10 * 2 ** 20, 1))).toThrow("ENOSPC");
    return { ...makeEmbedded({ data: join(disk, "data"), accounts }), room, fill, free: () => rmSync(filler) };
  };
  const LONG = "word ".repeat(8000);
  const sendUntilRefused = async (gateway, text) => {
    let accepted = 0;
    while ((await gateway.request("/v1/messages", message(text, { format: "plain" }))).status === 202) accepted++;
    return accepted;
  };

  it("can be pruned after filling the disk itself, and then takes sends again", async (context) => {
    const gateway = await smallDisk(context).open();
    expect(await sendUntilRefused(gateway, LONG)).toBeGreaterThan(10);
    expect((await prune(gateway)).body.intents).toBeGreaterThan(10);
    expect(await send(gateway, LONG, { format: "plain" })).toMatchObject({ body: { status: "sent" } });
  });

  it("can be opened and pruned after something else filled the disk", async (context) => {
    const { open, fill } = smallDisk(context);
    const first = await open();
    for (let count = 0; count < 10; count++) await send(first, LONG, { format: "plain" });
    await first.close();
    fill();
    expect((await prune(await open())).body).toMatchObject({ intents: 10 });
  });

  it("says so in status and in an alert, until there is room", async (context) => {
    const { open, room, fill, free } = smallDisk(context);
    const gateway = await open({ alerts: { account: "local", to: "ops" } });
    await send(gateway, "first");
    fill();
    await sendUntilRefused(gateway, "short");
    expect((await problems(gateway))[0]).toMatchObject({ kind: "store", cause: expect.stringContaining("full") });
    await eventually(() => room.texts("ops").join().includes("the store cannot be written"));
    free();
    expect((await send(gateway, LONG, { format: "plain" })).status).toBe(200);
    expect(await problems(gateway)).toEqual([]);
  });
});

describe.skipIf(!hasPostgres)("Postgres", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres.remove());

  it("refuses writes while another session holds a lock, and keeps best_effort keys", async () => {
    const database = await postgres.createDatabase();
    await underLock(makeEmbedded({ database }), async () => {
      const other = new pg.Client(database);
      await other.connect();
      await other.query("BEGIN; LOCK waybill.intents IN EXCLUSIVE MODE");
      return () => other.end();
    });
  });

  it("knows a database that was loaded from a dump, and puts its waiting work in doubt, once", async () => {
    const [database, copy] = [await postgres.createDatabase(), await postgres.createDatabase()];
    await restores({ database }, () => {
      execFileSync("psql", ["-q", copy], { input: execFileSync("pg_dump", [database]) });
      return { database: copy };
    });
  });
});
