import { randomBytes } from "node:crypto";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { describe, expect, it, onTestFinished } from "vitest";
import { Database } from "../../../src/layers/storage/Database.js";
import { Journal } from "../../../src/layers/storage/Journal.js";
import { postgresStorage } from "../../../src/layers/storage/postgres/Postgres.js";
import { sqliteStorage } from "../../../src/layers/storage/Sqlite.js";
import { Blobs } from "../../../src/services/ports/store/Blobs.js";
import { anEvent, anIntent } from "../../../src/testing/store/Records.js";
import { eventually, makeInstallation } from "../../support/gatewayProcess.js";
import { hasPostgres, query, startPostgres } from "../../support/postgres.js";

const TABLES = [
  "accounts",
  "intents",
  "intent_contents",
  "receipts",
  "inbox",
  "inbox_journals",
  "transcripts",
  "stored_values",
  "event_log",
];
const on = (layer, body) => Effect.runPromise(Effect.provide(Effect.gen(body), layer));

function* everything() {
  const [{ execute }, blobs] = [yield* Database, yield* Blobs];
  const rows = yield* Effect.forEach(TABLES, (table) => execute(`SELECT * FROM ${table} ORDER BY 1, 2`));
  const files = yield* Effect.forEach(yield* blobs.list, ({ id }) =>
    Effect.flatMap(blobs.open(id), (blob) =>
      Effect.promise(async () => [id, Buffer.from(await blob.arrayBuffer()).toString("hex")]),
    ),
  );
  return { ...Object.fromEntries(TABLES.map((table, index) => [table, rows[index]])), files };
}

describe.skipIf(!hasPostgres)("waybill copy-store", () => {
  it("copies a whole store or none of it, once, and the gateway carries on from it", async () => {
    const server = await startPostgres();
    onTestFinished(server.remove);
    const agents = { main: { type: "echo" } };
    const { cli, start, configure, folder } = makeInstallation({ agents });
    const data = join(folder, ".waybill");
    const said = async ({ request }) => (await request("/hooks/local")).body.messages.map(({ text }) => text);
    expect((await cli(["copy-store"])).code).toBe(2);

    const before = await start();
    await before.request("/hooks/local", { text: "hello", id: "first" });
    await eventually(async () => (await said(before)).length === 2);
    configure({ agents, database: server.url });
    expect(await cli(["copy-store"])).toMatchObject({ code: 3, stderr: expect.stringContaining("Another Waybill") });
    await before.request("/v1/accounts/local/pause", {});
    const attachments = [{ name: "a.bin", content: randomBytes(1_200_000).toString("base64") }];
    await before.request("/v1/messages", { account: "local", to: "you", text: "waiting", attachments });
    await before.kill("SIGTERM");
    const source = await on(sqliteStorage(data), function* () {
      const { commit } = yield* Journal;
      const numbers = Array.from({ length: 600 }, (_, index) => index);
      yield* commit(numbers.map((n) => ({ _tag: "PutValue", scope: `s${n % 2}`, key: `\0\ud800${n}`, value: n })));
      yield* commit(numbers.map(() => ({ _tag: "InsertIntent", intent: anIntent({ status: "sent" }) })));
      const before = anEvent({ status: "done" });
      const after = { ...before, version: 1, journal: { steps: [], questions: [], checkpoints: { plan: "\0" } } };
      yield* commit([{ _tag: "InsertEvent", record: before }]);
      yield* commit([{ _tag: "UpdateEvent", before, after }]);
      return yield* everything();
    });
    expect(Object.values(source).every((rows) => rows.length > 0)).toBe(true);

    await cli(["doctor"]);
    await query(server.url, "ALTER TABLE waybill.attachment_chunks ADD CONSTRAINT full_disk CHECK (start = 0)");
    expect((await cli(["copy-store"])).code).toBe(3);
    expect(await query(server.url, "SELECT id FROM waybill.intents")).toEqual([]);
    await query(server.url, "ALTER TABLE waybill.attachment_chunks DROP CONSTRAINT full_disk");

    const copy = await cli(["copy-store", "--json"]);
    expect(copy).toMatchObject({ code: 0, stderr: expect.stringContaining("intents: 602 of 602") });
    const created = await query(server.url, "SELECT tablename FROM pg_tables WHERE schemaname = 'waybill'");
    expect(
      [
        ...Object.keys(JSON.parse(copy.stdout).copied),
        "attachment_chunks",
        "store_origin",
        "migrations",
        "migration_log",
      ].sort(),
    ).toEqual(created.map(({ tablename }) => tablename).sort());
    expect(await on(postgresStorage(Redacted.make(server.url), { as: "guest" }, data), everything)).toEqual(source);
    expect(await cli(["copy-store"])).toMatchObject({ code: 1, stderr: expect.stringContaining("already holds") });

    const after = await start();
    await after.request("/hooks/local", { text: "hello", id: "first" });
    await after.request("/v1/messages", { account: "local", to: "you", text: "new" });
    await after.request("/v1/accounts/local/resume", {});
    await eventually(async () => (await said(after)).includes("new"));
    expect((await said(after)).filter(Boolean)).toEqual(["hello", "hello", "waiting", "new"]);
  });
});
