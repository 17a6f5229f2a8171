// The preview of a send context: one message that is edited until the final replaces it.
import * as Effect from "effect/Effect";
import { finaliseInPlace, removals, type Unit } from "../../domain/intent/Plan.js";
import type { SendRequest } from "../../domain/intent/SendRequest.js";
import { type MessageReceipt, receiptFromParts } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { makeMutex } from "../runtime/Mutex.js";
import type { AcceptOptions, OutboxService, SendError } from "./Outbox.js";

export interface SendPreviewState {
  readonly receipt: MessageReceipt;
  readonly visibleSince: number;
  /** Whether the final can be made by editing the preview. If not, it is sent as a new message. */
  readonly canFinalizeInPlace: boolean;
}

export interface SendPreview {
  readonly state: () => SendPreviewState | undefined;
  readonly update: (text: string) => Effect.Effect<SendPreviewState | undefined, SendError>;
  /** Runs the final's send with a plan that edits or deletes the preview. Later updates do nothing. */
  readonly finalize: <A, E>(send: (plan: AcceptOptions["plan"]) => Effect.Effect<A, E>) => Effect.Effect<A, E>;
  /** Leaves the preview in the chat if the receipt names it, since the caller has then made it the final. */
  readonly keepIfIn: (receipt: MessageReceipt) => void;
  /** Stores a deletion of the preview, unless a final has taken it over. */
  readonly discard: Effect.Effect<void>;
}

/** A preview that cannot be shown within this time is out of date. */
const SHOWN_WITHIN_MS = 10_000;

export const makeSendPreview = (account: Account, outbox: OutboxService, request: SendRequest): SendPreview => {
  const { account: accountId, to, threadId, relation, replyToId, format } = request;
  const address = { account: accountId, to, threadId, relation };
  const oneAtATime = makeMutex();
  let shown: SendPreviewState | undefined;
  let stopped = false;

  const drafts = (): ReadonlyArray<{ receipt: MessageReceipt["parts"][number] }> =>
    shown?.receipt.parts.map((receipt) => ({ receipt })) ?? [];

  const state: SendPreview["state"] = () => {
    const staleAfterMs = account.connection.capabilities().live?.staleAfterMs ?? Number.POSITIVE_INFINITY;
    return shown && account.now() - shown.visibleSince > staleAfterMs ? { ...shown, canFinalizeInPlace: false } : shown;
  };

  const show = Effect.fnUntraced(function* (text: string): Effect.fn.Return<void, SendError> {
    const { live } = account.connection.capabilities();
    if (stopped || !live?.edit || !live.delete || !account.connection.online() || text.trim() === "") return;
    const of = drafts()[0]?.receipt;
    const plan = (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> =>
      units
        .slice(0, 1)
        .map((unit) => ({ ...unit, kind: "preview", action: of && { type: "edit", of, role: "message" } }));
    const sent = yield* outbox
      .accept(
        { ...address, replyToId, format, text, durability: "disabled", expiresInMs: SHOWN_WITHIN_MS },
        { plan, preview: true, wait: true },
      )
      .pipe(Effect.catchTag("Conflict", Effect.die));
    const [part] = sent.parts;
    if (part?.platformMessageId !== undefined) {
      shown = {
        receipt: receiptFromParts([{ ...part, kind: "text" }], account.now()),
        visibleSince: shown?.visibleSince ?? account.now(),
        canFinalizeInPlace: !request.attachments?.length && !request.poll && !request.origin,
      };
    } else if (sent.status !== "cancelled") {
      // A failed edit may still arrive and overwrite the final, and a failed creation may have left a message.
      stopped = true;
      shown &&= { ...shown, canFinalizeInPlace: false };
    }
  });

  return {
    state,
    update: (text) => Effect.map(oneAtATime(show(text)), state),
    finalize: (send) =>
      oneAtATime(
        Effect.suspend(() => {
          stopped = true;
          const [taken, inPlace] = [drafts(), state()?.canFinalizeInPlace];
          // A repeated idempotency key returns the first intent, and the plan is then never used.
          let planned = false;
          const plan = (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> => {
            planned = units.length > 0;
            if (!planned) return units;
            return inPlace ? finaliseInPlace(units, taken) : [...units, ...removals(taken)];
          };
          // A scheduled final would leave the preview in the chat until its time.
          const sent = send(taken.length > 0 && request.sendAt === undefined ? plan : undefined);
          return Effect.tap(sent, () => {
            if (planned) shown = undefined;
          });
        }),
      ),
    keepIfIn: ({ parts }) => {
      if (!parts.some((part) => part.platformMessageId === shown?.receipt.primaryPlatformMessageId)) return;
      stopped = true;
      shown = undefined;
    },
    discard: oneAtATime(
      Effect.suspend(() => {
        stopped = true;
        const units = removals(drafts());
        return units.length === 0 ? Effect.void : outbox.accept(address, { plan: () => units, preview: true });
      }),
    ).pipe(Effect.catchAll(({ message }) => Effect.logWarning(`A preview could not be deleted: ${message}`))),
  };
};
