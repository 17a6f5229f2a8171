// How a reply from `turn.run` gets out. The caller's own callback is authoritative unless it opts into the outbox.
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { type MessageDurabilityPolicy, outcomeOf, receiptOf } from "../../domain/intent/Intent.js";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import type { MessageReceipt } from "../../domain/message/Receipt.js";
import type { ReplyPlanFacts } from "../../domain/turn/TurnFacts.js";
import { Accounts } from "../account/Accounts.js";
import { Outbox } from "../outbound/Outbox.js";
import type { Turn } from "../ports/Agent.js";

export interface ChannelDeliveryInfo {
  readonly kind: "block" | "final";
  readonly index: number;
}

export interface ChannelDeliveryResult {
  readonly messageIds?: ReadonlyArray<string>;
  readonly receipt?: MessageReceipt;
  readonly visibleReplySent?: boolean;
  /** What became of durable delivery. After `unsupported` or `not_applicable`, the callback delivered. */
  readonly durable?: DurableDelivery["status"];
}

export interface ChannelTurnDeliveryAdapter<E = never, R = never> {
  readonly deliver: (
    payload: ReplyPayload,
    info: ChannelDeliveryInfo,
  ) => Effect.Effect<ChannelDeliveryResult | undefined, E, R>;
  readonly onError?: (error: E | DeliveryFailed, info: ChannelDeliveryInfo) => Effect.Effect<void, never, R>;
  /** Sends through the gateway's account of the same name instead, wherever that would look the same. */
  readonly durable?: false | { readonly durability?: MessageDurabilityPolicy };
}

export type DurableDelivery =
  | { readonly status: "handled_visible"; readonly receipt: MessageReceipt }
  | { readonly status: "handled_no_send" | "not_applicable" }
  | { readonly status: "unsupported" | "failed"; readonly reason: string };

/** Durable delivery failed. The callback is not tried, since the intent may yet be sent or retried. */
export class DeliveryFailed extends Data.TaggedError("DeliveryFailed")<{ readonly message: string }> {}

const deliverDurably = Effect.fnUntraced(function* (
  turn: Turn,
  reply: ReplyPlanFacts,
  durable: ChannelTurnDeliveryAdapter["durable"],
  payload: ReplyPayload,
  info: ChannelDeliveryInfo,
): Effect.fn.Return<DurableDelivery> {
  if (!durable) return { status: "not_applicable" };
  const outbox = Option.getOrUndefined(yield* Effect.serviceOption(Outbox));
  const actor = Option.getOrUndefined(yield* Effect.serviceOption(Accounts))?.find(turn.account);
  if (!outbox || !actor) return { status: "unsupported", reason: `no gateway runs the account ${turn.account}` };
  const { attachments, threads, delivery } = actor.account.connection.capabilities();
  const replyToId = payload.replyToId ?? reply.replyToId;
  const lacking = [
    payload.silent && !delivery?.silent && "silent sends",
    replyToId !== undefined && !threads?.reply && "replies",
    payload.attachments?.some((file) => file.content) && !attachments?.upload && "uploads",
  ].find(Boolean);
  if (lacking) return { status: "unsupported", reason: `the channel has no ${lacking}` };

  const { durability } = durable;
  const sent = outbox
    .accept(
      {
        ...payload,
        account: turn.account,
        to: reply.to,
        relation: { kind: "reply", inboundMessageId: turn.messageId, replyToId, context: reply.context },
        // A turn that is run again finds its first intent, so one reply never has two owners.
        idempotencyKey: durability === "disabled" ? undefined : `turn:${turn.id}:${info.index}`,
        durability,
      },
      { wait: true, internalKey: true },
    )
    .pipe(Effect.catchTag("Conflict", Effect.die));
  return yield* Effect.match(sent, {
    onFailure: (error): DurableDelivery =>
      error._tag === "KeyReused" ? { status: "handled_no_send" } : { status: "failed", reason: error.message },
    onSuccess: (intent): DurableDelivery => {
      const [outcome, receipt] = [outcomeOf(intent), receiptOf(intent)];
      if (outcome === "suppressed") return { status: "handled_no_send" };
      if (outcome === "sent" && receipt) return { status: "handled_visible", receipt };
      return { status: "failed", reason: `Intent ${intent.id}: ${intent.failure?.message}` };
    },
  });
});

export const deliverReply = <E, R>(
  turn: Turn,
  reply: ReplyPlanFacts,
  adapter: ChannelTurnDeliveryAdapter<E, R>,
  payload: ReplyPayload,
  info: ChannelDeliveryInfo,
): Effect.Effect<ChannelDeliveryResult, E | DeliveryFailed, R> =>
  Effect.gen(function* () {
    const result = yield* deliverDurably(turn, reply, adapter.durable, payload, info);
    const durable = result.status;
    if (result.status === "failed") return yield* new DeliveryFailed({ message: result.reason });
    if (result.status === "handled_no_send") return { durable, visibleReplySent: false };
    if (result.status === "handled_visible") {
      return {
        durable,
        visibleReplySent: true,
        receipt: result.receipt,
        messageIds: result.receipt.platformMessageIds,
      };
    }
    return { visibleReplySent: true, ...(yield* adapter.deliver(payload, info)), durable };
  }).pipe(Effect.tapError((error) => adapter.onError?.(error, info) ?? Effect.void));
