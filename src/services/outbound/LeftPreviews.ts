// The previews of send contexts are recorded while they show, so that one which a crash leaves in a chat is deleted.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { removals } from "../../domain/intent/Plan.js";
import { MessageTarget } from "../../domain/message/Message.js";
import { PartReceipt } from "../../domain/message/Receipt.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";
import { untilStored } from "../runtime/Retry.js";
import type { SendQueue } from "./SendQueue.js";

const ShownPreview = Schema.Struct({ to: MessageTarget, receipt: PartReceipt, identity: Schema.String });
const ShownPreviews = valueTable("shown previews", ShownPreview);
const PAGE = 1000;

/** By the id of the unstored intent that posted each. */
export const shownPreviewsOf = (accountId: string): ValueTable<typeof ShownPreview.Type> =>
  ShownPreviews.partition(accountId);

/** Runs when this node begins to run the account. A context that lives on elsewhere then sends its final as a new message. */
export const removeLeftPreviews = Effect.fnUntraced(function* (
  sendQueue: SendQueue,
): Effect.fn.Return<void, never, Values> {
  const { account, livePreviews } = sendQueue;
  const values = yield* Values;
  const table = shownPreviewsOf(account.id);
  for (const { key, value } of yield* untilStored(table.list(values, PAGE))) {
    if (livePreviews.has(key)) continue;
    const { to, receipt, identity } = value;
    const options = { plan: () => removals([{ receipt }]), identity, preview: true };
    const removal: Effect.Effect<unknown, StoreError> = sendQueue.compose({ account: account.id, to }, options).pipe(
      Effect.flatMap((intent) => sendQueue.enqueue(intent, [table.remove(key)])),
      Effect.catchTags({ InvalidMessage: () => table.delete(values, key), Conflict: Effect.die }),
    );
    yield* untilStored(removal);
  }
});
