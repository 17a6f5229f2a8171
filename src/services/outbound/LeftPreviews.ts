// A send context's preview is recorded from before it is posted until it is gone, so that one which a crash leaves in
// a chat is deleted, or else traced and flagged.
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import { transition } from "../../domain/intent/IntentMachine.js";
import { removals } from "../../domain/intent/Plan.js";
import type { DeliveryFailure } from "../../domain/message/Failure.js";
import { conversationKey, MessageTarget } from "../../domain/message/Message.js";
import { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import type { Changes } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { type StoredValue, Values, type ValuesService } from "../ports/store/Values.js";
import { forEachPage, type ValueTable, valueTable } from "../ports/store/ValueTable.js";
import { untilStored } from "../runtime/Retry.js";
import { shortHash } from "../runtime/ShortHash.js";
import { messageOf } from "./Compose.js";
import { type DraftSearch, findLostDraft } from "./LostDraft.js";
import { timeoutOf } from "./Part.js";
import type { SendQueue } from "./SendQueue.js";

const PreviewRecord = Schema.Struct({
  /** The id of the unstored intent that posts it. */
  id: Schema.String,
  to: MessageTarget,
  identity: Schema.String,
  at: Schema.Number,
  /** Absent until the platform has given the preview's id. */
  receipt: Schema.optional(PartReceipt),
  /** A copy may be in the chat whose id will never be known. Once `traced`, it only waits to flag the message. */
  stray: Schema.optional(Schema.Literal("untraced", "traced")),
});
export type PreviewRecord = typeof PreviewRecord.Type;

const PreviewRecords = valueTable("shown previews", PreviewRecord);
const PAGE = 1000;
/** A preview that cannot be shown within this time is out of date. */
export const SHOWN_WITHIN_MS = 10_000;
const FLAGS_FOR_MS = 24 * 60 * 60_000;
const LOOK_AGAIN = Schedule.recurWhile((found: DraftSearch) => found === "unsettled").pipe(
  Schedule.zipLeft(Schedule.intersect(Schedule.spaced("10 seconds"), Schedule.recurs(12))),
);

const STRAY: DeliveryFailure = {
  kind: "unknown",
  certainty: "maybe_sent",
  message: "a stray draft may be in the chat, and could not be found to be removed",
};

export const previewRecordsOf = (accountId: string): ValueTable<PreviewRecord> => PreviewRecords.partition(accountId);

/** The records of one conversation are next to each other. */
export const previewKey = ({ to, id }: Pick<PreviewRecord, "to" | "id">): string =>
  `${shortHash(conversationKey(to), 32)} ${id}`;

/** Stores the deletion of a recorded preview. That of a stray one is stored as skipped, which traces and flags it. */
export const removePreview = Effect.fnUntraced(function* (
  sendQueue: SendQueue,
  values: ValuesService,
  record: PreviewRecord,
): Effect.fn.Return<void, StoreError> {
  const { account } = sendQueue;
  const { to, identity, receipt, stray } = record;
  const [table, key] = [previewRecordsOf(account.id), previewKey(record)];
  const store = (of: PartReceipt, changes: Changes): Effect.Effect<unknown, StoreError> =>
    sendQueue
      .compose({ account: account.id, to }, { plan: () => removals([{ receipt: of }]), identity, preview: true })
      .pipe(
        Effect.flatMap((intent) =>
          of === receipt
            ? Effect.succeed(intent)
            : transition(intent, { type: "skipped", failure: STRAY, hooks: false }, account.now()),
        ),
        Effect.flatMap((intent) => sendQueue.enqueue(intent, changes)),
        Effect.catchTags({
          InvalidMessage: () => table.delete(values, key),
          Conflict: Effect.die,
          IllegalTransition: Effect.die,
        }),
      );
  const left = (state: PreviewRecord["stray"]): Changes => [
    table.put(key, { ...record, receipt: undefined, stray: state }, account.now() + FLAGS_FOR_MS),
  ];
  if (receipt) yield* store(receipt, stray ? left(stray) : [table.remove(key)]);
  if (stray !== "untraced") return;
  yield* store({}, left("traced"));
  yield* Effect.logWarning(`A send context's preview may be left in a chat of ${account.id}`);
});

const canFindDrafts = ({ connection }: Account): boolean => {
  const { keyWindowMs, lookup } = connection.capabilities().delivery ?? {};
  return keyWindowMs !== undefined || lookup === "exact";
};

/** The previews that earlier contexts may have left in a conversation for good. The next context's message is flagged. */
export const strayPreviewsIn = (
  { account, livePreviews }: SendQueue,
  values: ValuesService,
  to: MessageTarget,
): Effect.Effect<ReadonlyArray<StoredValue<PreviewRecord>>, StoreError> => {
  const range = { after: previewKey({ to, id: "" }), before: previewKey({ to, id: "~" }) };
  return Effect.map(previewRecordsOf(account.id).list(values, PAGE, range), (found) =>
    found.filter(
      ({ key, value }) => !livePreviews.has(key) && (value.stray ?? !(value.receipt ?? canFindDrafts(account))),
    ),
  );
};

const search = (account: Account, { id, to, identity, at }: PreviewRecord): Effect.Effect<DraftSearch> =>
  Effect.suspend(() => {
    // Another identity cannot use the first one's idempotency keys or history.
    if (!canFindDrafts(account) || !account.identity.owns(identity)) return Effect.succeed("unknowable");
    const message = messageOf(account, id, to, { account: account.id, to });
    const timeoutMs = timeoutOf(account);
    return findLostDraft(account, { message, index: 0, at, inFlightMs: SHOWN_WITHIN_MS + timeoutMs }, timeoutMs);
  });

/** Runs when this node begins to run the account. A context that lives on elsewhere then sends its final as a new message. */
export const removeLeftPreviews = Effect.fnUntraced(function* (
  sendQueue: SendQueue,
): Effect.fn.Return<void, never, Values> {
  const { account, livePreviews } = sendQueue;
  const values = yield* Values;
  const table = previewRecordsOf(account.id);
  const settle = Effect.fnUntraced(function* ({ key, value }: StoredValue<PreviewRecord>): Effect.fn.Return<void> {
    if (livePreviews.has(key)) return;
    if (value.receipt || value.stray) return yield* untilStored(removePreview(sendQueue, values, value));
    const look = Effect.zipRight(account.connection.untilLoggedIn, search(account, value));
    const found: DraftSearch = yield* Effect.repeat(look, LOOK_AGAIN);
    if (found === "absent") return yield* untilStored(table.delete(values, key));
    const outcome = typeof found === "object" ? { receipt: found } : { stray: "untraced" as const };
    yield* untilStored(removePreview(sendQueue, values, { ...value, ...outcome }));
  });
  yield* forEachPage(
    (after) => untilStored(table.list(values, PAGE, { after })),
    (page) => Effect.forEach(page, settle, { concurrency: "unbounded", discard: true }),
  );
});
