// The preview of a send context: one message that is edited until the final replaces it.
import { createHash } from "node:crypto";
import * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { appearance, finaliseInPlace, removals, type Unit } from "../../domain/intent/Plan.js";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import type { RenderedMessageBatch } from "../../domain/message/Batch.js";
import { type MessageReceipt, receiptFromParts } from "../../domain/message/Receipt.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { makeMutex } from "../runtime/Mutex.js";
import {
  type PreviewRecord,
  previewKey,
  previewRecordsOf,
  removePreview,
  SHOWN_WITHIN_MS,
  strayPreviewsIn,
} from "./LeftPreviews.js";
import { isIntentId } from "./LinkedSends.js";
import type { AcceptOptions, OutboxService, SendError } from "./Outbox.js";
import type { SendQueue } from "./SendQueue.js";
import { targetOf } from "./Validate.js";

export interface SendPreviewState {
  readonly mode: "partial";
  readonly receipt: MessageReceipt;
  readonly visibleSince: number;
  /** Whether the final can be made by editing the preview. If not, it is sent as a new message. */
  readonly canFinalizeInPlace: boolean;
  /** Changes whenever what the preview shows does. */
  readonly lastRenderedHash: string;
  /** The age from which the channel's edits notify nobody, so that the final is sent as a new message. */
  readonly staleAfterMs?: number;
}

type FinalOptions = Pick<AcceptOptions, "plan" | "strayDraft">;

export interface SendPreview {
  readonly state: () => SendPreviewState | undefined;
  readonly update: (content: string | RenderedMessageBatch) => Effect.Effect<SendPreviewState | undefined, SendError>;
  /** Runs the final's send with a plan that edits or deletes the preview. Later updates do nothing. */
  readonly finalize: <A, E>(send: (options: FinalOptions) => Effect.Effect<A, E>) => Effect.Effect<A, E>;
  /** Runs a step on a receipt. If that names the preview, the step makes it the final, and it stays in the chat. */
  readonly handOver: <A, E>(receipt: MessageReceipt, step: Effect.Effect<A, E>) => Effect.Effect<A, E | SendError>;
  /** Stores a deletion of the preview, unless a final has taken it over. */
  readonly discard: Effect.Effect<void>;
}

const UNTRACED: PreviewRecord["stray"] = "untraced";

const isText = ({ kind, action }: Unit): boolean => kind === "text" && action === undefined;

/** No platform lets a bot delete a message for much longer. */
const RECORDED_FOR_MS = 30 * 24 * 60 * 60_000;

export const makeSendPreview = (
  sendQueue: SendQueue,
  outbox: OutboxService,
  values: ValuesService,
  request: SendRequest,
): SendPreview => {
  const { account, livePreviews } = sendQueue;
  const { account: accountId, to, threadId, relation, format, priority } = request;
  const quotesIntent = isIntentId(request.replyToId);
  const replyToId = quotesIntent ? undefined : request.replyToId;
  // A scheduled final would leave the preview in the chat until its time, and one that follows another intent is planned anew.
  const finalTakesOver = request.sendAt === undefined && request.updateKey === undefined && !quotesIntent;
  const address = { account: accountId, to, threadId, relation, priority };
  const oneAtATime = makeMutex();
  let shown: SendPreviewState | undefined;
  // A preview is shown to everyone in the chat.
  let stopped = request.privateTo !== undefined;
  let strayDraft = false;
  const records = previewRecordsOf(account.id);
  let record: PreviewRecord | undefined;

  const save = (next: PreviewRecord): Effect.Effect<void, StoreError> =>
    Effect.suspend(() => {
      record = next;
      livePreviews.add(previewKey(next));
      return records.set(values, previewKey(next), next, account.now() + RECORDED_FOR_MS);
    });

  const release = (): void => {
    if (record) livePreviews.delete(previewKey(record));
    record = undefined;
  };

  /** Must succeed before the preview becomes the final, or a restart would delete the final. */
  const removeRecord: Effect.Effect<void, StoreError> = Effect.suspend(() =>
    record ? Effect.map(records.delete(values, previewKey(record)), release) : Effect.void,
  );

  const recordCreation = ({ id, message, identity }: DurableSendIntent): Effect.Effect<void, StoreError> =>
    Effect.zipRight(removeRecord, save({ id, to: message.target, identity, at: account.now() }));

  /** A program that crashed sends its message again from a new context, which finds what the first one left. */
  const earlierStrays = Effect.suspend(() => targetOf(account, account.connection.capabilities(), request)).pipe(
    Effect.flatMap((target) => strayPreviewsIn(sendQueue, values, target)),
    Effect.orElseSucceed(() => []),
  );

  const drafts = (): ReadonlyArray<{ receipt: MessageReceipt["parts"][number] }> =>
    shown?.receipt.parts.map((receipt) => ({ receipt })) ?? [];

  const state: SendPreview["state"] = () => {
    const staleAfterMs = account.connection.capabilities().live?.staleAfterMs ?? Number.POSITIVE_INFINITY;
    return shown && account.now() - shown.visibleSince > staleAfterMs ? { ...shown, canFinalizeInPlace: false } : shown;
  };

  const show = Effect.fnUntraced(function* (content: string | RenderedMessageBatch): Effect.fn.Return<void, SendError> {
    const given = typeof content === "string" ? undefined : content.units.filter(isText);
    const text = typeof content === "string" ? content : (given?.[0]?.payload.text ?? "");
    const { live } = account.connection.capabilities();
    if (stopped || !live?.edit || !live.delete || !account.connection.online() || text.trim() === "") return;
    const of = drafts()[0]?.receipt;
    const plan = (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> =>
      (units.length === 0 ? units : (given ?? units))
        .slice(0, 1)
        .map((unit) => ({ ...unit, kind: "preview", action: of && { type: "edit", of, role: "message" } }));
    const sent = yield* outbox
      .accept(
        { ...address, replyToId, format, text, durability: "disabled", expiresInMs: SHOWN_WITHIN_MS },
        { plan, preview: true, wait: true, beforeQueueing: of ? undefined : recordCreation },
      )
      .pipe(
        Effect.catchTag("Conflict", Effect.die),
        // A preview that cannot be recorded is not shown.
        Effect.catchIf(
          (error) => error._tag === "StoreError" && !of,
          () => Effect.as(Effect.ignore(removeRecord), undefined),
        ),
      );
    if (sent === undefined) return;
    const [part] = sent.parts;
    const hasId = part?.platformMessageId !== undefined;
    if (!of && record) {
      strayDraft ||= Boolean(sent.possibleDuplicate || sent.doubt || (part && !hasId));
      const created = { ...record, receipt: hasId ? part : undefined, stray: strayDraft ? UNTRACED : undefined };
      yield* Effect.ignore(hasId || strayDraft ? save(created) : removeRecord);
    }
    if (part && hasId) {
      const showing = sent.batch.units.map(({ payload }) => appearance(payload)).join();
      shown = {
        mode: "partial",
        lastRenderedHash: createHash("sha256").update(showing).digest("base64url"),
        staleAfterMs: live.staleAfterMs,
        receipt: receiptFromParts([{ ...part, kind: "text" }], account.now()),
        visibleSince: shown?.visibleSince ?? account.now(),
        canFinalizeInPlace:
          !request.attachments?.length &&
          !request.poll &&
          !request.card &&
          !request.mentions?.length &&
          !request.origin,
      };
    } else if (sent.status !== "cancelled") {
      // A failed edit may still arrive and overwrite the final, and a failed creation may have left a message.
      stopped = true;
      shown &&= { ...shown, canFinalizeInPlace: false };
    }
  });

  const finalize = Effect.fnUntraced(function* <A, E>(
    send: (options: FinalOptions) => Effect.Effect<A, E>,
  ): Effect.fn.Return<A, E> {
    stopped = true;
    const [before, strays] = [record, yield* earlierStrays];
    const unrecorded = yield* Effect.isSuccess(removeRecord);
    const [taken, inPlace] = [drafts(), unrecorded && state()?.canFinalizeInPlace];
    // A repeated idempotency key returns the first intent, and the plan is then never used.
    let planned = false;
    const plan = (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> => {
      planned = units.length > 0;
      if (!planned) return units;
      return inPlace ? finaliseInPlace(units, taken) : [...units, ...removals(taken)];
    };
    const sent = yield* send({
      plan: taken.length > 0 && finalTakesOver ? plan : undefined,
      strayDraft: strayDraft || strays.length > 0,
    }).pipe(Effect.tapError(() => (before ? Effect.ignore(save(before)) : Effect.void)));
    if (planned) shown = undefined;
    // A preview that the final has not taken over stays until the context ends, and so must its record.
    else if (before?.receipt) yield* Effect.ignore(save({ ...before, stray: undefined }));
    const flagged = strays.filter(({ value }) => value.stray === "traced");
    yield* Effect.ignore(Effect.forEach(flagged, ({ key }) => records.delete(values, key)));
    return sent;
  });

  return {
    state,
    update: (content) => Effect.map(oneAtATime(show(content)), state),
    finalize: (send) => oneAtATime(finalize(send)),
    handOver: ({ parts }, step) =>
      Effect.suspend(() => {
        const taken = record;
        if (!shown || !parts.some((part) => part.platformMessageId === shown?.receipt.primaryPlatformMessageId))
          return step;
        return Effect.tap(Effect.zipRight(removeRecord, step), () => {
          stopped = true;
          shown = undefined;
          return taken?.stray ? Effect.ignore(save({ ...taken, receipt: undefined })) : Effect.void;
        });
      }),
    discard: oneAtATime(
      Effect.suspend((): Effect.Effect<unknown, SendError | Conflict> => {
        stopped = true;
        if (record?.stray) return removePreview(sendQueue, values, record);
        const units = removals(drafts());
        if (units.length === 0) return Effect.void;
        return Effect.zipRight(outbox.accept(address, { plan: () => units, preview: true }), removeRecord);
      }),
    ).pipe(
      Effect.catchAll(({ message }) => Effect.logWarning(`A preview could not be deleted: ${message}`)),
      Effect.map(release),
    ),
  };
};
