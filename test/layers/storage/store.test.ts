// The exported store suite on each database, and what only the SQL store does.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { EMPTY_JOURNAL, journalForRetry, withStep } from "../../../src/domain/turn/Journal.js";
import { Database } from "../../../src/layers/storage/Database.js";
import { Journal } from "../../../src/layers/storage/Journal.js";
import { migrate } from "../../../src/layers/storage/Migrations.js";
import { postgresStorage } from "../../../src/layers/storage/postgres/Postgres.js";
import { MemoryStorage, sqliteStorage } from "../../../src/layers/storage/Sqlite.js";
import { makeSqlStorage } from "../../../src/layers/storage/SqlStorage.js";
import { inBackground } from "../../../src/services/ports/store/BackgroundReads.js";
import { Inbox } from "../../../src/services/ports/store/Inbox.js";
import { Quarantine } from "../../../src/services/ports/store/Quarantine.js";
import { storeSuite } from "../../../src/testing/index.js";
import { at, concurrently, ids, keysIn, outcome, put, storesIn } from "../../../src/testing/store/Case.js";
import { anEvent, anIntent, laneOf, running, sending } from "../../../src/testing/store/Records.js";
import { hasPostgres, query, startPostgres } from "../../support/postgres.js";

const root = mkdtempSync(join(tmpdir(), "waybill-store-"));
const folder = () => mkdtempSync(join(root, "data-"));
let server: Awaited<ReturnType<typeof startPostgres>>;
let url: string;

beforeAll(async () => {
  if (!hasPostgres) return;
  server = await startPostgres();
  // Under this locale "a" sorts before "B", and punctuation is all but ignored.
  url = await server.createDatabase("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-u-ka-shifted'");
});
afterAll(async () => {
  await server?.remove();
  rmSync(root, { recursive: true });
});

const onPostgres = (claim) => postgresStorage(Redacted.make(url), claim, folder());
const emptyPostgres = () => query(url, "DROP SCHEMA IF EXISTS waybill CASCADE");

const open = (layer) =>
  Effect.map(Layer.build(Layer.fresh(layer)), (built) => ({
    ...storesIn(built),
    journal: Context.get(built, Journal),
    database: Context.get(built, Database),
    quarantine: Context.get(built, Quarantine),
  }));

const run = (body) => Effect.runPromise(Effect.scoped(Effect.gen(body)));

const DATABASES = {
  memory: async () => MemoryStorage,
  SQLite: async () => sqliteStorage(folder()),
  Postgres: () => emptyPostgres().then(() => onPostgres({ as: "sole" })),
};

describe.each(Object.keys(DATABASES))("the store on %s", (kind) => {
  const test = (name, body) =>
    it.skipIf(kind === "Postgres" && !hasPostgres)(name, async () => {
      const layer = await DATABASES[kind]();
      await run(function* () {
        yield* body(yield* open(layer));
      });
    });

  for (const { name, run } of storeSuite({
    storage: DATABASES[kind],
    persistent: kind !== "memory",
    shared: kind === "Postgres",
  })) {
    it.skipIf(kind === "Postgres" && !hasPostgres)(name, run);
  }

  test("shares commits among writes, and keeps their order", function* ({ intents, inbox, journal }) {
    const sends = Array.from({ length: 700 }, () => anIntent()).reverse();
    const events = Array.from({ length: 300 }, () => anEvent()).reverse();
    yield* concurrently(sends.map((intent) => intents.insert(intent, undefined, [])));
    yield* inbox.record(
      events.map((record) => ({ record })),
      [],
    );
    expect(ids(yield* intents.waiting("main", laneOf("ada"), 1000))).toEqual(ids(sends));
    expect(ids(yield* inbox.waiting("main", laneOf("ada"), 10))).toEqual(ids(events.slice(0, 10)));
    expect(journal.counts().commits).toBeLessThan(20);
  });

  test("finds lanes by priority, and reads no large message unasked", function* ({ intents }) {
    const queued = [
      anIntent({ priority: "low" }),
      anIntent({ priority: "low", text: "x".repeat(5000) }),
      anIntent({ priority: "high" }),
      anIntent({ to: "bob" }),
    ];
    for (const intent of queued) yield* intents.insert(intent, undefined, []);
    const lanesAt = (priority) => intents.conversationsAt("main", priority, "", 9);
    expect(yield* Effect.forEach(["high", "normal", "low"], lanesAt)).toEqual(
      ["ada", "bob", "ada"].map((to) => [laneOf(to)]),
    );
    const highest = (to) => intents.highestPriority("main", laneOf(to));
    expect(yield* Effect.forEach(["ada", "bob", "nobody"], highest)).toEqual(["high", "normal", "low"]);
    const { intents: small, nextBytes } = yield* intents.front("main", laneOf("ada"), 9, 1000);
    expect([small, nextBytes > 10_000]).toEqual([[queued[0]], true]);
    expect((yield* intents.front("main", laneOf("ada"), 9, nextBytes)).intents).toEqual(queued.slice(0, 3));
    expect([(yield* intents.due(9000, 9)).length, yield* intents.due(9000, 9, 8999)]).toEqual([4, []]);
  });

  test("writes each receipt of a long message a bounded number of times", function* ({ intents, database }) {
    const receipts = (count) =>
      Array.from({ length: count }, (_, index) => ({ index, kind: "text", platformMessageId: `m${index}` }));
    const first = anIntent();
    yield* intents.insert(first, undefined, []);
    const change = function* (before, parts) {
      const after = { ...before, parts, version: before.version + 1 };
      yield* intents.update(before, after, []);
      expect(yield* intents.get(first.id)).toEqual(after);
      const [{ state }] = yield* database.execute("SELECT state FROM intents");
      expect(JSON.parse(state).parts.length).toBeLessThan(8);
      return after;
    };
    let intent = first;
    for (const part of receipts(20)) intent = yield* change(intent, [...intent.parts, part]);
    // A retry drops the receipts that the platform took back.
    yield* change(intent, intent.parts.toSpliced(3, 1));

    // Store format 1 kept them all in one column.
    const [{ state }] = yield* database.execute("SELECT state FROM intents");
    yield* database.execute("DELETE FROM intent_parts");
    const oldState = JSON.stringify({ ...JSON.parse(state), parts: receipts(20) });
    yield* database.execute("UPDATE intents SET earlier_parts = 0, state = ?", [oldState]);
    const old = yield* intents.get(first.id);
    yield* change(old, [...old.parts, receipts(21)[20]]);

    yield* database.execute("DELETE FROM intents");
    expect(yield* database.execute("SELECT * FROM intent_parts")).toEqual([]);
  });

  const aStep = (n, fields = {}) => ({ key: `k${n}`, name: "look up", status: "started", startedAt: n, ...fields });
  const journaled = function* (inbox, before, journal) {
    const after = { ...before, journal, version: before.version + 1 };
    yield* inbox.update(before, after, []);
    return after;
  };
  const inserted = function* (inbox, fields = {}) {
    const record = anEvent(fields);
    yield* inbox.record([{ record }], []);
    return record;
  };

  test("writes each step of a turn once, and spends no statement on a turn without any", function* ({ database }) {
    const sent: Array<string> = [];
    const noting = (execute) => (sql, params, mode) => {
      sent.push(sql + params);
      return execute(sql, params, mode);
    };
    const transaction = (body) => database.transaction((execute) => body(noting(execute)));
    const stores = yield* makeSqlStorage({ ...database, execute: noting(database.execute), transaction });
    const inbox = Context.get(stores, Inbox);
    let record = yield* journaled(inbox, yield* inserted(inbox), undefined);
    yield* inbox.get(record.id);
    expect(sent.filter((statement) => statement.includes("inbox_journals"))).toEqual([]);

    for (let n = 0; n < 20; n++) {
      const { steps, questions, checkpoints } = record.journal ?? EMPTY_JOURNAL;
      const planned = { steps, questions, checkpoints: { ...checkpoints, [n]: { plan: "p".repeat(8000) } } };
      record = yield* journaled(inbox, record, withStep(planned, aStep(n)));
      const done = aStep(n, { status: "done", result: "r".repeat(8000) });
      record = yield* journaled(inbox, record, withStep(record.journal, done));
      // As after a restart.
      if (n % 5 === 0) record = yield* inbox.get(record.id);
    }
    record = yield* journaled(inbox, record, record.journal);
    expect(sent.join("").length).toBeLessThan(20 * 16_000 * 1.5);
    expect(record.journal.steps.map(({ result }) => result.length)).toEqual(Array(20).fill(8000));
    expect(yield* inbox.waiting("main", laneOf("ada"), 9)).toEqual([record]);
  });

  test("keeps a journal whole through a retry, a copy and a conflict, and deletes it with its event", function* ({
    inbox,
    database,
  }) {
    const rows = database.execute("SELECT * FROM inbox_journals");
    const first = yield* journaled(inbox, yield* inserted(inbox), withStep(EMPTY_JOURNAL, aStep(1, { input: "\0" })));
    const failed = yield* journaled(inbox, first, withStep(first.journal, aStep(2, { status: "failed" })));
    const stale = { ...first, journal: withStep(first.journal, aStep(9)), version: failed.version };
    expect(yield* outcome(inbox.update(first, stale, []))).toBe("UpdateEvent");
    expect(yield* inbox.get(first.id)).toEqual(failed);
    const retried = yield* journaled(inbox, failed, journalForRetry(failed.journal));
    expect((yield* inbox.get(first.id)).journal).toEqual(first.journal);
    const copy = structuredClone(retried);
    const third = yield* journaled(inbox, copy, withStep(copy.journal, aStep(3)));
    expect(yield* inbox.get(first.id)).toEqual(third);

    const emptied = yield* journaled(inbox, third, undefined);
    expect(yield* rows).toEqual([]);
    yield* journaled(inbox, emptied, third.journal);
    yield* database.execute("DELETE FROM inbox");
    expect(yield* rows).toEqual([]);
  });

  test("goes on with a journal that is in its event's row", function* ({ inbox, database }) {
    const { id, journal } = yield* inserted(inbox, { journal: withStep(EMPTY_JOURNAL, aStep(1)) });
    const [{ state }] = yield* database.execute("SELECT state FROM inbox");
    expect(JSON.parse(state).journal).toEqual(journal);
    const read = yield* inbox.get(id);
    const claimed = yield* journaled(inbox, read, read.journal);
    yield* journaled(inbox, claimed, withStep(claimed.journal, aStep(2)));
    expect((yield* inbox.get(id)).journal.steps).toEqual([aStep(1), aStep(2)]);
  });

  test("quarantines an event that has lost part of its journal, until that is back", function* ({
    inbox,
    database,
    quarantine,
  }) {
    const first = yield* journaled(inbox, yield* inserted(inbox), withStep(EMPTY_JOURNAL, aStep(1)));
    const record = yield* journaled(inbox, first, withStep(first.journal, aStep(2)));
    const [lost] = yield* database.execute("DELETE FROM inbox_journals WHERE place = 1 RETURNING additions");
    expect(yield* inbox.waiting("main", laneOf("ada"), 9)).toEqual([]);
    expect(yield* outcome(quarantine.restore(record.id))).toBe("StoreError");
    yield* database.execute("INSERT INTO inbox_journals VALUES (?, 1, ?)", [record.id, lost.additions]);
    yield* quarantine.restore(record.id);
    expect(yield* inbox.waiting("main", laneOf("ada"), 9)).toEqual([record]);
  });

  test("restores a long message from the quarantine", function* ({ intents, database, quarantine }) {
    const parts = Array.from({ length: 9 }, (_, index) => ({ index, kind: "text", platformMessageId: `m${index}` }));
    const intent = { ...anIntent(), parts };
    yield* intents.insert(intent, undefined, []);
    yield* database.execute("UPDATE intents SET state = '!' || state");
    expect(yield* intents.waiting("main", laneOf("ada"), 9)).toEqual([]);
    yield* database.execute("UPDATE intents SET state = substr(state, 2)");
    yield* quarantine.restore(intent.id);
    expect(yield* intents.waiting("main", laneOf("ada"), 9)).toEqual([intent]);
  });

  test("refuses a bad write, and none of its batch-mates", function* ({ intents }) {
    const cycle = {};
    cycle.self = cycle;
    const batch = [{}, { status: "no such status" }, {}, { trail: [cycle] }, {}].map(anIntent);
    const outcomes = yield* concurrently(batch.map((intent) => outcome(intents.insert(intent, undefined, []))));
    expect(outcomes).toEqual(["ok", "StoreError", "ok", "StoreError", "ok"]);
    expect(ids(yield* intents.waiting("main", laneOf("ada"), 9))).toEqual(ids([batch[0], batch[2], batch[4]]));
  });

  test("fails only the write that a COMMIT rejects, and goes on", function* ({ database, values }) {
    yield* values.put(at("pinned"), 1);
    yield* database.execute(
      `CREATE TABLE pins (scope TEXT, name TEXT,
         FOREIGN KEY (scope, name) REFERENCES stored_values (scope, name) DEFERRABLE INITIALLY DEFERRED)`,
    );
    yield* database.execute("INSERT INTO pins VALUES ('test', 'pinned')");
    const writes = [values.put(at("mate"), 1), values.remove(at("pinned"))];
    expect(yield* concurrently(writes.map(outcome))).toEqual(["ok", "StoreError"]);
    yield* values.put(at("later"), 1);
    expect(yield* keysIn(values)).toEqual(["later", "mate", "pinned"]);
  });

  test("refuses a newer format", function* ({ database }) {
    yield* migrate(database);
    yield* database.execute("INSERT INTO migrations (format) SELECT MAX(format) + 1 FROM migrations");
    expect((yield* Effect.flip(migrate(database))).message).toContain("Upgrade Waybill");
  });
});

describe.skipIf(!hasPostgres)("several nodes on one Postgres store", () => {
  const node = (address) => onPostgres({ as: "node", address });
  const test = (name, body) => it(name, () => emptyPostgres().then(() => run(body)));

  test("migrate once when they start together, and read each other's attachments", function* () {
    const [a, b] = yield* concurrently(["a", "b", "c", "d"].map((name) => open(node(name))));
    yield* a.blobs.put("out_1.0", new Blob(["shared"]));
    const blob = yield* b.blobs.open("out_1.0");
    expect(yield* Effect.promise(() => blob.text())).toBe("shared");
  });

  test("each keep two connections free of background reads", function* () {
    const { database } = yield* open(node("a"));
    const reads = Array.from({ length: 50 }, () => inBackground(database.execute("SELECT pg_backend_pid() AS pid")));
    expect(new Set((yield* concurrently(reads)).map(([{ pid }]) => pid)).size).toBeLessThanOrEqual(4);
  });

  test("refuse a gateway outside the cluster, and a second node at one address", function* () {
    yield* open(node("a"));
    const [sole, twin] = yield* concurrently(
      [onPostgres({ as: "sole" }), node("a")].map((layer) => Effect.flip(open(layer))),
    );
    expect(sole).toMatchObject({ _tag: "StoreLocked", message: expect.stringContaining("Another Waybill gateway") });
    expect(twin).toMatchObject({ _tag: "StoreLocked", message: expect.stringContaining("cluster.host") });
  });

  test("leave a gateway that has lost its place unable to commit", function* () {
    const old = yield* open(onPostgres({ as: "sole" }));
    const cut =
      "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'waybill writer'";
    yield* Effect.promise(() => query(url, cut));
    const successor = yield* open(onPostgres({ as: "sole" }));
    expect((yield* Effect.flip(old.values.put(at("old"), 1))).message).toContain("Another Waybill gateway");
    expect(yield* keysIn(successor.values)).toEqual([]);
  });

  test("go on reading after a newer node has added a column", function* () {
    const { database } = yield* open(node("a"));
    const read = database.execute("SELECT * FROM accounts WHERE name = ?", ["main"]);
    yield* read;
    yield* Effect.promise(() => query(url, "ALTER TABLE waybill.accounts ADD COLUMN added TEXT"));
    expect(yield* Effect.retry(Effect.delay(read, 50), { times: 3 })).toEqual([]);
  });

  test("never show a lane's later row before its earlier one", function* () {
    const [a, b] = yield* concurrently([open(node("a")), open(node("b"))]);
    // The first commit is numbered, and then takes a while to become visible.
    yield* a.database.execute(
      "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.7); RETURN NEW; END'",
    );
    yield* a.database.execute("CREATE TRIGGER dawdle AFTER INSERT ON stored_values EXECUTE FUNCTION dawdle()");
    const [intents, events] = [
      [anIntent(), anIntent()],
      [anEvent(), anEvent()],
    ];
    yield* Effect.fork(
      a.intents.insert(intents[0], undefined, [{ _tag: "InsertEvent", record: events[0] }, put("slow")]),
    );
    const asleep = b.database.execute("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
    yield* Effect.repeat(asleep, { until: (rows) => rows.length > 0 });
    const c = yield* open(onPostgres({ as: "guest" }));
    const [stored, [recorded]] = yield* concurrently([
      b.intents.insert(intents[1], sending(intents[1]), []),
      c.inbox.record([{ record: events[1], claimed: running(events[1]) }], []),
    ]);
    expect([stored.status, recorded.status]).toEqual(["pending", "pending"]);
    expect(ids(yield* b.intents.waiting("main", laneOf("ada"), 9))).toEqual(ids(intents));
    expect(ids(yield* b.inbox.waiting("main", laneOf("ada"), 9))).toEqual(ids(events));
  });
});
