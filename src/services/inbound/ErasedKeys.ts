// A dedupe key can hold a person's address, so an erasure replaces it with its hash. Events are compared with those
// hashes only on accounts that have had an erasure, so that others pay nothing for it.
import { createHash } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { ERASED } from "../../domain/inbox/InboxMachine.js";
import type { Account } from "../account/Account.js";
import type { InboxService } from "../ports/store/Inbox.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import type { ClassifiedEvent } from "./Admission.js";

/** Longer than any platform redelivers. */
const COMPARED_FOR_MS = 30 * 24 * 60 * 60_000;
const MAX_ACCOUNTS = 100_000;

const ErasedAccounts = valueTable("accounts with erased keys", Schema.String);
/** The table as it was last read, for each store. */
const lastRead = new WeakMap<ValuesService, ReadonlySet<string>>();

export const erasedKeyOf = (key: string): string => `${ERASED}:${createHash("sha256").update(key).digest("base64url")}`;

/** The sweep calls it too, to learn of another process's erasures. */
export const readErasedAccounts = (values: ValuesService): Effect.Effect<ReadonlySet<string>, StoreError> =>
  Effect.map(ErasedAccounts.list(values, MAX_ACCOUNTS), (stored) => {
    const accounts = new Set(stored.map(({ value }) => value));
    lastRead.set(values, accounts);
    return accounts;
  });

export const noteErasure = (values: ValuesService, account: string): Effect.Effect<unknown, StoreError> =>
  Clock.currentTimeMillis.pipe(
    Effect.flatMap((now) => ErasedAccounts.set(values, account, account, now + COMPARED_FOR_MS)),
    Effect.zipRight(readErasedAccounts(values)),
  );

export const mayHaveErasedKeys = (values: ValuesService, account: string): boolean =>
  lastRead.get(values)?.has(account) ?? true;

/** Gives the redelivery of an erased event the key that is stored, so that the store skips it. */
export const unlessErased = Effect.fnUntraced(function* (
  { values, inbox }: { readonly values: ValuesService; readonly inbox: InboxService },
  { id, identity }: Account,
  classified: ClassifiedEvent,
): Effect.fn.Return<ClassifiedEvent, StoreError> {
  if (!(lastRead.get(values) ?? (yield* readErasedAccounts(values))).has(id)) return classified;
  const key = erasedKeyOf(classified.event.key);
  const isErased = (yield* inbox.findByKey(id, identity.binding(), key)) !== undefined;
  return isErased ? { event: { kind: "ignored", key, reason: ERASED }, ack: classified.ack } : classified;
});
