// A turn is done once its answer is stored. This adds whether that answer has arrived.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import type { EventView, UnsentAnswer } from "../../domain/admin/Views.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { hasExpired, isNoLongerNeeded, outcomeOf } from "../../domain/intent/Intent.js";
import { Queries } from "../ports/store/Queries.js";
import { type AdminReturn, accountFilter } from "./AdminContext.js";
import { describeEvents } from "./WaitingFor.js";

const WORST_FIRST = ["failed", "held", "cancelled", "waiting"] as const;
const IDS_PER_QUERY = 500;

/** Asks by status, so that the answers which were sent, nearly all of them, are never read. */
const unsentAmong = Effect.fnUntraced(function* (all: ReadonlyArray<string>): AdminReturn<ReadonlyArray<UnsentAnswer>> {
  const queries = Option.getOrUndefined(yield* Effect.serviceOption(Queries));
  const accounts = yield* accountFilter();
  const found: Array<UnsentAnswer> = [];
  if (queries === undefined) return found;
  for (const status of WORST_FIRST) {
    for (const ids of Arr.chunksOf(all, IDS_PER_QUERY)) {
      const { items } = yield* queries.findIntents({ accounts, status, ids }, { order: "oldest", limit: ids.length });
      for (const intent of items) {
        if (isNoLongerNeeded(intent) || outcomeOf(intent) === "suppressed") continue;
        found.push({ id: intent.id, status: hasExpired(intent) ? "expired" : status, cause: intent.failure?.message });
      }
    }
  }
  return found;
});

/** Views of events for an operator, with their sender's name and with `unsentAnswer`. */
export const describeWithAnswers = Effect.fnUntraced(function* (
  records: ReadonlyArray<InboxRecord>,
  bodies?: boolean,
): AdminReturn<ReadonlyArray<EventView>> {
  const unsent = yield* unsentAmong(records.flatMap(({ intentIds = [] }) => intentIds));
  return (yield* describeEvents(records, bodies)).map((view, index) => ({
    ...view,
    senderName: records[index]?.message?.sender.name,
    unsentAnswer: unsent.find(({ id }) => view.intentIds.includes(id)),
  }));
});
