import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { partKey, type RenderedMessageUnit } from "../../domain/message/Batch.js";
import type { Recovery } from "../../domain/message/Capabilities.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import { onAnyNode } from "../account/AccountHost.js";
import type { AdapterError, OutboundPart } from "../ports/Adapter.js";
import type { StoreError } from "../ports/store/StoreError.js";

/** The fields of an intent that a part is made from. A preview, which is no intent, has them too. */
export type PartSource = Pick<DurableSendIntent, "id" | "message"> &
  Partial<Pick<DurableSendIntent, "parts" | "doubt">>;

export const partOf = (account: Account, source: PartSource, unit: RenderedMessageUnit): OutboundPart => {
  const { message, doubt } = source;
  return {
    key: partKey(source.id, unit.index),
    index: unit.index,
    kind: unit.kind,
    target: message.target,
    message,
    previous: source.parts ?? [],
    firstAttemptAt: doubt?.since ?? account.now(),
    inDoubt: doubt !== undefined,
    ...unit.payload,
  };
};

export const recoveryOf = (account: Account, part: OutboundPart): Recovery => {
  const declared = account.adapter.send.recovery?.(part) ?? account.connection.capabilities().delivery ?? {};
  return account.adapter.send.reconcileUnknownSend ? declared : { ...declared, lookup: undefined };
};

/** How far the clock has stepped since `expiresAt` was computed. If that is uncertain, the step that expires it later. */
const stepSinceExpirySet = ({ stepSince }: Account["clockWatch"], { trail, createdAt }: DurableSendIntent): number => {
  const index = trail.findLastIndex(({ event }) => ["retried", "started", "released", "omitted"].includes(event));
  const event = trail[index]?.event;
  const step = stepSince(trail[index + Number(event === "omitted")]?.at ?? createdAt);
  // Only these two compute it anew. The clock may have been wrong just when a scheduled send was released.
  return event === "retried" || event === "started" ? step : Math.max(step, stepSince(createdAt));
};

/**
 * A clock that has just stepped forward may be wrong, so the intent's lifetime must have really passed. One that has
 * stepped back does not extend it.
 */
export const isPastExpiry = ({ now, clockWatch }: Account, intent: DurableSendIntent): boolean => {
  const { expiresAt, createdAt } = intent;
  if (now() < expiresAt) return clockWatch.hasStepped() && now() >= expiresAt + stepSinceExpirySet(clockWatch, intent);
  return now() >= expiresAt + clockWatch.stepSince(createdAt) || clockWatch.earliest() >= expiresAt;
};

const DEFAULT_TIMEOUT_MS = 30_000;
const SLOWEST_UPLOAD_BYTES_PER_MS = 100;

export const timeoutOf = (account: Account, unit?: RenderedMessageUnit): number =>
  (account.settings.sendTimeout ?? account.adapter.send.timeoutMs ?? DEFAULT_TIMEOUT_MS) +
  Math.floor((unit?.payload.attachment?.size ?? 0) / SLOWEST_UPLOAD_BYTES_PER_MS);

/** Calls the adapter's `prepare` for the units from `first` on. Its result is stored, so every attempt sends the same. */
export const prepareUnits = (
  account: Account,
  id: string,
  message: ChannelMessage,
  units: ReadonlyArray<RenderedMessageUnit>,
  first = 0,
): Effect.Effect<ReadonlyArray<RenderedMessageUnit>, AdapterError> => {
  const prepare = account.adapter.render?.prepare;
  if (prepare === undefined) return Effect.succeed(units);
  const prepareOne = (unit: RenderedMessageUnit): Effect.Effect<RenderedMessageUnit, AdapterError> =>
    Effect.flatten(
      // A store that is down is no fault of the message, so that error is kept from becoming a DeliveryError.
      account.callWithin<Either.Either<RenderedMessageUnit, StoreError>>(timeoutOf(account), () =>
        onAnyNode(prepare(partOf(account, { id, message }, unit))).pipe(
          Effect.map((prepared) => Either.right({ ...unit, payload: { ...unit.payload, prepared } })),
          Effect.catchTag("StoreError", (error) => Effect.succeed(Either.left(error))),
        ),
      ),
    );
  return Effect.forEach(units, (unit) =>
    unit.index < first || unit.action?.type === "delete" || unit.action?.type === "keep"
      ? Effect.succeed(unit)
      : prepareOne(unit),
  );
};
