// A value that cannot be stored, or a row that cannot be read, affects only its own caller.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Logger from "effect/Logger";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { Database } from "../../../src/layers/storage/Database.js";
import { Journal } from "../../../src/layers/storage/Journal.js";
import { postgresStorage } from "../../../src/layers/storage/postgres/Postgres.js";
import { MemoryStorage } from "../../../src/layers/storage/Sqlite.js";
import { makeSqlStorage } from "../../../src/layers/storage/SqlStorage.js";
import { AccountStore } from "../../../src/services/ports/store/AccountStore.js";
import { Inbox } from "../../../src/services/ports/store/Inbox.js";
import { IntentStore } from "../../../src/services/ports/store/IntentStore.js";
import { Quarantine } from "../../../src/services/ports/store/Quarantine.js";
import { Sessions } from "../../../src/services/ports/store/Sessions.js";
import { StoreError, UnreadableRecord, UnstorableRecord } from "../../../src/services/ports/store/StoreError.js";
import { Values } from "../../../src/services/ports/store/Values.js";
import { untilStored } from "../../../src/services/runtime/Retry.js";
import { Supervisor } from "../../../src/services/runtime/Supervisor.js";
import { anEvent, anIntent, laneOf, revised, running } from "../../../src/testing/store/Records.js";
import { hasPostgres, query, startPostgres } from "../../support/postgres.js";

const folder = mkdtempSync(join(tmpdir(), "waybill-store-"));
let server: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  if (hasPostgres) server = await startPostgres();
});
afterAll(async () => {
  await server?.remove();
  rmSync(folder, { recursive: true });
});

const TAGS = {
  intents: IntentStore,
  inbox: Inbox,
  sessions: Sessions,
  values: Values,
  accounts: AccountStore,
  quarantine: Quarantine,
  journal: Journal,
  database: Database,
};
const run = (layer, body) =>
  Effect.flatMap(Effect.all(TAGS), Effect.fnUntraced(body)).pipe(
    Effect.scoped,
    Effect.provide(layer),
    Effect.provide(Logger.remove(Logger.defaultLogger)),
    Effect.runPromise,
  );
const atOnce = (effects) => Effect.all(effects, { concurrency: "unbounded" });
const outcome = (effect) => Effect.match(effect, { onSuccess: () => "ok", onFailure: (error) => error.constructor });
const ids = (records) => records.map(({ id }) => id);
const at = (key) => ({ scope: "test", key });

const DATABASES = {
  SQLite: async () => MemoryStorage,
  Postgres: async () => {
    await query(server.url, "DROP SCHEMA IF EXISTS waybill CASCADE");
    return postgresStorage(Redacted.make(server.url), { as: "sole" }, folder);
  },
};

describe.each(Object.keys(DATABASES))("on %s", (kind) => {
  const test = (name, body) =>
    it.skipIf(kind === "Postgres" && !hasPostgres)(name, async () => run(await DATABASES[kind](), body));

  test("a bad value fails its own write and no other", function* ({ intents, inbox, sessions, values, journal }) {
    const cycle = {};
    cycle.self = cycle;
    const stored = anIntent();
    yield* intents.insert(stored, undefined, []);
    const withReceipt = (fields) =>
      intents.update(stored, revised(stored, { parts: [{ kind: "text", index: 0, ...fields }] }), []);
    const labelled = anIntent({ text: "private words" });
    labelled.message.target.label = null;
    const bad = [
      intents.insert(labelled, undefined, []),
      intents.insert(anIntent({ sendAt: Number.NaN }), undefined, []),
      withReceipt({ raw: { id: 1n } }),
      withReceipt({ raw: cycle }),
      withReceipt({ platformMessageId: 7 }),
      inbox.record([{ record: anEvent({ message: { text: 5 } }) }], []),
      values.commit([sessions.append("session", [{ role: "user", text: null, at: 1 }], 5, 1)]),
      values.put(at(12345), "x"),
      values.remove(at(undefined)),
      values.put(at("big"), 1n),
      values.put(at("function"), () => {}),
      journal.commit([{ _tag: "PutValue", ...at(12345), value: 1 }]),
    ];
    const results = yield* atOnce(bad.flatMap((write, n) => [write, values.put(at(`good ${n}`), n)]).map(outcome));
    expect(results).toEqual(bad.flatMap(() => [UnstorableRecord, "ok"]));
    expect(yield* intents.waiting("main", laneOf("ada"), 10)).toEqual([stored]);
    expect((yield* Effect.flip(bad[0])).message).toBe(
      "The store cannot hold this message: message.target.label is not valid",
    );
    // JSON changes these, but they can be read back.
    yield* withReceipt({ raw: { date: new Date(0), score: Number.NaN } });
    yield* values.put(at("for ever"), 1, Number.POSITIVE_INFINITY);
  });

  test("an unreadable intent is quarantined, and can be restored or discarded", function* (store) {
    const { intents, database, quarantine } = store;
    const [a, b, c, d] = ["a", "b", "c", "d"].map((key) => anIntent({ idempotencyKey: key }));
    for (const intent of [a, b, c, d]) yield* intents.insert(intent, undefined, []);
    const [{ state }] = yield* database.execute("SELECT state FROM intents WHERE id = ?", [a.id]);
    yield* database.execute("UPDATE intents SET state = '{' WHERE id = ?", [a.id]);
    yield* database.execute("DELETE FROM intent_contents WHERE id = ?", [b.id]);

    expect(ids(yield* intents.due(10_000, 2))).toEqual([c.id, d.id]);
    expect(ids(yield* intents.waiting("main", laneOf("ada"), 2))).toEqual([c.id, d.id]);
    expect(yield* outcome(intents.findByKey("a"))).toBe(UnreadableRecord);
    expect((yield* quarantine.list(10)).toSorted((x, y) => x.id.localeCompare(y.id))).toMatchObject([
      { id: a.id, kind: "intent", account: "main", reason: "it is not valid JSON" },
      { id: b.id, kind: "intent" },
    ]);

    expect(yield* outcome(quarantine.restore(a.id))).toBe(UnreadableRecord);
    expect(yield* quarantine.count).toBe(2);
    yield* database.execute("UPDATE intents SET state = ? WHERE id = ?", [state, a.id]);
    expect(yield* Effect.all([quarantine.restore(a.id), quarantine.discard(b.id), quarantine.discard(c.id)])).toEqual([
      true,
      true,
      false,
    ]);
    expect(yield* intents.waiting("main", laneOf("ada"), 10)).toEqual([a, c, d]);
    expect(ids(yield* intents.due(10_000, 10))).toEqual([a.id, c.id, d.id]);
    expect([yield* intents.get(b.id), yield* quarantine.count]).toEqual([undefined, 0]);
  });

  test("unreadable events, transcripts and values are skipped and listed", function* (store) {
    const { inbox, sessions, values, database, quarantine } = store;
    const [bad, good] = [anEvent(), anEvent()];
    yield* inbox.record([{ record: bad }, { record: good }], []);
    for (const text of ["one", "two"])
      yield* values.commit([sessions.append("s", [{ role: "user", text, at: 1 }], 5, 1)]);
    yield* atOnce([values.put(at("a"), "text"), values.put(at("b"), 2)]);
    yield* database.execute("UPDATE inbox SET state = '{}' WHERE id = ?", [bad.id]);
    yield* database.execute("UPDATE transcripts SET entries = '[1]' WHERE turn = 1");

    expect(yield* inbox.waiting("main", laneOf("ada"), 1)).toEqual([good]);
    expect(yield* sessions.transcript("s")).toMatchObject([{ text: "two" }]);
    expect(yield* values.list("test", Schema.Number, 10)).toMatchObject([{ key: "b" }]);
    const listed = yield* quarantine.list(10);
    expect(listed.map((row) => row.kind).sort()).toEqual(["event", "transcript", "value"]);

    // A value that has been overwritten since is not the one that was listed, so it survives.
    yield* values.put(at("a"), 1);
    for (const { id } of listed) yield* quarantine.discard(id);
    expect(yield* values.get(at("a"), Schema.Number)).toBe(1);
    expect(yield* inbox.get(bad.id)).toBeUndefined();
    expect(yield* database.execute("SELECT turn FROM transcripts")).toEqual([{ turn: 2 }]);
  });

  test("a node that has lost an account cannot claim its turns", function* ({ inbox, accounts }) {
    const fence = (epoch) => [{ _tag: "Fence", accountId: "main", epoch }];
    const [old, current] = [yield* accounts.takeOver("main"), yield* accounts.takeOver("main")];
    const record = anEvent();
    const onArrival = yield* Effect.flip(inbox.record([{ record, claimed: running(record) }], fence(old)));
    yield* inbox.record([{ record }], []);
    const later = yield* Effect.flip(inbox.update(record, running(record), fence(old)));
    expect([onArrival.change, later.change, (yield* inbox.get(record.id)).attempts]).toEqual(["Fence", "Fence", 0]);
    yield* inbox.update(record, running(record), fence(current));
  });
});

it("does not retry a write that can never be stored", () =>
  run(MemoryStorage, function* ({ values }) {
    const defect = yield* Effect.catchAllDefect(untilStored(values.put(at("big"), 1n)), Effect.succeed);
    expect(defect).toBeInstanceOf(UnstorableRecord);
  }));

it("marks the gateway as failed if the writer dies, and leaves no write hanging", () =>
  run(Layer.merge(MemoryStorage, Supervisor.layer), function* ({ database }) {
    const gather = Effect.zipRight(database.gather, Effect.dieMessage("a bug"));
    const values = Context.get(yield* makeSqlStorage({ ...database, gather }), Values);
    expect(yield* atOnce(["a", "b"].map((key) => outcome(values.put(at(key), 1))))).toEqual([StoreError, StoreError]);
    expect(yield* outcome(values.put(at("later"), 1))).toBe(StoreError);
    expect((yield* Supervisor).fatal().message).toBe("The store's writer failed, and cannot be restarted: a bug");
  }));
