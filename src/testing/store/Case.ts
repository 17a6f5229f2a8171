// What the cases of the store suite share.
import assert from "node:assert/strict";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { AccountStore, type AccountStoreService } from "../../services/ports/store/AccountStore.js";
import { Blobs, type BlobsService } from "../../services/ports/store/Blobs.js";
import type { Change, ValueKey } from "../../services/ports/store/Change.js";
import { Inbox, type InboxService } from "../../services/ports/store/Inbox.js";
import { IntentStore, type IntentStoreService } from "../../services/ports/store/IntentStore.js";
import { ReceiptStore, type ReceiptStoreService } from "../../services/ports/store/ReceiptStore.js";
import { Sessions, type SessionsService } from "../../services/ports/store/Sessions.js";
import type { Storage } from "../../services/ports/store/Storage.js";
import type { Conflict, StoreError } from "../../services/ports/store/StoreError.js";
import { Values, type ValuesService } from "../../services/ports/store/Values.js";

export interface Stores {
  readonly context: Context.Context<Storage>;
  readonly intents: IntentStoreService;
  readonly receipts: ReceiptStoreService;
  readonly inbox: InboxService;
  readonly sessions: SessionsService;
  readonly values: ValuesService;
  readonly accounts: AccountStoreService;
  readonly blobs: BlobsService;
}

export const storesIn = (context: Context.Context<Storage>): Stores => ({
  context,
  intents: Context.get(context, IntentStore),
  receipts: Context.get(context, ReceiptStore),
  inbox: Context.get(context, Inbox),
  sessions: Context.get(context, Sessions),
  values: Context.get(context, Values),
  accounts: Context.get(context, AccountStore),
  blobs: Context.get(context, Blobs),
});

export type StoreCheck = Effect.fn.Return<void, unknown, Scope.Scope>;

/** Each case, by name, is given an empty store. */
export type StoreCases = Readonly<Record<string, (stores: Stores) => StoreCheck>>;

const asJson = (value: unknown): unknown => JSON.parse(JSON.stringify(value) ?? "null");

/** Compares as JSON, because a store may leave out a field that is `undefined`. */
export const assertSame = (actual: unknown, expected: unknown): void =>
  assert.deepEqual(asJson(actual), asJson(expected));

export const concurrently = <A, E>(effects: ReadonlyArray<Effect.Effect<A, E>>): Effect.Effect<Array<A>, E> =>
  Effect.all(effects, { concurrency: "unbounded" });

/** "ok", "StoreError", or the kind of change that conflicted. */
export const outcome = (write: Effect.Effect<unknown, StoreError | Conflict>): Effect.Effect<string> =>
  Effect.match(write, {
    onSuccess: () => "ok",
    onFailure: (error) => (error._tag === "Conflict" ? error.change : error._tag),
  });

export const ids = (records: ReadonlyArray<{ readonly id: string } | undefined>): Array<string | undefined> =>
  records.map((record) => record?.id);

export const at = (key: string): ValueKey => ({ scope: "test", key });

export const put = (key: string): Change => ({ _tag: "PutValue", ...at(key), value: key });

export const keysIn = (values: ValuesService): Effect.Effect<Array<string>, StoreError> =>
  Effect.map(values.list("test", Schema.Unknown, 1000), (all) => all.map(({ key }) => key));
