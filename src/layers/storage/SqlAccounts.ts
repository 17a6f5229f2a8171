import * as Effect from "effect/Effect";
import type { AccountStoreService } from "../../services/ports/store/AccountStore.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { makeMutex } from "../../services/runtime/Mutex.js";
import type { DatabaseService, Dialect } from "./Database.js";
import { type ChangeOf, type ChangeWriters, statement } from "./Statement.js";

export const fenceWriter = (dialect: Dialect): Pick<ChangeWriters, "Fence"> => ({
  Fence: {
    guard: ({ accountId, epoch }) => `${epoch}:${accountId}`,
    statements: [
      statement(
        dialect,
        ({ accountId }: ChangeOf<"Fence">) => ({ wanted: accountId }),
        [],
        `SELECT epoch || ':' || name AS id FROM v CROSS JOIN accounts WHERE name = wanted ${dialect.fenceLock}`,
      ),
    ],
  },
});

const TAKE_OVER = "ON CONFLICT (name) DO UPDATE SET epoch = accounts.epoch + 1 RETURNING name, epoch";

const takeOverOne = ({ execute }: DatabaseService, name: string): Effect.Effect<number, StoreError> =>
  Effect.map(execute(`INSERT INTO accounts (name, epoch, paused) VALUES (?, 1, 0) ${TAKE_OVER}`, [name]), (rows) =>
    Number(rows[0]?.epoch),
  );

/** SQLite syncs one statement at a time, so accounts that start together share one. Postgres groups commits by itself. */
const takeOverTogether = ({ execute }: DatabaseService): AccountStoreService["takeOver"] => {
  const waiting = new Set<{ readonly name: string; epoch?: number }>();
  const oneAtATime = makeMutex();
  const flush = Effect.suspend(() => {
    const batch = [...waiting];
    const sql = `INSERT INTO accounts (name, epoch, paused) SELECT value, 1, 0 FROM json_each(?) WHERE true ${TAKE_OVER}`;
    return Effect.map(execute(sql, [JSON.stringify(batch.map(({ name }) => name))]), (rows) => {
      const epochs = new Map(rows.map(({ name, epoch }) => [name, Number(epoch)]));
      for (const entry of batch) if (waiting.delete(entry)) entry.epoch = epochs.get(entry.name);
    });
  });
  return (name) =>
    Effect.suspend(() => {
      const entry: { readonly name: string; epoch?: number } = { name };
      waiting.add(entry);
      return Effect.yieldNow().pipe(
        Effect.zipRight(
          Effect.when(oneAtATime(Effect.when(flush, () => waiting.has(entry))), () => waiting.has(entry)),
        ),
        Effect.map(() => Number(entry.epoch)),
        Effect.ensuring(Effect.sync(() => waiting.delete(entry))),
      );
    });
};

export const sqlAccountStore = (database: DatabaseService): AccountStoreService => ({
  takeOver: database.dialect.name === "sqlite" ? takeOverTogether(database) : (name) => takeOverOne(database, name),
  setPaused: (name, paused) =>
    database.execute(
      "INSERT INTO accounts (name, epoch, paused) VALUES (?, 0, ?) ON CONFLICT (name) DO UPDATE SET paused = excluded.paused",
      [name, Number(paused)],
    ),
  paused: Effect.map(database.execute("SELECT name FROM accounts WHERE paused = 1"), (rows) =>
    rows.map((row) => String(row.name)),
  ),
});
