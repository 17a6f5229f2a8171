import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Schema from "effect/Schema";
import { indexKey } from "../../domain/IndexKey.js";
import type { ValueKey } from "../../services/ports/store/Change.js";
import type { StorageDriverService } from "../../services/ports/store/StorageDriver.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import type { StoredValue } from "../../services/ports/store/Values.js";
import { currentClockWatch } from "../../services/runtime/ClockWatch.js";
import { type Cells, type DatabaseService, type Dialect, LIMIT_PARAMETER, type Rows } from "./Database.js";
import {
  decodeFirstRow,
  decodeRows,
  idFromColumns,
  parseColumn,
  type RowDecoder,
  type RowSource,
  rowDecoder,
} from "./DecodeRows.js";
import { type ChangeOf, type ChangeWriters, statement } from "./Statement.js";

const rowOf = ({ scope, key }: ValueKey): string => scope + indexKey(key);

const keyCells = ({ scope, key }: ValueKey): Cells<"scope" | "name"> => ({ scope, name: indexKey(key) });

const valueCells = ({
  scope,
  key,
  value,
  expiresAt,
}: ChangeOf<"PutValue" | "ClaimValue">): Cells<"scope" | "name" | "content" | "expires_at"> => ({
  scope,
  name: indexKey(key),
  content: JSON.stringify(value ?? null),
  expires_at: expiresAt === undefined ? undefined : Math.ceil(expiresAt),
});

const UPSERT = `INSERT INTO stored_values (scope, name, content, expires_at)
  SELECT scope, name, content, expires_at FROM v WHERE true
  ON CONFLICT (scope, name) DO UPDATE SET content = excluded.content, expires_at = excluded.expires_at`;

export const valueWriters = (dialect: Dialect): Pick<ChangeWriters, "PutValue" | "ClaimValue" | "RemoveValue"> => ({
  RemoveValue: {
    touches: rowOf,
    statements: [
      statement(dialect, keyCells, [], "DELETE FROM stored_values WHERE (scope, name) IN (SELECT * FROM v)"),
    ],
  },
  PutValue: { touches: rowOf, statements: [statement(dialect, valueCells, ["expires_at"], UPSERT)] },
  ClaimValue: {
    touches: rowOf,
    guard: rowOf,
    statements: [
      statement(
        dialect,
        (change: ChangeOf<"ClaimValue">) => ({ now: change.now, ...valueCells(change) }),
        ["now", "expires_at"],
        `${UPSERT} WHERE stored_values.expires_at <= (SELECT MAX(now) FROM v) RETURNING scope || name AS id`,
      ),
    ],
  },
});

export const VALUE_ROWS: RowSource = {
  kind: "value",
  table: "stored_values",
  key: ["scope", "name"],
  idOf: idFromColumns("value", "scope", "name", "content"),
};

const valueDecoder = <A, I>(schema: Schema.Schema<A, I>): RowDecoder<StoredValue<A>> => {
  const decode = rowDecoder(schema, (row) => parseColumn(row.content));
  return (row) =>
    Either.mapBoth(decode(row), {
      onLeft: (reason) => `${reason}, in ${row.scope}`,
      onRight: (value) => ({ scope: String(row.scope), key: String(row.name), value }),
    });
};

export const sqlValues = (database: DatabaseService): StorageDriverService["values"] => {
  const unexpired = (rest: string, params: ReadonlyArray<unknown>): Effect.Effect<Rows, StoreError> =>
    Effect.flatMap(currentClockWatch, (clockWatch) =>
      database.execute(
        `SELECT scope, name, content FROM stored_values WHERE (expires_at IS NULL OR expires_at > ?) AND ${rest}`,
        [Math.floor(clockWatch.earliest()), ...params],
      ),
    );
  return {
    get: ({ scope, key }, schema) => {
      const rows = unexpired("scope = ? AND name = ?", [scope, indexKey(key)]);
      return Effect.map(decodeFirstRow(database, VALUE_ROWS, valueDecoder(schema), rows), (found) => found?.value);
    },
    list: (scope, schema, limit, { after, before, descending } = {}) => {
      const bounds = `${after === undefined ? "" : "AND name > ?"} ${before === undefined ? "" : "AND name < ?"}`;
      const rows = unexpired(`scope = ? ${bounds} ORDER BY name ${descending ? "DESC" : ""} ${LIMIT_PARAMETER}`, [
        scope,
        ...[after, before].flatMap((bound) => (bound === undefined ? [] : [indexKey(bound)])),
        limit,
      ]);
      return decodeRows(database, VALUE_ROWS, valueDecoder(schema), rows);
    },
  };
};
