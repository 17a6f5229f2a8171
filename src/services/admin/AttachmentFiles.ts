// Finds the attachment files that nothing will read again.
import * as Effect from "effect/Effect";
import { Accounts } from "../account/Accounts.js";
import { Blobs } from "../ports/store/Blobs.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { type AdminEffect, type AdminReturn, requireQueries } from "./AdminContext.js";

type Ids = ReadonlyArray<string>;

const intentIdOf = (blobId: string): string => blobId.slice(0, blobId.lastIndexOf("."));

/** Lists the files once. The function that it gives removes those of some intents, and counts them. */
export const fileRemover: AdminEffect<(intentIds: Ids) => AdminEffect<number>> = Effect.gen(function* () {
  const blobs = yield* Blobs;
  const byIntent = new Map<string, Ids>();
  for (const { id } of yield* blobs.list) byIntent.set(intentIdOf(id), [...(byIntent.get(intentIdOf(id)) ?? []), id]);
  return (intentIds) => {
    const files = intentIds.flatMap((id) => byIntent.get(id) ?? []);
    return Effect.as(Effect.forEach(files, blobs.remove, { discard: true }), files.length);
  };
});

const isNeeded = Effect.fnUntraced(function* (intentId: string): AdminReturn<boolean> {
  if (!(yield* (yield* requireQueries).hasIntent(intentId))) return false;
  // A row that cannot be read may be repaired.
  const intent = yield* Effect.orElseSucceed((yield* IntentStore).get(intentId), () => undefined);
  if (intent?.status !== "sent") return true;
  // Some platforms report later that a send failed, and a retry then needs its files.
  const capabilities = (yield* Accounts).find(intent.accountId)?.account.connection.capabilities();
  return capabilities === undefined || capabilities.delivery?.evidence === true;
});

/** The caller must know that no send is being accepted with these files, and none waits in memory with them. */
export const removeUnneededFiles = Effect.fnUntraced(function* (blobIds: Ids): AdminReturn<number> {
  const blobs = yield* Blobs;
  let removed = 0;
  for (const id of blobIds) {
    if (yield* isNeeded(intentIdOf(id))) continue;
    yield* blobs.remove(id);
    removed++;
  }
  return removed;
});
