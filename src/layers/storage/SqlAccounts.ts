import * as Effect from "effect/Effect";
import type { AccountStoreService } from "../../services/ports/store/AccountStore.js";
import type { DatabaseService, Dialect } from "./Database.js";
import { type ChangeOf, type ChangeWriters, statement } from "./Statement.js";

export const fenceWriter = (dialect: Dialect): Pick<ChangeWriters, "Fence"> => ({
  Fence: {
    guard: ({ accountId, epoch }) => `${epoch}:${accountId}`,
    statements: [
      statement<ChangeOf<"Fence">>(
        dialect,
        { name: ["TEXT", ({ accountId }) => accountId] },
        `SELECT epoch || ':' || name AS id FROM accounts WHERE name IN (SELECT name FROM v) ${dialect.fenceLock}`,
      ),
    ],
  },
});

export const sqlAccountStore = (database: DatabaseService): AccountStoreService => ({
  takeOver: (name) =>
    Effect.map(
      database.execute(
        `INSERT INTO accounts (name, epoch, paused) VALUES (?, 1, 0)
         ON CONFLICT (name) DO UPDATE SET epoch = accounts.epoch + 1 RETURNING epoch`,
        [name],
      ),
      (rows) => Number(rows[0]?.epoch),
    ),
  setPaused: (name, paused) =>
    database.execute(
      "INSERT INTO accounts (name, epoch, paused) VALUES (?, 0, ?) ON CONFLICT (name) DO UPDATE SET paused = excluded.paused",
      [name, Number(paused)],
    ),
  paused: Effect.map(database.execute("SELECT name FROM accounts WHERE paused = 1"), (rows) =>
    rows.map((row) => String(row.name)),
  ),
});
