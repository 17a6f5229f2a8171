// A turn that no person starts. It is an inbound event like any other, so it keeps its place and survives a crash.
import * as Effect from "effect/Effect";
import { received, transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { conversationKey } from "../../domain/message/Message.js";
import type { Trigger } from "../../domain/turn/Trigger.js";
import type { AccountHandle } from "../account/Accounts.js";
import type { Changes } from "../ports/store/Change.js";
import { Inbox } from "../ports/store/Inbox.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { Events } from "../runtime/Events.js";
import type { SessionRoute } from "../turn/SessionRoute.js";

interface Prompt extends SessionRoute {
  readonly text: string;
  readonly trigger: Trigger;
  /** Who the account must be for the turn to run. */
  readonly identity: string;
  /** The dedupe key: a prompt is stored once for each. Platforms' events use the same namespace. */
  readonly key?: string;
  /** Why it must wait for an operator, if it must. */
  readonly heldFor?: string;
}

/** Gives the event as stored: the earlier one, if the key was known. */
export const storePrompt = (
  { account, wake }: AccountHandle,
  { text, trigger, identity, key, target, agent, observeOnly, heldFor }: Prompt,
  inSameCommit: Changes,
): Effect.Effect<InboxRecord, StoreError | Conflict, Inbox | Events> =>
  Effect.gen(function* () {
    const inbox = yield* Inbox;
    const [id, at] = [account.nextId("in"), account.now()];
    // The sender is marked as a bot so that a failure sends no notice: nobody in the chat asked anything.
    const sender = { id: `waybill:${trigger.reason}`, name: trigger.schedule ?? trigger.reason, isBot: true };
    const fields = {
      id,
      accountId: account.id,
      identity,
      conversation: conversationKey(target),
      key: key ?? id,
      message: { id, target, sender, text },
      agent,
      observeOnly,
      trigger,
      trace: yield* account.tracing.current,
    };
    const admitted = received(fields, "admitted", at);
    const record = heldFor ? transitionOrThrow(admitted, { type: "held", reason: heldFor }, at) : admitted;
    const [stored] = yield* inbox.record([{ record }], inSameCommit);
    if (stored === undefined) return (yield* inbox.findByKey(account.id, identity, record.key)) ?? record;
    (yield* Events).publish({ type: "inbox", record });
    wake("turn", record.conversation);
    return record;
  }).pipe(Effect.uninterruptible);
