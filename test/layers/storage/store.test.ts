// One suite for the one store, on each database that it runs on.
import { randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as FastCheck from "effect/FastCheck";
import * as Layer from "effect/Layer";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Database } from "../../../src/layers/storage/Database.js";
import { Journal } from "../../../src/layers/storage/Journal.js";
import { migrate } from "../../../src/layers/storage/Migrations.js";
import { postgresStorage } from "../../../src/layers/storage/postgres/Postgres.js";
import { MemoryStorage, sqliteStorage } from "../../../src/layers/storage/Sqlite.js";
import { AccountStore } from "../../../src/services/ports/store/AccountStore.js";
import { Blobs } from "../../../src/services/ports/store/Blobs.js";
import { Inbox } from "../../../src/services/ports/store/Inbox.js";
import { IntentStore } from "../../../src/services/ports/store/IntentStore.js";
import { ReceiptStore } from "../../../src/services/ports/store/ReceiptStore.js";
import { Sessions } from "../../../src/services/ports/store/Sessions.js";
import { Values } from "../../../src/services/ports/store/Values.js";
import { hasPostgres, query, startPostgres } from "../../support/postgres.js";
import { anEvent, anIntent, laneOf, revised, running, sending } from "./records.js";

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

const TAGS = { IntentStore, Inbox, ReceiptStore, Sessions, Values, AccountStore, Blobs, Journal, Database };
const open = (layer) =>
  Effect.map(Layer.build(Layer.fresh(layer)), (built) => {
    const [intents, inbox, receipts, sessions, values, accounts, blobs, journal, database] = Object.values(TAGS).map(
      (tag) => Context.get(built, tag),
    );
    return { intents, inbox, receipts, sessions, values, accounts, blobs, journal, database };
  });

const run = (body) => Effect.runPromise(Effect.scoped(Effect.gen(body)));
const atOnce = (effects) => Effect.all(effects, { concurrency: "unbounded" });
const outcome = (effect) => Effect.match(effect, { onSuccess: () => "ok", onFailure: (e) => e.change ?? e._tag });
const ids = (records) => records.map(({ id }) => id);
const at = (key) => ({ scope: "test", key });
const put = (key, value = key) => ({ _tag: "PutValue", ...at(key), value });
const keysIn = (values) => Effect.map(values.list("test", Schema.Unknown, 1000), (all) => all.map(({ key }) => key));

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

  test("keeps an intent, and changes it only from the version that was read", function* ({ intents }) {
    const first = anIntent({ idempotencyKey: "once" });
    yield* intents.insert(first, undefined, []);
    expect(yield* intents.findByKey("once")).toEqual(first);
    const second = { ...sending(first), batch: { ...first.batch, atomicity: "best_effort_parts" } };
    const writes = [second, revised(first, { status: "cancelled" })].map((after) => intents.update(first, after, []));
    expect(yield* atOnce(writes.map(outcome))).toEqual(["ok", "UpdateIntent"]);
    expect(yield* intents.get(first.id)).toEqual(second);
    expect(yield* intents.get("nobody")).toBeUndefined();
  });

  test("takes one of two uses of a key, and nothing that came with the other", function* ({ intents, values }) {
    const uses = ["a", "b"].map((name) => intents.insert(anIntent({ idempotencyKey: "k" }), undefined, [put(name)]));
    expect(yield* atOnce(uses.map(outcome))).toEqual(["ok", "InsertIntent"]);
    expect(yield* keysIn(values)).toEqual(["a"]);
  });

  test("stores work already claimed only in an empty lane", function* ({ intents, inbox }) {
    for (const [to, status, eventStatus] of [
      ["ada", "sending", "running"],
      ["ada", "pending", "pending"],
      ["bob", "sending", "running"],
    ]) {
      const [intent, record] = [anIntent({ to }), anEvent({ from: to })];
      const stored = yield* intents.insert(intent, sending(intent), []);
      const [recorded] = yield* inbox.record([{ record, claimed: running(record) }], []);
      expect([stored.status, recorded.status]).toEqual([status, eventStatus]);
      expect([yield* intents.get(intent.id), yield* inbox.get(record.id)]).toEqual([stored, recorded]);
    }
  });

  test("shares commits among writes, and keeps their order", function* ({ intents, inbox, journal }) {
    const sends = Array.from({ length: 700 }, () => anIntent()).reverse();
    const events = Array.from({ length: 300 }, () => anEvent()).reverse();
    yield* atOnce(sends.map((intent) => intents.insert(intent, undefined, [])));
    yield* inbox.record(
      events.map((record) => ({ record })),
      [],
    );
    expect(ids(yield* intents.waiting("main", laneOf("ada"), 1000))).toEqual(ids(sends));
    expect(ids(yield* inbox.waiting("main", laneOf("ada"), 10))).toEqual(ids(events.slice(0, 10)));
    expect(journal.counts().commits).toBeLessThan(20);
  });

  test("takes thousands of events in one write", function* ({ inbox }) {
    const events = Array.from({ length: 3000 }, () => anEvent());
    expect(
      ids(
        yield* inbox.record(
          events.map((record) => ({ record })),
          [],
        ),
      ),
    ).toEqual(ids(events));
  });

  test("pages lanes with work in the order of their bytes", function* ({ intents, values }) {
    const names = ["-z", "B", "_", "a", "a b", "ab", "é", "日本"];
    yield* atOnce([...names, ...names].reverse().map((to) => intents.insert(anIntent({ to }), undefined, [put(to)])));
    const idle = [{ status: "sent" }, { sendAt: 2000 }].map((state) => anIntent({ accountId: "idle", ...state }));
    yield* atOnce(idle.map((intent) => intents.insert(intent, undefined, [])));
    const lanes = names.map(laneOf).sort();
    expect(yield* intents.accountsWithWork).toEqual(["main"]);
    expect(yield* intents.conversationsWithWork("main", "", 3)).toEqual(lanes.slice(0, 3));
    expect(yield* intents.conversationsWithWork("main", lanes[2], 100)).toEqual(lanes.slice(3));
    expect(yield* keysIn(values)).toEqual(names);
  });

  test("finds what is due, and frees the lane of a held intent", function* ({ intents }) {
    const [expiring, scheduled, held] = [anIntent(), anIntent({ sendAt: 1999.5 }), anIntent()];
    for (const intent of [expiring, scheduled, held]) yield* intents.insert(intent, undefined, []);
    yield* intents.update(held, revised(held, { held: true }), []);
    expect(ids(yield* intents.due(1999, 10))).toEqual([]);
    expect(ids(yield* intents.due(9000, 10))).toEqual([scheduled.id, expiring.id]);
    expect(ids(yield* intents.waiting("main", laneOf("ada"), 10))).toEqual([expiring.id]);
  });

  test("passes over a known event, for each identity, and guards its changes", function* ({ inbox }) {
    const [first, repeat, other] = [{}, {}, { identity: "qa:other" }].map((more) => anEvent({ key: "k", ...more }));
    const arrivals = [first, repeat, other].map((record) => ({ record }));
    expect(yield* inbox.record(arrivals, [])).toEqual([first, undefined, other]);
    yield* inbox.update(first, running(first), []);
    expect(yield* outcome(inbox.update(first, running(first), []))).toBe("UpdateEvent");
    expect(yield* inbox.findByKey("main", "qa:bot", "k")).toEqual(running(first));
  });

  test("finds a /stop behind other work, and consumes history up to an event", function* ({ inbox, journal }) {
    const [a, b, c] = [1, 2, 3].map(() => anEvent({ status: "context" }));
    const [elsewhere, stop] = [anEvent({ from: "bob", status: "context" }), anEvent({ command: "stop" })];
    yield* inbox.record(
      [elsewhere, a, b, c, anEvent(), stop].map((record) => ({ record })),
      [],
    );
    expect(yield* inbox.pendingStop("main", laneOf("ada"))).toEqual(stop);
    expect(yield* inbox.history("main", laneOf("ada"), 2)).toEqual([b, c]);
    yield* journal.commit([{ _tag: "ConsumeHistory", through: b }]);
    expect(yield* inbox.history("main", laneOf("ada"), 9)).toEqual([c]);
    expect(yield* inbox.history("main", laneOf("bob"), 9)).toEqual([elsewhere]);
  });

  test("records a receipt once, and finds it by as much as is known", function* ({ receipts, journal }) {
    const entry = { platformMessageId: "7", channel: "qa", accountId: "main", targetId: "a", intentId: "o1", index: 0 };
    const other = { ...entry, targetId: "b", intentId: "o2" };
    yield* journal.commit([entry, entry, other].map(receipts.record));
    expect(yield* receipts.find({ platformMessageId: "7" })).toEqual([other, entry]);
    expect(yield* receipts.find({ platformMessageId: "7", accountId: "main", targetId: "a" })).toEqual([entry]);
    expect(yield* receipts.find({ platformMessageId: "7", channel: "irc" })).toEqual([]);
  });

  test("keeps a session's last turns, until it is cleared", function* ({ sessions, journal }) {
    const turn = (text) => [{ role: "user", text, at: 1 }];
    yield* journal.commit([sessions.append("other", turn("kept"), 2, 1)]);
    yield* atOnce(["a", "b", "c"].map((text) => journal.commit([sessions.append("s", turn(text), 2, 1)])));
    expect(yield* sessions.transcript("s")).toEqual([...turn("b"), ...turn("c")]);
    yield* journal.commit([sessions.clear("s")]);
    expect([yield* sessions.transcript("s"), yield* sessions.transcript("other")]).toEqual([[], turn("kept")]);
  });

  test("puts, expires, removes and claims values", function* ({ values }) {
    yield* atOnce([
      values.put(at("a"), 1),
      values.put(at("a"), 2),
      values.put(at("old"), 1, 5),
      values.put(at("b"), 1),
    ]);
    yield* values.remove(at("b"));
    expect(yield* values.list("test", Schema.Number, 9)).toEqual([{ ...at("a"), value: 2 }]);
    const claim = (now) =>
      outcome(values.commit([{ _tag: "ClaimValue", ...at("c"), value: 1, now, expiresAt: now + 10 }]));
    expect(yield* atOnce([claim(0), claim(9)])).toEqual(["ok", "ClaimValue"]);
    expect(yield* claim(10)).toBe("ok");
  });

  test("raises an account's epoch, and keeps its pause", function* ({ accounts, values }) {
    yield* accounts.setPaused("main", true);
    expect([yield* accounts.takeOver("main"), yield* accounts.takeOver("main")]).toEqual([1, 2]);
    expect(yield* accounts.paused).toEqual(["main"]);
    const fenced = (epoch) => outcome(values.commit([{ _tag: "Fence", accountId: "main", epoch }]));
    // One process owns a SQLite store, so nothing there needs a fence.
    expect(yield* atOnce([fenced(1), fenced(2)])).toEqual([kind === "Postgres" ? "Fence" : "ok", "ok"]);
  });

  test("refuses a bad write, and none of its batch-mates", function* ({ intents }) {
    const cycle = {};
    cycle.self = cycle;
    const batch = [{}, { status: "no such status" }, {}, { trail: [cycle] }, {}].map(anIntent);
    const outcomes = yield* atOnce(batch.map((intent) => outcome(intents.insert(intent, undefined, []))));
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
    expect(yield* atOnce(writes.map(outcome))).toEqual(["ok", "StoreError"]);
    yield* values.put(at("later"), 1);
    expect(yield* keysIn(values)).toEqual(["later", "mate", "pinned"]);
  });

  test("refuses a newer format", function* ({ database }) {
    yield* migrate(database);
    yield* database.execute("INSERT INTO migrations (format) SELECT MAX(format) + 1 FROM migrations");
    expect((yield* Effect.flip(migrate(database))).message).toContain("Upgrade Waybill");
  });

  test("gives back any text, and tells any two keys apart", function* ({ intents, inbox, values, receipts }) {
    const piece = FastCheck.constantFrom(
      "\0",
      "\u0001",
      "0000",
      "\\",
      "u0000",
      "\ud800",
      "\udc00",
      "\ufffd",
      "'?",
      "é",
    );
    const arbitrary = FastCheck.array(piece, { minLength: 1, maxLength: 4 }).map((pieces) => pieces.join(""));
    const texts = [...new Set(FastCheck.sample(arbitrary, { seed: 7, numRuns: 150 }))];
    const roundTrip = (text) =>
      Effect.gen(function* () {
        const [intent, record] = [anIntent({ to: text, text, idempotencyKey: text }), anEvent({ key: text })];
        const entry = {
          platformMessageId: text,
          channel: "qa",
          accountId: "a",
          targetId: text,
          intentId: "o",
          index: 0,
        };
        const claim = { _tag: "ClaimValue", ...at(text), value: text, now: 0, expiresAt: 2 ** 50 };
        yield* intents.insert(intent, undefined, [claim, receipts.record(entry)]);
        expect(yield* inbox.record([{ record }], [])).toEqual([record]);
        expect(yield* intents.findByKey(text)).toEqual(intent);
        expect(yield* intents.waiting("main", intent.conversation, 9)).toEqual([intent]);
        expect(yield* inbox.findByKey("main", "qa:bot", text)).toEqual(record);
        expect(yield* values.get(at(text), Schema.String)).toBe(text);
        expect(yield* receipts.find({ platformMessageId: text })).toEqual([entry]);
      });
    yield* atOnce(texts.map(roundTrip));
    expect((yield* keysIn(values)).sort()).toEqual(texts.sort());
  });

  test("takes keys too long for an index", function* ({ intents, inbox, values }) {
    for (const long of [0, 1].map((end) => `${"k".repeat(5000)}${randomBytes(4000).toString("hex")}${end}`)) {
      const [intent, record] = [anIntent({ to: long }), anEvent({ from: long, key: long })];
      yield* intents.insert(intent, undefined, [put(long)]);
      const arrivals = [record, anEvent({ key: long })].map((each) => ({ record: each }));
      expect(yield* inbox.record(arrivals, [])).toEqual([record, undefined]);
      expect(yield* inbox.findByKey("main", "qa:bot", long)).toEqual(record);
      expect(yield* intents.waiting("main", intent.conversation, 9)).toEqual([intent]);
      expect(yield* values.get(at(long), Schema.String)).toBe(long);
    }
  });

  test("keeps attachments, small and large", function* ({ blobs }) {
    for (const size of [1, 1024 * 1024, 2_500_000]) {
      const bytes = randomBytes(size);
      yield* blobs.put(`out_1.${size}`, new Blob([bytes]));
      const opened = yield* atOnce([1, 2, 3].map(() => blobs.open(`out_1.${size}`)));
      for (const blob of opened)
        expect(bytes.equals(Buffer.from(yield* Effect.promise(() => blob.arrayBuffer())))).toBe(true);
    }
    yield* blobs.remove("out_1.2500000");
    expect(yield* blobs.open("out_1.2500000")).toBeUndefined();
    expect(ids(yield* blobs.list).sort()).toEqual(["out_1.1", "out_1.1048576"]);
  });
});

describe.skipIf(!hasPostgres)("several nodes on one Postgres store", () => {
  const node = (address) => onPostgres({ as: "node", address });
  const test = (name, body) => it(name, () => emptyPostgres().then(() => run(body)));

  test("migrate once when they start together, and read each other's attachments", function* () {
    const [a, b] = yield* atOnce(["a", "b", "c", "d"].map((name) => open(node(name))));
    yield* a.blobs.put("out_1.0", new Blob(["shared"]));
    const blob = yield* b.blobs.open("out_1.0");
    expect(yield* Effect.promise(() => blob.text())).toBe("shared");
  });

  test("refuse a gateway outside the cluster, and a second node at one address", function* () {
    yield* open(node("a"));
    const [sole, twin] = yield* atOnce(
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
    const [a, b] = yield* atOnce([open(node("a")), open(node("b"))]);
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
    const [stored, [recorded]] = yield* atOnce([
      b.intents.insert(intents[1], sending(intents[1]), []),
      c.inbox.record([{ record: events[1], claimed: running(events[1]) }], []),
    ]);
    expect([stored.status, recorded.status]).toEqual(["pending", "pending"]);
    expect(ids(yield* b.intents.waiting("main", laneOf("ada"), 9))).toEqual(ids(intents));
    expect(ids(yield* b.inbox.waiting("main", laneOf("ada"), 9))).toEqual(ids(events));
  });
});
