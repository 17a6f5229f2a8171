import * as Effect from "effect/Effect";
import { type DurableSendIntent, isSettled } from "../../domain/intent/Intent.js";
import type { IntentEvent } from "../../domain/intent/IntentEvent.js";
import { transition } from "../../domain/intent/IntentMachine.js";
import { deletion, editing, isTextPart, type Unit } from "../../domain/intent/Plan.js";
import { InvalidMessage, type SendRequest } from "../../domain/intent/SendRequest.js";
import type { RenderedMessageBatch } from "../../domain/message/Batch.js";
import { type DeliveryFailure, failureOf } from "../../domain/message/Failure.js";
import type { MessageReceipt } from "../../domain/message/Receipt.js";
import { Blobs } from "../ports/store/Blobs.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import { Values } from "../ports/store/Values.js";
import { usableReceipt } from "./CallAdapter.js";
import { blobIdsOf, receiptEntries } from "./IntentWriter.js";
import { type AcceptOptions, Outbox, type SendError } from "./Outbox.js";
import { makeSendPreview, type SendPreviewState } from "./SendPreview.js";

type Outcome = Effect.Effect<DurableSendIntent, SendError>;

/** The steps around one outbound message. A step that stores an intent returns it once it has ended or is held. */
export interface MessageSendContext {
  /** The intent of the latest step, as last seen. It is undefined until a step has stored one. */
  readonly intent: DurableSendIntent | undefined;
  /** How many attempts that intent's current or last part has had. */
  readonly attempt: number;
  /** The preview that is showing, if any. */
  readonly preview: SendPreviewState | undefined;
  /**
   * Shows unfinished text, or the first text of a rendered batch: the first call posts a message, and later calls edit it. `send` turns it into the final, or
   * deletes it. It does nothing for a private message, where the channel cannot edit and delete, or where
   * the account is not connected on this node.
   */
  readonly previewUpdate: (
    content: string | RenderedMessageBatch,
  ) => Effect.Effect<SendPreviewState | undefined, SendError>;
  /** The parts that the message would become. Nothing is stored. */
  readonly render: Effect.Effect<RenderedMessageBatch, SendError>;
  readonly send: Outcome;
  /** Makes the messages of an earlier receipt say this instead. Parts are added or deleted to fit. */
  readonly edit: (receipt: MessageReceipt) => Outcome;
  readonly delete: (receipt: MessageReceipt) => Outcome;
  /** Records that the caller delivered the message by its own means. */
  readonly commit: (receipt: MessageReceipt) => Outcome;
  /** Records that the message was not delivered, so that an operator sees it and can retry it. */
  readonly fail: (failure: DeliveryFailure) => Outcome;
}

export const withSendContext = Effect.fnUntraced(function* <A, E, R>(
  request: SendRequest,
  use: (context: MessageSendContext) => Effect.Effect<A, E, R>,
  /** With `wait: false`, an edit or a deletion is given as soon as it is stored. */
  { wait = true }: Pick<AcceptOptions, "wait"> = {},
): Effect.fn.Return<A, E | SendError, R | Outbox | Blobs | ReceiptStore | Values> {
  const outbox = yield* Outbox;
  const blobs = yield* Blobs;
  const receipts = yield* ReceiptStore;
  const sendQueue = yield* outbox.queueOf(request.account);
  const { account } = sendQueue;
  const preview = makeSendPreview(sendQueue, outbox, yield* Values, request);
  let latest: DurableSendIntent | undefined;

  const remember = (outcome: Outcome): Outcome =>
    Effect.tap(outcome, (intent) => {
      latest = intent;
    });
  const accept = (as: SendRequest, options: AcceptOptions): Outcome =>
    remember(Effect.catchTag(outbox.accept(as, options), "Conflict", Effect.die));

  // The preview is handed over as soon as the final is stored, so a caller that stops waiting does not delete it.
  const send: Outcome = Effect.suspend(() => {
    // An intent that may not be in the store can only be waited for from its acceptance on.
    const wait = request.durability === "disabled" || request.durability === "best_effort";
    const accepted = preview.finalize((options) => accept(request, { ...options, wait }));
    return Effect.flatMap(accepted, (intent) =>
      isSettled(intent) ? Effect.succeed(intent) : remember(outbox.settled(intent.id)),
    );
  });

  const change = (
    verb: "edit" | "delete",
    parts: MessageReceipt["parts"],
    as: SendRequest,
    options: AcceptOptions,
  ): Outcome => {
    // An edit cannot hide a message, and one that grows would post its new parts for everyone.
    if (as.privateTo !== undefined)
      return new InvalidMessage({ message: "A private reply cannot be edited: send another" });
    if (!account.connection.capabilities().live?.[verb])
      return new InvalidMessage({ message: `${account.channel} cannot ${verb} messages` });
    if (parts.length === 0 || parts.some((part) => part.platformMessageId === undefined)) {
      return new InvalidMessage({ message: `The receipt names no message to ${verb}` });
    }
    return accept(as, { ...options, wait });
  };

  const recordAs = (event: IntentEvent): Outcome =>
    sendQueue.compose(request).pipe(
      Effect.flatMap((composed) => transition(composed, event, account.now())),
      Effect.flatMap((intent) => sendQueue.enqueue(intent, receiptEntries(intent, intent.parts).map(receipts.record))),
      Effect.catchTags({ Conflict: Effect.die, IllegalTransition: Effect.die }),
      remember,
    );

  const taking =
    (step: (receipt: MessageReceipt) => Outcome) =>
    (receipt: MessageReceipt): Outcome =>
      preview.handOver(
        receipt,
        Effect.suspend(() => step(receipt)),
      );

  const context: MessageSendContext = {
    get intent() {
      return latest;
    },
    get attempt() {
      return latest?.attempt ?? 0;
    },
    get preview() {
      return preview.state();
    },
    previewUpdate: preview.update,
    send,
    render: sendQueue.compose(request).pipe(
      Effect.tap((intent) => Effect.forEach(blobIdsOf(intent), blobs.remove)),
      Effect.map((intent) => intent.batch),
    ),
    edit: taking((receipt) =>
      request.attachments?.length || request.poll
        ? new InvalidMessage({ message: "Files and polls cannot be edited" })
        : change("edit", receipt.parts.filter(isTextPart), request, {
            plan: (units) => editing(units, receipt, "message"),
          }),
    ),
    delete: taking((receipt) => {
      const { account: id, to, threadId, relation } = request;
      const plan = (): ReadonlyArray<Unit> => receipt.parts.map((part) => deletion(part, true));
      return change("delete", receipt.parts, { account: id, to, threadId, relation }, { plan });
    }),
    commit: taking((receipt) => {
      const parts = receipt.parts.map(({ kind, index, ...part }) => ({ kind, index, ...usableReceipt(part) }));
      return recordAs({ type: "delivered by its caller", parts });
    }),
    fail: (failure) => recordAs({ type: "failed by its caller", failure: failureOf(failure) }),
  };
  return yield* Effect.ensuring(use(context), preview.discard);
});
