// Stores a snapshot of the key database in the account's store. Rows are grouped into pages, and a changed page is
// written beside its old copy. A last write of the manifest switches to all new pages atomically.
import { createHash } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type KeyValues, StoreError } from "../../../sdk/index.js";
import type { KeyRow, KeySnapshot, KeyTable } from "./database.js";

export interface Vault {
  /** Undefined for a device that has no keys yet. */
  readonly stored: KeySnapshot | undefined;
  /**
   * The first call must include every table, and later calls only those that changed. A failed write may still have
   * been committed, so reopen the vault after one.
   */
  readonly write: (changes: KeySnapshot) => Effect.Effect<void, StoreError>;
}

const { Struct } = Schema;
const KeyPath = Schema.Union(Schema.String, Schema.Array(Schema.String));
const Index = Struct({ name: Schema.String, keyPath: KeyPath, unique: Schema.Boolean, multiEntry: Schema.Boolean });
const Page = Struct({ name: Schema.String, side: Schema.Literal("a", "b"), digest: Schema.String });
type Page = typeof Page.Type;
const TableEntry = Struct({
  shape: Struct({ keyPath: Schema.NullOr(KeyPath), autoIncrement: Schema.Boolean, indexes: Schema.Array(Index) }),
  pages: Schema.Array(Page),
});
const Manifest = Struct({ version: Schema.Number, tables: Schema.Record({ key: Schema.String, value: TableEntry }) });

const digestOf = (text: string): string => createHash("sha256").update(text).digest("hex").slice(0, 24);

/** One of sixteen. */
const pageOf = ([key]: KeyRow): string => digestOf(JSON.stringify(key)).slice(0, 1);

export const openVault = Effect.fnUntraced(function* (
  state: KeyValues,
  deviceId: string,
): Effect.fn.Return<Vault, StoreError> {
  const manifestKey = `keys/${deviceId}`;
  const keyOf = (table: string, { name, side }: Page): string => `${manifestKey}/${table}/${name}${side}`;
  let manifest = yield* state.get(manifestKey, Manifest);
  let whole = true;

  const readPage = (table: string, page: Page): Effect.Effect<ReadonlyArray<KeyRow>, StoreError> =>
    Effect.flatMap(state.get(keyOf(table, page), Schema.String), (text = "") =>
      digestOf(text) === page.digest
        ? Effect.succeed(deserialize(Buffer.from(text, "base64")))
        : new StoreError({ message: "The stored Matrix keys are damaged. Log in again, and use the new token." }),
    );

  const tables = new Map<string, KeyTable>();
  for (const [table, { shape, pages }] of Object.entries(manifest?.tables ?? {})) {
    tables.set(table, { shape, rows: (yield* Effect.forEach(pages, (page) => readPage(table, page))).flat() });
  }

  const write: Vault["write"] = Effect.fnUntraced(function* (changes) {
    const before = manifest?.tables ?? {};
    const next = { version: changes.version, tables: whole ? {} : { ...before } };
    const writes: Array<Effect.Effect<void, StoreError>> = [];
    for (const [table, { shape, rows }] of changes.tables) {
      const pages = Object.entries(Arr.groupBy(rows, pageOf)).map(([name, held]): Page => {
        const text = serialize(held).toString("base64");
        const old = before[table]?.pages.find((page) => page.name === name);
        const page: Page = { name, side: old?.side === "a" ? "b" : "a", digest: digestOf(text) };
        if (old?.digest === page.digest) return old;
        writes.push(state.set(keyOf(table, page), text));
        return page;
      });
      next.tables[table] = { shape, pages };
    }
    if (JSON.stringify(next) !== JSON.stringify(manifest)) {
      yield* Effect.all(writes, { concurrency: "unbounded" });
      yield* state.set(manifestKey, next);
    }
    manifest = next;
    whole = false;
  });

  return { stored: manifest && { version: manifest.version, tables }, write };
});
