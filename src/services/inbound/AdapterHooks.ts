// Calls a receive adapter's optional `classify`, `ackPolicy` and `preflight`, and checks what they return.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type MessageEvent, PreflightResult, ReceiveAckPolicy } from "../../domain/inbox/Inbound.js";
import { quickIs } from "../../domain/JsonGuard.js";
import { ChannelEventClass } from "../../domain/turn/TurnFacts.js";
import type { Account } from "../account/Account.js";
import type { MessageReceiveAdapter } from "../ports/Receive.js";
import { sendBackoff } from "../runtime/Retry.js";

const PREFLIGHT_TIMEOUT_MS = 5000;
const PREFLIGHT_RETRIES = 2;

const validClass = Schema.validateSync(Schema.UndefinedOr(ChannelEventClass));
const validPolicy = Schema.validateSync(Schema.UndefinedOr(ReceiveAckPolicy));
const isPreflightResult = quickIs(PreflightResult);

/** This and `adapterAckPolicy` throw if the adapter does, or if its result is invalid. */
export const adapterEventClass = (receive: MessageReceiveAdapter, event: MessageEvent): ChannelEventClass | undefined =>
  validClass(receive.classify?.(event));

export const adapterAckPolicy = (
  { ackPolicy }: MessageReceiveAdapter,
  event: MessageEvent,
  eventClass: ChannelEventClass,
): ReceiveAckPolicy | undefined =>
  validPolicy(typeof ackPolicy === "function" ? ackPolicy(event, eventClass) : ackPolicy);

/** A preflight may be a security check, so an event whose preflight keeps failing is dropped, with the cause. */
export const runPreflight = (
  account: Account,
  event: MessageEvent,
  eventClass: ChannelEventClass,
): Effect.Effect<PreflightResult> =>
  account
    .callWithin(PREFLIGHT_TIMEOUT_MS, () =>
      Effect.map(
        account.adapter.receive?.preflight?.(event, eventClass) ?? Effect.succeed(undefined),
        (result = {}) => {
          if (!isPreflightResult(result)) throw new TypeError("preflight gave an invalid result");
          return result;
        },
      ),
    )
    .pipe(
      Effect.retry({ while: ({ kind }) => kind === "transient", times: PREFLIGHT_RETRIES, schedule: sendBackoff }),
      Effect.catchAll(({ message }) => {
        const reason = `preflight failed: ${message}`;
        return Effect.as(Effect.logWarning(`An event was skipped: ${reason}`), {
          admission: { kind: "drop" as const, reason },
        });
      }),
    );
