// What can happen to an intent.
import type { RenderedMessageUnit } from "../message/Batch.js";
import type { DeliveryFailure } from "../message/Failure.js";
import type { MessageTarget } from "../message/Message.js";
import type { PartReceipt } from "../message/Receipt.js";
import type { DurableSendIntent } from "./Intent.js";
import type { LinkEvent } from "./LinkEvents.js";

export type IntentEvent =
  | LinkEvent
  /** A request is about to leave. `blind` says that it repeats one which may have arrived. */
  | { readonly type: "claimed"; readonly deadline: number; readonly blind?: boolean }
  /** `hooks` says that the adapter has hooks to run once the last part is done. */
  | { readonly type: "delivered"; readonly receipt: PartReceipt; readonly hooks: boolean; readonly by?: string }
  | { readonly type: "skipped"; readonly failure: DeliveryFailure; readonly hooks: boolean }
  /** A file was refused for good. The other parts go on, and `units` ends with a notice about it. */
  | {
      readonly type: "file refused";
      readonly failure: DeliveryFailure;
      readonly units: ReadonlyArray<RenderedMessageUnit>;
      readonly required: boolean;
      readonly hooks: boolean;
    }
  /** Certainly not sent this time, and to be tried again. `spent` says that the attempt counts towards the limit. */
  | { readonly type: "deferred"; readonly failure: DeliveryFailure; readonly until: number; readonly spent: boolean }
  /** The attempt had no clear answer. */
  | { readonly type: "doubted"; readonly failure: DeliveryFailure; readonly until: number; readonly spent: boolean }
  /** Refused for good while an earlier attempt is still in doubt. */
  | { readonly type: "refused"; readonly failure: DeliveryFailure }
  /** Still in doubt. `asked` says that a lookup counts towards the limit. */
  | { readonly type: "postponed"; readonly reason: string; readonly until: number; readonly asked: boolean }
  /** A lookup proved that the part is not on the platform. */
  | { readonly type: "absent" }
  | {
      readonly type: "replanned";
      readonly reason: string;
      readonly units: ReadonlyArray<RenderedMessageUnit>;
      readonly target?: MessageTarget;
      readonly plain?: boolean;
    }
  | { readonly type: "held"; readonly failure: DeliveryFailure }
  | { readonly type: "failed"; readonly failure: DeliveryFailure }
  | { readonly type: "cancelled"; readonly reason: string }
  /** The adapter's hooks have run, or have failed too often. */
  | { readonly type: "committed"; readonly problem?: string }
  /** The platform took a part, and later reported that it was not delivered. */
  | {
      readonly type: "refuted";
      readonly index: number;
      readonly failure: DeliveryFailure;
      /** With a notice for the recipient added, if the part was a file. */
      readonly units?: ReadonlyArray<RenderedMessageUnit>;
    }
  /** The caller delivered it, or failed to, by its own means. */
  | { readonly type: "delivered by its caller"; readonly parts: DurableSendIntent["parts"] }
  | { readonly type: "failed by its caller"; readonly failure: DeliveryFailure }
  /** It waited in a backup that has been restored, so any of it may have been sent since. */
  | { readonly type: "restored"; readonly now: number }
  /** Its `sendAt` has come. */
  | { readonly type: "released" }
  /** An operator wants it sent after all, under the account's present identity. */
  | { readonly type: "retried"; readonly expiresAt: number; readonly identity: string; readonly by?: string };

export interface IntentUpdate {
  readonly intent: DurableSendIntent;
  readonly events: ReadonlyArray<IntentEvent>;
}
