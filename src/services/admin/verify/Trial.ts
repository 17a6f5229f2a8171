// What the steps of a verification share: the account, the chat, and a way to send that always ends.
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type { Check } from "../../../domain/admin/Results.js";
import type { VerifyAccount } from "../../../domain/admin/Verification.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { SendRequest } from "../../../domain/intent/SendRequest.js";
import type { DeliveryFailure, DeliveryFailureKind } from "../../../domain/message/Failure.js";
import type { Account } from "../../account/Account.js";
import { Outbox } from "../../outbound/Outbox.js";
import type { AdminError } from "../Admin.js";
import type { AdminServices } from "../AdminContext.js";
import { repairIntent } from "../Repair.js";

type Intent = DurableSendIntent;

export class StepFailed extends Data.TaggedError("StepFailed")<{
  readonly message: string;
  readonly remedy?: string;
}> {}

export type StepError = StepFailed | AdminError;
export type StepReturn<A> = Effect.fn.Return<A, StepError, AdminServices>;
/** A step that passes says what was seen. One that could prove nothing gives a warning. */
export type StepResult = Pick<Check, "message" | "remedy"> & { readonly result?: "warning" };

export interface VerifyStep {
  readonly name: string;
  readonly run: Effect.Effect<StepResult, StepError, AdminServices>;
}

export interface Trial {
  readonly account: Account;
  readonly request: VerifyAccount;
}

export const REPORT_IT = "Report this as a bug, with the report below";
const SENT_WITHIN_MS = 45_000;

const REMEDIES: Partial<Record<DeliveryFailureKind, string>> = {
  auth: "Check the account's credentials: waybill doctor",
  permission: "Add the bot to the chat, and give it the permission or scope that the platform names",
  not_found: "Check --to. On many platforms a person must write to the bot first",
  rate_limit: "Wait for the platform's limit to end, and run this again",
  transient: "Check the network, any proxy, and the platform's status page",
};

export const stepFailed = ({ kind, message }: DeliveryFailure): StepFailed =>
  new StepFailed({ message, remedy: REMEDIES[kind] });

/** Waits for a send, and fails unless it went out whole and as it was meant. What is still unsent is withdrawn. */
export const confirmed = Effect.fnUntraced(function* ({ id }: Pick<Intent, "id">): StepReturn<Intent> {
  const outbox = yield* Outbox;
  yield* Effect.timeoutOption(outbox.settled(id), SENT_WITHIN_MS);
  const intent = yield* outbox.get(id);
  if (intent.status !== "sent" || intent.incomplete) {
    yield* Effect.ignore(repairIntent(intent, { type: "cancel" }));
    const late = {
      kind: "transient",
      certainty: "maybe_sent",
      message: `It was not sent within ${SENT_WITHIN_MS / 1000} seconds`,
    } as const;
    return yield* stepFailed(intent.failure ?? late);
  }
  const replanned = intent.trail.find(
    ({ event, detail }) => event === "replanned" && !detail?.startsWith("the chat moved"),
  );
  return replanned ? yield* new StepFailed({ message: `It went out only ${replanned.detail}` }) : intent;
});

export const deliver = Effect.fnUntraced(function* (
  { request }: Trial,
  fields: Partial<SendRequest>,
): StepReturn<Intent> {
  const message = {
    account: request.id,
    to: request.to,
    priority: "high",
    metadata: { verify: true },
    ...fields,
  } as const;
  return yield* confirmed(yield* (yield* Outbox).submit(message));
});

export const firstId = ({ parts }: Intent): string | undefined =>
  parts.findLast(({ kind }) => kind !== "preview")?.platformMessageId;
