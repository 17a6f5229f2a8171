// A `best_effort` send that could not be stored still holds its idempotency key: in memory at first, and in the store
// once that works again.
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type DurableSendIntent, isSettled } from "../../domain/intent/Intent.js";
import { IntentStore } from "../ports/store/IntentStore.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import { Conflict, isStoreOutage, StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";
import { supervise } from "../runtime/Supervisor.js";
import { receiptEntries } from "./IntentWriter.js";

type Intent = DurableSendIntent;

export interface UnstoredKeys {
  readonly byKey: (storedKey: string) => Intent | undefined;
  readonly byId: (id: string) => Intent | undefined;
  /** Takes the intent's key, if it has one, and runs `send`. Fails with `Conflict` if the key is taken. */
  readonly claim: (
    intent: Intent,
    send: Effect.Effect<Intent, StoreError>,
  ) => Effect.Effect<Intent, StoreError | Conflict>;
}

const MAX_BYTES = 32 * 2 ** 20;
const RETRY_EVERY = "500 millis";

/** An intent holds its text twice, as written and as rendered. */
const bytesOf = ({ message }: Intent): number => 2048 + 4 * message.body.text.length;

export const makeUnstoredKeys: Effect.Effect<UnstoredKeys, never, IntentStore | ReceiptStore | Events | Scope.Scope> =
  Effect.gen(function* () {
    const intents = yield* IntentStore;
    const receipts = yield* ReceiptStore;
    const due = yield* Effect.makeLatch(false);
    const ids = new Map<string | undefined, string>();
    const kept = new Map<string | undefined, Intent>();
    let bytes = 0;

    const forget = ({ id }: Intent): void => {
      const intent = kept.get(id);
      if (intent === undefined) return;
      kept.delete(id);
      ids.delete(intent.idempotencyKey);
      bytes -= bytesOf(intent);
    };

    // A conflict means that the store has this key already.
    const storeEnded = Effect.gen(function* () {
      due.unsafeClose();
      for (const intent of [...kept.values()].filter(isSettled)) {
        const insert = intents.insert(intent, undefined, receiptEntries(intent, intent.parts).map(receipts.record));
        if (isStoreOutage(yield* Effect.merge(insert))) return due.unsafeOpen();
        forget(intent);
      }
    });

    yield* (yield* Events).observe((event) => {
      if (kept.size === 0 || event.type !== "intent" || !kept.has(event.intent.id)) return;
      // A commit that reported failure may have been applied.
      if (!event.unstored) return forget(event.intent);
      kept.set(event.intent.id, event.intent);
      if (isSettled(event.intent)) due.unsafeOpen();
    });
    yield* Effect.addFinalizer(() => storeEnded);
    const keepStoring = due.await.pipe(Effect.zipRight(storeEnded), Effect.zipRight(Effect.sleep(RETRY_EVERY)));
    yield* supervise("writer of unstored sends", Effect.forever(keepStoring));

    return {
      byKey: (storedKey) => kept.get(ids.get(storedKey)),
      byId: (id) => kept.get(id),
      claim: (intent, send) =>
        Effect.suspend((): Effect.Effect<Intent, StoreError | Conflict> => {
          const { id, idempotencyKey } = intent;
          if (idempotencyKey === undefined) return send;
          if (ids.has(idempotencyKey)) return new Conflict({ change: "InsertIntent" });
          if (bytes + bytesOf(intent) > MAX_BYTES)
            return new StoreError({ message: "The store is unavailable, and no more idempotency keys fit in memory" });
          ids.set(idempotencyKey, id);
          kept.set(id, intent);
          bytes += bytesOf(intent);
          if (isSettled(intent)) due.unsafeOpen();
          return Effect.tapError(send, () => Effect.sync(() => forget(intent)));
        }).pipe(Effect.uninterruptible),
    };
  });
