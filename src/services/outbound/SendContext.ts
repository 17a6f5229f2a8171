import * as Effect from "effect/Effect";
import { extendHistory } from "../../domain/History.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { deletion, type Unit } from "../../domain/intent/Plan.js";
import { InvalidMessage, type SendRequest } from "../../domain/intent/SendRequest.js";
import type { RenderedMessageBatch } from "../../domain/message/Batch.js";
import { type DeliveryFailure, failureOf } from "../../domain/message/Failure.js";
import type { MessageReceipt } from "../../domain/message/Receipt.js";
import { Blobs } from "../ports/store/Blobs.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import { blobIdsOf, receiptEntries } from "./IntentWriter.js";
import { type AcceptOptions, Outbox, type SendError } from "./Outbox.js";

type Outcome = Effect.Effect<DurableSendIntent, SendError>;

/** The steps around one outbound message. Each but `render` ends in a stored intent, and gives it once it has settled. */
export interface MessageSendContext {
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

const editing =
  (receipt: MessageReceipt) =>
  (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> => {
    const texts = receipt.parts.filter((part) => part.kind === "text" || part.kind === "card");
    if (units.length === 0) return units;
    return [
      ...units.map((unit, index): Unit => {
        const of = texts[index];
        return of ? { ...unit, action: { type: "edit", of, role: "message" } } : unit;
      }),
      ...texts.slice(units.length).map((part) => deletion(part, true)),
    ];
  };

export const withSendContext = Effect.fnUntraced(function* <A, E, R>(
  request: SendRequest,
  use: (context: MessageSendContext) => Effect.Effect<A, E, R>,
  /** With `wait: false`, an edit or a deletion is given as soon as it is stored. */
  { wait = true }: Pick<AcceptOptions, "wait"> = {},
): Effect.fn.Return<A, E | SendError, R | Outbox | Blobs | ReceiptStore> {
  const outbox = yield* Outbox;
  const blobs = yield* Blobs;
  const receipts = yield* ReceiptStore;
  const sendQueue = yield* outbox.queueOf(request.account);
  const { account } = sendQueue;

  const change = (
    verb: "edit" | "delete",
    parts: MessageReceipt["parts"],
    as: SendRequest,
    options: AcceptOptions,
  ): Outcome => {
    if (!account.connection.capabilities().live?.[verb])
      return new InvalidMessage({ message: `${account.channel} cannot ${verb} messages` });
    if (parts.length === 0 || parts.some((part) => part.platformMessageId === undefined)) {
      return new InvalidMessage({ message: `The receipt names no message to ${verb}` });
    }
    return Effect.catchTag(outbox.accept(as, { ...options, wait }), "Conflict", Effect.die);
  };

  const recordAs = (event: string, ending: (intent: DurableSendIntent) => Partial<DurableSendIntent>): Outcome =>
    Effect.flatMap(sendQueue.compose({ ...request, idempotencyKey: undefined }), (composed) => {
      const trail = extendHistory(composed.trail, { at: account.now(), event });
      const intent = { ...composed, ...ending(composed), trail, sendAt: undefined };
      const entries = receiptEntries(intent, intent.parts).map(receipts.record);
      return Effect.catchTag(sendQueue.enqueue(intent, entries), "Conflict", Effect.die);
    });

  return yield* use({
    send: outbox.send(request),
    render: sendQueue.compose(request).pipe(
      Effect.tap((intent) => Effect.forEach(blobIdsOf(intent), blobs.remove)),
      Effect.map((intent) => intent.batch),
    ),
    edit: (receipt) =>
      request.attachments?.length || request.poll
        ? new InvalidMessage({ message: "Only text and buttons can be edited" })
        : change(
            "edit",
            receipt.parts.filter((part) => part.kind === "text" || part.kind === "card"),
            request,
            { plan: editing(receipt) },
          ),
    delete: (receipt) => {
      const { account: id, to, threadId, relation } = request;
      const plan = (): ReadonlyArray<Unit> => receipt.parts.map((part) => deletion(part, true));
      return change("delete", receipt.parts, { account: id, to, threadId, relation }, { plan });
    },
    commit: (receipt) =>
      recordAs("delivered by its caller", ({ batch }) => ({
        status: "sent",
        cursor: batch.units.length,
        parts: receipt.parts,
      })),
    fail: (failure) => recordAs("failed by its caller", () => ({ status: "failed", failure: failureOf(failure) })),
  });
});
