// The stored values that are secrets: what channels keep for their logins, and the config of accounts added at run time.
import * as Effect from "effect/Effect";
import type { ValueKey } from "../../services/ports/store/Change.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { DatabaseService, Rows } from "../storage/Database.js";

/** Written as ranges, which both databases read from the primary key. */
const IS_SECRET = `(scope = '["accountConfig"]' OR (scope > '["login",' AND scope < '["login"-'))`;
/** `content` is JSON, so it starts with a quote. */
const KEY_ID = `CASE WHEN substr(content, 1, 8) = '"sealed:' THEN substr(content, 9, 8) ELSE '' END`;

/** The key id of a secret that an earlier version stored unencrypted. */
export const UNENCRYPTED = "";

export const KEY_IDS_SQL = `SELECT DISTINCT ${KEY_ID} AS id FROM stored_values WHERE ${IS_SECRET}`;

export const keyIdsIn = (rows: ReadonlyArray<object>): ReadonlyArray<string> =>
  (rows as Rows).map(({ id }) => String(id)).sort();

export const keyIdsInUse = ({ execute }: DatabaseService): Effect.Effect<ReadonlyArray<string>, StoreError> =>
  Effect.map(execute(KEY_IDS_SQL), keyIdsIn);

const PAGE = 200;

/**
 * Rewrites each secret that is under this key, and gives their number. One that its account changes meanwhile is left
 * as the account wrote it.
 */
export const rewriteSecrets = Effect.fnUntraced(function* (
  { execute, transaction }: DatabaseService,
  keyId: string,
  rewrite: (at: ValueKey, content: string) => Effect.Effect<string, StoreError>,
): Effect.fn.Return<number, StoreError> {
  let [count, after] = [0, ["", ""] as ReadonlyArray<unknown>];
  while (true) {
    const rows = yield* execute(
      `SELECT scope, name, content FROM stored_values WHERE ${IS_SECRET} AND ${KEY_ID} = ? AND (scope, name) > (?, ?)
       ORDER BY scope, name LIMIT ${PAGE}`,
      [keyId, ...after],
    );
    if (rows.length === 0) return count;
    const changes = yield* Effect.forEach(rows, ({ scope, name, content }) =>
      Effect.map(rewrite({ scope: String(scope), key: String(name) }, String(content)), (next) => [
        next,
        scope,
        name,
        content,
      ]),
    );
    yield* transaction((inside) =>
      Effect.forEach(changes, (change) =>
        inside("UPDATE stored_values SET content = ? WHERE scope = ? AND name = ? AND content = ?", change),
      ),
    );
    count += rows.length;
    after = [rows.at(-1)?.scope, rows.at(-1)?.name];
  }
});

export const deleteSecrets = ({ transaction }: DatabaseService, keyId: string): Effect.Effect<number, StoreError> =>
  Effect.map(
    transaction((execute) =>
      execute(`DELETE FROM stored_values WHERE ${IS_SECRET} AND ${KEY_ID} = ? RETURNING name`, [keyId]),
    ),
    (rows) => rows.length,
  );
