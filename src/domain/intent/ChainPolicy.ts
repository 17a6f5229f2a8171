// What a fallback chain does next. It depends only on how the head and the steps stand, so it is safe to repeat.
import { type DurableSendIntent, hasExpired, isFinished, isSettled, isUnsent } from "./Intent.js";
import type { IntentEvent, IntentUpdate } from "./IntentEvent.js";
import type { Chain } from "./Links.js";

type Intent = DurableSendIntent;

/** In the chain's order. A step that retention or an operator has deleted is `undefined`. */
export type ChainSteps = ReadonlyArray<Intent | undefined>;

const update = (intent: Intent, event: IntentEvent): IntentUpdate => ({ intent, events: [event] });

/** A step that failed or expired is withdrawn too, so that only the head can ask for an operator's retry. */
const withdrawing = (steps: ChainSteps, reason: string): Array<IntentUpdate> =>
  steps.flatMap((step) =>
    step && (isUnsent(step) || step.status === "failed" || hasExpired(step))
      ? update(step, { type: "withdrawn", reason })
      : [],
  );

/** When the step at this index is due, if the one before it starts now. */
export const dueAtOf = ({ steps }: Pick<Chain, "steps">, index: number, now: number): number | undefined => {
  const afterMs = steps[index]?.afterMs;
  return afterMs === undefined ? undefined : now + afterMs;
};

const whyItMovesOn = (current: Intent | undefined): string => {
  if (current === undefined) return "starts";
  const cause = current.failure ? `: ${current.failure.message}` : "";
  if (current.held) return `starts, since ${current.id} is held${cause}`;
  return `starts, since ${current.id} ${isFinished(current) ? "was not delivered" : "is still unsent"}${cause}`;
};

const startNext = (head: Intent, chain: Chain, steps: ChainSteps, index: number, now: number): Array<IntentUpdate> => {
  const next = steps[index];
  // A scheduled chain that was cancelled and retried waits for its time again.
  const sendAt = index === 0 && (chain.sendAt ?? now) > now ? chain.sendAt : undefined;
  const dueAt = dueAtOf(chain, index + 1, sendAt ?? now);
  const reason = `step ${index + 1} (${next?.id}) ${whyItMovesOn(steps[chain.started - 1])}`;
  return [
    update(head, { type: "fell back", reason, started: index + 1, dueAt, sendAt }),
    ...withdrawing(steps.slice(0, index), `the chain moved on to ${next?.id}`),
    ...(next && (next.step?.standby || isFinished(next))
      ? [update(next, { type: "started", now, dueAt, sendAt })]
      : []),
  ];
};

const afterDelivery = (
  head: Intent,
  chain: Chain,
  steps: ChainSteps,
  sent: ReadonlyArray<Intent>,
): Array<IntentUpdate> => {
  const [first] = sent;
  const withdrawn = withdrawing(steps, `${first?.id} was sent`);
  if (first === undefined || sent.some(({ id }) => id === chain.deliveredBy)) return withdrawn;
  // If the platform reports a failure later, the chain goes on with the steps that are withdrawn here.
  const started = steps.slice(0, chain.started).findLastIndex((step) => step && !isUnsent(step)) + 1;
  const possibleDuplicate = steps.some((step) => step !== first && (step?.doubt || step?.status === "sending"));
  const ending = { ...first, possibleDuplicate: possibleDuplicate || first.possibleDuplicate };
  return [update(head, { type: "concluded", ending, started }), ...withdrawn];
};

/** No step is left to start, so the head ends when the last running step does. */
const whenExhausted = (head: Intent, chain: Chain, steps: ChainSteps): Array<IntentUpdate> => {
  const started = steps.slice(0, chain.started).filter((step) => step !== undefined);
  // An earlier step that has proved unsent is withdrawn, and a withdrawal calls for no further look at the chain.
  const passedOver = started.slice(0, -1).filter((step) => !isSettled(step) && isUnsent(step));
  const running = started.filter((step) => !isSettled(step) && !passedOver.includes(step));
  const held = started.find((step) => step.held);
  if (chain.closed !== undefined && running.every(isUnsent) && head.status === "pending") {
    return [update(head, { type: "cancelled", reason: chain.closed }), ...withdrawing(steps, chain.closed)];
  }
  if (running.length > 0) return head.held ? [update(head, { type: "resumed" })] : [];
  if (held && head.held) return [];
  if (held) {
    const concluded = update(head, { type: "concluded", ending: held, started: chain.started });
    return [concluded, ...withdrawing(passedOver, "the chain moved on")];
  }
  const ending = started.at(-1);
  if (ending === undefined) return [update(head, { type: "cancelled", reason: "its steps were deleted" })];
  return [
    update(head, { type: "concluded", ending, started: chain.started }),
    ...withdrawing(steps, "the chain ended"),
  ];
};

/** The changes to make, all in one commit. `hasWaited` says that `dueAt` has come, even if the clock is behind. */
export const advanceChain = (
  head: Intent,
  steps: ChainSteps,
  now: number,
  hasWaited = false,
): ReadonlyArray<IntentUpdate> => {
  const { chain } = head;
  if (chain === undefined) return [];
  const sent = steps.filter((step): step is Intent => step?.status === "sent");
  if (sent.length > 0) return afterDelivery(head, chain, steps, sent);
  const deliveryWasDeleted = head.status === "sent" && !steps.some((step) => step?.id === chain.deliveredBy);
  if (head.status === "failed" || head.status === "cancelled" || deliveryWasDeleted) {
    return withdrawing(steps, "the chain ended");
  }

  const current = steps[chain.started - 1];
  const next = chain.closed === undefined ? steps.findIndex((step, index) => step && index >= chain.started) : -1;
  const isDue =
    hasWaited || current === undefined || isSettled(current) || (chain.dueAt !== undefined && now >= chain.dueAt);
  if (next !== -1 && isDue && current?.status !== "committing") return startNext(head, chain, steps, next, now);
  const ending = next === -1 ? whenExhausted(head, chain, steps) : [];
  if (ending.length > 0) return ending;
  return [
    ...(chain.sendAt !== undefined && current?.sendAt === undefined ? [update(head, { type: "released" })] : []),
    ...withdrawing(steps.slice(0, Math.max(0, chain.started - 1)), `the chain moved on to ${current?.id}`),
  ];
};

/** The id of the head whose chain must be looked at after this change. */
export const chainToAdvance = (before: Intent, after: Intent): string | undefined => {
  if (after.chain) return after.chain.started === 0 && !isFinished(after) ? after.id : undefined;
  if (after.step === undefined || after.trail.at(-1)?.event === "withdrawn") return undefined;
  const provedUnsent = isUnsent(after) && before.status !== "pending" && !isFinished(before);
  const changed = after.held !== before.held || after.sendAt !== before.sendAt;
  return provedUnsent || changed || isFinished(after) ? after.step.of : undefined;
};

/**
 * Takes back a send, or a chain with all its steps, if none of it can have reached anyone. A chain with a step under
 * way is closed instead: it starts no other.
 */
export const takeBack = (
  intent: Intent,
  steps: ChainSteps,
  reason: string,
): { readonly updates: ReadonlyArray<IntentUpdate>; readonly taken: boolean } => {
  const cancelled = update(intent, { type: "cancelled", reason });
  if (intent.chain === undefined) return { updates: isUnsent(intent) ? [cancelled] : [], taken: isUnsent(intent) };
  if (intent.status !== "pending") return { updates: [], taken: false };
  const taken = steps.every((step) => !step || isUnsent(step) || (isFinished(step) && step.parts.length === 0));
  const head = taken ? cancelled : update(intent, { type: "closed", reason });
  return { updates: [head, ...withdrawing(steps, reason)], taken };
};
