// A follow-up's prompt that comes while staff have the conversation. Its turn runs when the hand-off ends.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { received } from "../../../domain/inbox/InboxMachine.js";
import { hasMessage, type InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import { type StoreError, skipUnreadable } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import type { PeopleServices } from "./Directory.js";

const PAGE = 256;

/** By account and hand-off code. The key is the prompt's event id, so they are listed in the order in which they came. */
const Postponed = valueTable("postponed prompt", Schema.Literal(true));

interface HandoffRef {
  readonly account: string;
  readonly code: string;
}

export const postponePrompt = (
  values: ValuesService,
  { account, code }: HandoffRef,
  { id }: InboxRecord,
): Effect.Effect<void, StoreError> => Postponed.partition(account, code).set(values, id, true);

const resumedKey = (eventId: string): string => `waybill:resumed:${eventId}`;

/** Whether it waits to be resumed, or has been. One commit turns the first into the second, so they are read in that order. */
export const wasPostponed = Effect.fnUntraced(function* (
  { values, inbox }: PeopleServices,
  { account, code }: HandoffRef,
  { id, identity }: InboxRecord,
): Effect.fn.Return<boolean, StoreError> {
  if (yield* Postponed.partition(account, code).get(values, id)) return true;
  return (yield* inbox.findByKey(account, identity, resumedKey(id))) !== undefined;
});

/** Stores each prompt again as a new event. Its dedupe key makes that safe to repeat. */
export const resumePrompts = Effect.fnUntraced(function* (
  { values, inbox, events, findAccount }: PeopleServices,
  handoff: HandoffRef,
): Effect.fn.Return<void, StoreError> {
  const table = Postponed.partition(handoff.account, handoff.code);
  const own = findAccount(handoff.account);
  if (own === undefined) return;
  for (let page = yield* table.list(values, PAGE); page.length > 0; page = yield* table.list(values, PAGE)) {
    for (const { key } of page) {
      const prompt = yield* skipUnreadable(inbox.get(key));
      if (prompt === undefined || !hasMessage(prompt)) {
        yield* table.delete(values, key);
        continue;
      }
      const { accountId, identity, conversation, message, agent, observeOnly, trigger, trace } = prompt;
      const fields = { accountId, identity, conversation, message, agent, observeOnly, trigger, trace };
      const id = own.account.nextId("in");
      const record = received({ id, key: resumedKey(key), ...fields }, "admitted", own.account.now());
      const [stored] = yield* Effect.catchTag(inbox.record([{ record }], [table.remove(key)]), "Conflict", Effect.die);
      if (stored) events.publish({ type: "inbox", record });
      own.wake("turn", conversation);
    }
  }
});
