import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { expect, it } from "vitest";
import { MemoryStorage, StorageDriver, storageFromDriver } from "../../src/index.js";
import { storeSuite } from "../../src/testing/index.js";

const rewriting = (tag, rewrite) => (real) => ({
  commit: (changes) => real.commit(changes.flatMap((change) => (change._tag === tag ? rewrite(change) : change))),
});

it.each([
  [
    "is not atomic",
    (real) => ({
      commit: (changes) =>
        Effect.map(
          Effect.forEach(changes, (change) => real.commit([change])),
          (results) => new Map(results.flatMap((result) => [...result])),
        ),
    }),
    /applies none/,
  ],
  [
    "hides conflicts",
    (real) => ({
      commit: (changes) => Effect.catchTag(real.commit(changes), "Conflict", () => Effect.succeed(new Map())),
    }),
    /one of two updates/,
  ],
  [
    "forgets idempotency keys",
    rewriting("InsertIntent", (change) => ({ ...change, intent: { ...change.intent, idempotencyKey: undefined } })),
    /one use of an idempotency key/,
  ],
  [
    "does not deduplicate events",
    rewriting("InsertEvent", (change) => ({ ...change, record: { ...change.record, key: change.record.id } })),
    /duplicate event/,
  ],
  ["drops receipts", rewriting("RecordReceipt", () => []), /runs a gateway/],
  [
    "drops origins",
    rewriting("RecordReceipt", (change) => ({ ...change, entry: { ...change.entry, origin: undefined } })),
    /origin/,
  ],
  ["grants every claim", rewriting("ClaimValue", (change) => ({ ...change, _tag: "PutValue" })), /grants a claim/],
  ["ignores fences", rewriting("Fence", () => []), /previous owner/],
  [
    "orders a queue by id",
    ({ intents }) => ({
      intents: {
        ...intents,
        waiting: (...args) =>
          Effect.map(intents.waiting(...args), (all) => all.toSorted((a, b) => a.id.localeCompare(b.id))),
      },
    }),
    /order of their commits/,
  ],
  ["claims to be persistent", () => ({}), /opened again/],
])("a store that %s fails the store suite", async (_, lie, about) => {
  const lying = storageFromDriver(Effect.map(StorageDriver, (real) => ({ ...real, ...lie(real) })));
  const { run } = storeSuite({ storage: () => Layer.provideMerge(lying, MemoryStorage) }).find(({ name }) =>
    about.test(name),
  );
  await expect(run()).rejects.toMatchObject({ name: "AssertionError" });
});
