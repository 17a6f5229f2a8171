// What the parts that interpret presses, typed answers and forms have in common.
import * as Effect from "effect/Effect";
import type { InboundMessage, MessageEvent } from "../../../domain/inbox/Inbound.js";
import type { InteractionResponse } from "../../../domain/inbox/Interaction.js";
import { replyTo } from "../../../domain/inbox/Reply.js";
import type { ReplyPayload } from "../../../domain/intent/SendRequest.js";
import type { Account } from "../../account/Account.js";
import type { SendQueue } from "../../outbound/SendQueue.js";
import type { Change } from "../../ports/store/Change.js";
import type { InboxService } from "../../ports/store/Inbox.js";
import type { IntentStoreService } from "../../ports/store/IntentStore.js";
import type { ReceiptStoreService } from "../../ports/store/ReceiptStore.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";

export interface InteractionContext {
  readonly account: Account;
  readonly sendQueue: SendQueue;
  readonly inbox: InboxService;
  readonly intents: IntentStoreService;
  readonly receipts: ReceiptStoreService;
  /** Reads see `inSameCommit`, since an earlier event of the same batch may have changed a value. */
  readonly values: ValuesService;
  readonly inSameCommit: Array<Change>;
}

/** What becomes of an interaction from a sender who is allowed. */
export type Outcome =
  | { readonly type: "turn"; readonly message: InboundMessage }
  | { readonly type: "done" | "dropped"; readonly reason: string; readonly response?: InteractionResponse };

export interface Interpretation {
  /** The event as access control should see it. */
  readonly event: MessageEvent;
  /** Run only once the sender is admitted. It adds its changes to the commit. */
  readonly apply: Effect.Effect<Outcome, StoreError>;
}

export const withPendingChanges = (values: ValuesService, changes: ReadonlyArray<Change>): ValuesService => ({
  ...values,
  get: (at, schema) =>
    Effect.suspend(() => {
      const pending = changes.findLast(
        (change) => "scope" in change && change.scope === at.scope && change.key === at.key,
      );
      if (pending === undefined) return values.get(at, schema);
      return Effect.succeed("value" in pending ? (pending.value as typeof schema.Type) : undefined);
    }),
});

/** The event with a text that the core has decided on, in place of all that the sender wrote. */
export const meaning = (event: MessageEvent, text: string, fields?: Partial<InboundMessage>): MessageEvent => ({
  kind: "interaction",
  key: event.key,
  message: { ...event.message, text, textForAgent: undefined, textForCommands: undefined, press: undefined, ...fields },
});

/** Adds a reply to the event's commit, and gives its intent's id. */
export const reply = (
  { account, sendQueue, inSameCommit }: InteractionContext,
  message: InboundMessage,
  payload: ReplyPayload,
): Effect.Effect<string, StoreError> =>
  sendQueue.compose({ ...replyTo(account, message), format: "plain", ...payload }, { degrade: true }).pipe(
    Effect.map((intent) => {
      inSameCommit.push({ _tag: "InsertIntent", intent });
      return intent.id;
    }),
    // The event is then recorded as one that could not be judged, with this cause.
    Effect.catchTag("InvalidMessage", ({ message }) => Effect.dieMessage(message)),
  );
