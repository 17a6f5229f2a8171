import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { subjectOf } from "../../domain/intent/Plan.js";
import { quickDecode } from "../../domain/JsonGuard.js";
import type { RenderedMessageUnit } from "../../domain/message/Batch.js";
import { type DeliveryError, notSent } from "../../domain/message/Failure.js";
import { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { OriginCodec } from "../account/OriginCodec.js";
import type { AdapterError, OutboundPart } from "../ports/Adapter.js";
import { Blobs } from "../ports/store/Blobs.js";
import { partOf, timeoutOf } from "./Part.js";

/** Makes the platform request for an intent's current unit, if its deadline still allows. */
export type CallAdapter = (
  intent: DurableSendIntent,
  unit: RenderedMessageUnit,
) => Effect.Effect<PartReceipt, DeliveryError>;

const toJson = Option.liftThrowable(JSON.stringify);

/**
 * The platform took the part, so it must be recorded as sent whatever the adapter returned. A `raw` that is not JSON
 * is left out, and so is the whole of a receipt that does not match the schema.
 */
export const usableReceipt = (given: unknown): PartReceipt => {
  const receipt = Either.getOrElse(quickDecode(PartReceipt, given), (): PartReceipt => ({}));
  return receipt.raw === undefined || Option.isSome(toJson(receipt.raw)) ? receipt : { ...receipt, raw: undefined };
};

const cannot = (what: string): DeliveryError => notSent("permission", `This channel cannot ${what}`);

const call = (
  { adapter }: Account,
  { action, required }: RenderedMessageUnit,
  part: OutboundPart,
  subject: PartReceipt | undefined,
): Effect.Effect<unknown, DeliveryError> => {
  const { send, live } = adapter;
  if (action === undefined) return send.send(part);
  if (action.type === "react") return send.react?.(part, action) ?? cannot("react");
  if (subject?.platformMessageId === undefined && action.type === "edit" && action.role !== "stream") {
    return notSent("not_found", "The message to edit has no id", { missing: "message" });
  }
  const of = subject ?? {};
  if (action.type === "keep") return Effect.succeed(of);
  if (action.type === "delete") {
    // The drafts of a reply that went to a direct chat are still in the conversation that it was meant for.
    const target = (required ? undefined : part.message.redirectedFrom) ?? part.target;
    if (action.stream) return live?.stream?.cancel?.(target, of) ?? Effect.void;
    return send.delete?.(target, of) ?? cannot("delete");
  }
  const edit = action.role === "stream" ? live?.stream?.finish : send.edit;
  return Effect.map(edit?.(part, of) ?? cannot("edit"), (receipt) => ({ ...of, ...receipt }));
};

export const makeCallAdapter = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<CallAdapter, never, Blobs | OriginCodec> {
  const blobs = yield* Blobs;
  const origins = yield* OriginCodec;

  const withContent = (part: OutboundPart): Effect.Effect<OutboundPart, AdapterError> => {
    const { blobId, mimeType } = part.attachment ?? {};
    if (blobId === undefined) return Effect.succeed(part);
    return Effect.flatMap(blobs.open(blobId), (content) =>
      content
        ? Effect.succeed({ ...part, content: content.slice(0, content.size, mimeType) })
        : notSent("unknown", "The stored copy of its attachment is gone"),
    );
  };

  return (intent, unit) =>
    Effect.suspend(() => {
      // The deadline was set by the claim, and a clock that was set back since then must not extend it.
      const remaining = Math.min((intent.deadline ?? 0) - account.now(), timeoutOf(account, unit));
      // A node that takes this account over assumes that no request is in flight after the deadline.
      // So a request with less than half of its time left is not started.
      if (remaining < timeoutOf(account, unit) / 2)
        return notSent("rate_limit", "Its turn to be sent had passed", { retryAfterMs: 0 });
      const { origin } = intent.message;
      const bare = partOf(account, intent, unit);
      const part = origin ? { ...bare, metadata: origins.encode(account, origin) } : bare;
      const request = (whole: OutboundPart): Effect.Effect<unknown, DeliveryError> =>
        call(account, unit, whole, subjectOf(unit, intent.parts));
      const answer = account.callWithin(remaining, () =>
        part.attachment ? Effect.flatMap(withContent(part), request) : request(part),
      );
      return Effect.map(answer, usableReceipt);
    });
});
