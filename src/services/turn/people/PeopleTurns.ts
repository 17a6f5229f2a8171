// The parts of a turn's life that concern people: hand-offs that take the agent's place, and what an ended turn leaves open.
import * as Effect from "effect/Effect";
import { isWork } from "../../../domain/inbox/InboxRecord.js";
import type { InvalidMessage } from "../../../domain/intent/SendRequest.js";
import { EMPTY_JOURNAL, openQuestion } from "../../../domain/turn/Journal.js";
import { untilStored } from "../../runtime/Retry.js";
import type { DialogueServices } from "../agent/Dialogue.js";
import { reportUnknownStep } from "../agent/Steps.js";
import type { ClaimedTurn } from "../TurnContext.js";
import type { Conclusion, TurnWriter } from "../TurnWriter.js";
import { closeHandoff, handoffOfSession } from "./Handoffs.js";
import { withdrawQuestion } from "./Questions.js";
import { dropIfPostponed, relayFromStaff, relayToStaff } from "./Relay.js";

/** Relays the message if it belongs to a hand-off, and gives the turn's end. /new ends the hand-off instead. */
export const relayIfHandedOff = Effect.fnUntraced(
  function* (
    services: DialogueServices,
    claimed: ClaimedTurn,
  ): Effect.fn.Return<Conclusion | undefined, InvalidMessage> {
    const { account, values } = services;
    const { record, sessionKey } = claimed;
    if (record.command === "handoff") return yield* untilStored(relayFromStaff(services, account, claimed));
    const handoff = yield* untilStored(handoffOfSession(values, account.id, sessionKey));
    if (handoff === undefined && record.trigger) return yield* untilStored(dropIfPostponed(services, claimed));
    // The turn that began the hand-off is run again if a crash came before its end.
    if (handoff === undefined || handoff.turnId === record.id) return undefined;
    if (record.command === "new") yield* untilStored(closeHandoff(services, handoff, "customer"));
    return record.command ? undefined : yield* untilStored(relayToStaff(services, account, claimed, handoff));
  },
  Effect.catchAll(({ message }) =>
    Effect.succeed<Conclusion>({ type: "failed", reason: `It cannot be relayed: ${message}` }),
  ),
);

/** If the turn has ended, withdraws its open question, and tells the operator of a step that was cut short. */
export const closeJournal = (
  services: DialogueServices,
  { record }: ClaimedTurn,
  writer: TurnWriter,
): Effect.Effect<void> =>
  Effect.suspend(() => {
    const journal = writer.journal();
    if (journal === EMPTY_JOURNAL) return Effect.void;
    const cutShort = journal.steps.filter(({ status, idempotent }) => status === "started" && !idempotent);
    if (cutShort.length === 0 && openQuestion(journal) === undefined) return Effect.void;
    const close = Effect.all([
      withdrawQuestion(services, services.account, { ...record, journal }),
      ...cutShort.map((step) => reportUnknownStep(services, record.id, step)),
    ]);
    // The store is asked, because an operator or another node may have been the one to end it.
    const hasEnded = Effect.map(untilStored(services.inbox.get(record.id)), (stored) => !stored || !isWork(stored));
    return Effect.asVoid(Effect.interruptible(Effect.whenEffect(close, hasEnded)));
  });
