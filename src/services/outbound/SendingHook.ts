import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { InvalidMessage } from "../../domain/intent/SendRequest.js";
import { quickIs } from "../../domain/JsonGuard.js";
import { type ChannelMessage, MessageBody } from "../../domain/message/Message.js";
import { isolate } from "../runtime/Isolate.js";

export interface Sending {
  readonly message: ChannelMessage;
  /** It is a draft of an answer that is still being written. */
  readonly preview: boolean;
}

export type SendingHookFunction = (sending: Sending) => Effect.Effect<MessageBody | "suppress", unknown>;

/** Provide this to see, rewrite or suppress every outbound body before it is rendered, previews included. */
export class SendingHook extends Context.Tag("waybill/SendingHook")<SendingHook, SendingHookFunction>() {}

/** Gives the message as it may go out, or nothing if it may not. A hook that fails lets nothing through. */
export type ApplySendingHook = (sending: Sending) => Effect.Effect<ChannelMessage | undefined, InvalidMessage>;

const isBody = quickIs(MessageBody);

/** The final answer waits for a preview, so a hook that hangs must not hold one for long. */
const PREVIEW_TIMEOUT_MS = 5000;
const withinPreviewTime = <A, E>(call: Effect.Effect<A, E>): Effect.Effect<A, E | Cause.TimeoutException> =>
  Effect.timeout(Effect.disconnect(call), PREVIEW_TIMEOUT_MS);

export const makeApplySendingHook: Effect.Effect<ApplySendingHook> = Effect.map(
  Effect.serviceOption(SendingHook),
  Option.match({
    onNone: (): ApplySendingHook => (sending) => Effect.succeed(sending.message),
    onSome:
      (hook): ApplySendingHook =>
      (sending) =>
        isolate(() => hook(sending)).pipe(
          (call) => (sending.preview ? withinPreviewTime(call) : call),
          Effect.filterOrFail(
            (body) => body === "suppress" || isBody(body),
            () => 'it gave neither a body nor "suppress"',
          ),
          Effect.catchAllCause((cause) => Effect.fail(Cause.squash(cause))),
          Effect.mapBoth({
            onFailure: (problem) => new InvalidMessage({ message: `The sending hook failed: ${problem}` }),
            onSuccess: (body) => (body === "suppress" ? undefined : { ...sending.message, body }),
          }),
        ),
  }),
);
