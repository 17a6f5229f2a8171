// Replaces one part of a store: receipts, with their origins, go to a second driver and the rest stays where it was.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { StorageDriver, type StorageDriverService, storageFromDriver } from "waybill";

type Receipts = Pick<StorageDriverService, "commit" | "receipts">;

const routeReceipts = (main: StorageDriverService, own: Receipts): StorageDriverService => ({
  ...main,
  receipts: own.receipts,
  // Receipts go first. If the rest then fails, they are still true, and storing one again is harmless.
  commit: (changes) =>
    Effect.zipRight(
      own.commit(changes.filter(({ _tag }) => _tag === "RecordReceipt")),
      main.commit(changes.filter(({ _tag }) => _tag !== "RecordReceipt")),
    ),
});

export const withReceiptsIn = <A, E>(own: Receipts, storage: Layer.Layer<A | StorageDriver, E>) =>
  Layer.provideMerge(storageFromDriver(Effect.map(StorageDriver, (main) => routeReceipts(main, own))), storage);
