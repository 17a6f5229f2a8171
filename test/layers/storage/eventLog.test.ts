import { Context, Effect, Fiber, Layer, Redacted } from "effect";
import pg from "pg";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { EventLog, MemoryStorage } from "../../../src/index.js";
import { postgresStorage } from "../../../src/layers/storage/postgres/Postgres.js";
import { concurrently, storesIn } from "../../../src/testing/store/Case.js";
import { anEvent, anIntent, revised } from "../../../src/testing/store/Records.js";
import { hasPostgres, startPostgres } from "../../support/postgres.js";

let server: Awaited<ReturnType<typeof startPostgres>>;
beforeAll(async () => {
  if (hasPostgres) server = await startPostgres();
}, 60_000);
afterAll(() => server?.remove());

const onPostgres = (url) => postgresStorage(Redacted.make(url), { as: "guest" }, "/nonexistent");
const run = (layer, body) =>
  Effect.runPromise(
    Effect.scoped(
      Effect.flatMap(Layer.build(Layer.fresh(layer)), (built) =>
        Effect.gen(() => body({ ...storesIn(built), log: Context.get(built, EventLog) })),
      ),
    ),
  );

const readAll = (log, cursor) =>
  Effect.flatMap(log.read(cursor), (page) =>
    page.cursor === cursor
      ? Effect.succeed([])
      : Effect.map(readAll(log, page.cursor), (rest) => [...page.events, ...rest]),
  );
const shown = (events) => events.map(({ data }) => `${data.id} ${data.status}`);
const refusal = (effect) => Effect.map(Effect.flip(effect), ({ _tag }) => _tag);

describe.each(["SQLite", "Postgres"])("the event log on %s", (kind) => {
  const test = (name, body) =>
    it.skipIf(kind === "Postgres" && !hasPostgres)(name, async () =>
      run(kind === "SQLite" ? MemoryStorage : onPostgres(await server.createDatabase()), body),
    );

  test("holds what was committed, and nothing that was refused or repeated", function* ({ intents, inbox, log }) {
    const [send, twin] = [anIntent({ idempotencyKey: "k" }), anIntent({ idempotencyKey: "k" })];
    const event = anEvent({ reason: "odd \u0000\u0001\ud800 text" });
    yield* intents.insert(send, undefined, []);
    yield* Effect.flip(intents.insert(twin, undefined, []));
    yield* inbox.record([{ record: event }], []);
    yield* inbox.record([{ record: anEvent({ key: event.key }) }], []);
    const failed = revised(send, { status: "failed" });
    yield* intents.update(send, failed, []);
    yield* Effect.flip(intents.update(send, revised(send, { status: "cancelled" }), []));
    yield* intents.update(failed, revised(failed, { status: "pending" }), []);
    const events = yield* readAll(log, yield* log.oldest);
    expect(shown(events)).toEqual([
      `${send.id} pending`,
      `${event.id} pending`,
      `${send.id} failed`,
      `${send.id} pending`,
    ]);
    expect(events[1].data.reason).toBe(event.reason);
  });

  test("resumes after every id, inside a commit and across pages", function* ({ intents, log }) {
    for (const size of [3, 1, 1500, 2])
      yield* concurrently(Array.from({ length: size }, () => intents.insert(anIntent(), undefined, [])));
    const all = yield* readAll(log, yield* log.oldest);
    expect(new Set(all.map(({ id }) => id)).size).toBe(1506);
    expect((yield* log.read(yield* log.oldest)).events.length).toBeLessThan(1506);
    for (const at of [0, 2, 3, 700, 1504, 1505])
      expect(shown(yield* readAll(log, all[at].id))).toEqual(shown(all.slice(at + 1)));
    expect(yield* log.latest).toBe(all.at(-1).id);
  });

  test("tells a cursor that pruning has passed, and keeps one that has read everything", function* ({ intents, log }) {
    const first = yield* log.latest;
    for (let count = 0; count < 70; count++) yield* intents.insert(anIntent(), undefined, []);
    yield* log.prune(0);
    const all = yield* readAll(log, first);
    expect(all).toHaveLength(70);
    yield* log.prune(Date.now() + 1);
    expect([yield* refusal(log.read(first)), yield* refusal(log.read(all.at(-2).id))]).toEqual([
      "CursorExpired",
      "CursorExpired",
    ]);
    const later = yield* intents.insert(anIntent(), undefined, []);
    for (const cursor of [all.at(-1).id, yield* log.oldest])
      expect(shown(yield* readAll(log, cursor))).toEqual([`${later.id} pending`]);
    expect([yield* refusal(log.read("9999-0")), yield* refusal(log.read("nonsense"))]).toEqual([
      "CursorExpired",
      "InvalidCursor",
    ]);
  });
});

it.skipIf(!hasPostgres)(
  "waits for a row that commits late on Postgres, and passes one that is rolled back",
  async () => {
    const url = await server.createDatabase();
    const slow = new pg.Client(url);
    await slow.connect();
    onTestFinished(() => slow.end());
    const ask = (sql, params = undefined) => Effect.promise(() => slow.query(sql, params));
    await run(onPostgres(url), function* ({ intents, log }) {
      for (const [ending, expected] of [
        ["COMMIT", ["late sent"]],
        ["ROLLBACK", []],
      ]) {
        const cursor = yield* log.latest;
        yield* ask("BEGIN");
        yield* ask("INSERT INTO waybill.event_log (created_at, size, events) VALUES (1, 1, $1)", [
          JSON.stringify([{ type: "intent", data: { id: "late", status: "sent" } }]),
        ]);
        // The open transaction does not hold up this writer.
        const { id } = yield* intents.insert(anIntent(), undefined, []);
        const reading = yield* Effect.fork(log.read(cursor));
        yield* Effect.sleep("150 millis");
        yield* ask(ending);
        expect(shown((yield* Fiber.join(reading)).events)).toEqual([...expected, `${id} pending`]);
      }
    });
  },
);
