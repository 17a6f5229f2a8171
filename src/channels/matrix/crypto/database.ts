// The crypto package can keep its keys only in IndexedDB, which Node lacks. So it gets one in memory, and this file
// copies that one's contents in and out.
import "fake-indexeddb/auto";

// The little of IndexedDB's interface that is used here: the project is compiled without the DOM's types.
interface Request<A> {
  readonly result: A;
  readonly error: unknown;
  onsuccess: () => void;
  onerror: () => void;
  onupgradeneeded: () => void;
}

type KeyPath = string | ReadonlyArray<string>;

interface Index {
  readonly name: string;
  readonly keyPath: KeyPath;
  readonly unique: boolean;
  readonly multiEntry: boolean;
}

interface ObjectStore {
  readonly keyPath: KeyPath | null;
  readonly autoIncrement: boolean;
  readonly indexNames: Iterable<string>;
  index(name: string): Index;
  createIndex(name: string, keyPath: KeyPath, options: object): void;
  put(value: unknown, key: unknown): void;
  getAll(): Request<ReadonlyArray<unknown>>;
  getAllKeys(): Request<ReadonlyArray<unknown>>;
}

interface Connection {
  readonly name: string;
  readonly version: number;
  readonly objectStoreNames: Iterable<string>;
  createObjectStore(name: string, options: object): ObjectStore;
  transaction(stores: KeyPath, mode?: string, options?: object): { objectStore(name: string): ObjectStore };
  close(): void;
}

declare const indexedDB: {
  open(name: string, version?: number): Request<Connection>;
  deleteDatabase(name: string): void;
};
declare const IDBDatabase: { readonly prototype: Connection };

interface Shape {
  readonly keyPath: KeyPath | null;
  readonly autoIncrement: boolean;
  readonly indexes: ReadonlyArray<Index>;
}

export type KeyRow = readonly [key: unknown, value: unknown];

export interface KeyTable {
  readonly shape: Shape;
  readonly rows: ReadonlyArray<KeyRow>;
}

export interface KeySnapshot {
  readonly version: number;
  readonly tables: ReadonlyMap<string, KeyTable>;
}

export interface Mirror {
  /** The tables written since the last call, as they all were at one moment. The first call gives every table. */
  readonly changes: () => Promise<KeySnapshot>;
  readonly close: () => void;
}

/** The tables written to, by database name. IndexedDB has no change event. */
const written = new Map<string, Set<string>>();
const { transaction } = IDBDatabase.prototype;
IDBDatabase.prototype.transaction = function (stores, mode, options) {
  if (mode === "readwrite") for (const store of [stores].flat()) written.get(this.name)?.add(store);
  return transaction.call(this, stores, mode, options);
};

const resultOf = <A>(request: Request<A>): Promise<A> =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

export const restore = async (name: string, { version, tables }: KeySnapshot): Promise<void> => {
  const request = indexedDB.open(name, version);
  request.onupgradeneeded = () => {
    for (const [table, { shape, rows }] of tables) {
      const store = request.result.createObjectStore(table, shape);
      for (const index of shape.indexes) store.createIndex(index.name, index.keyPath, index);
      for (const [key, value] of rows) store.put(value, shape.keyPath === null ? key : undefined);
    }
  };
  (await resultOf(request)).close();
};

const readTable = async (store: ObjectStore): Promise<KeyTable> => {
  const indexes = [...store.indexNames].map((name): Index => {
    const { keyPath, unique, multiEntry } = store.index(name);
    return { name, keyPath, unique, multiEntry };
  });
  const shape = { keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes };
  const [keys, values] = await Promise.all([resultOf(store.getAllKeys()), resultOf(store.getAll())]);
  return { shape, rows: keys.map((key, index) => [key, values[index]]) };
};

/** Call it after the package has opened, and so migrated, the database. */
export const mirror = async (name: string): Promise<Mirror> => {
  const connection = await resultOf(indexedDB.open(name));
  const dirty = new Set(connection.objectStoreNames);
  written.set(name, dirty);
  return {
    changes: async () => {
      const names = [...dirty];
      dirty.clear();
      if (names.length === 0) return { version: connection.version, tables: new Map() };
      const reading = connection.transaction(names);
      const tables = names.map(async (table) => [table, await readTable(reading.objectStore(table))] as const);
      return { version: connection.version, tables: new Map(await Promise.all(tables)) };
    },
    close: () => {
      written.delete(name);
      connection.close();
    },
  };
};

export const discard = (name: string): void => void indexedDB.deleteDatabase(name);
