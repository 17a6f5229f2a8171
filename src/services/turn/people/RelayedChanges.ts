// Carries an edit or a deletion of a hand-off's message to the other side, even once the hand-off has ended.

import * as Effect from "effect/Effect";
import { type Amendment, DELETED_TEXT, withEdit } from "../../../domain/inbox/Amendment.js";
import type { InboundMessage } from "../../../domain/inbox/Inbound.js";
import type { InboxRecord, MessageRecord } from "../../../domain/inbox/InboxRecord.js";
import { deletion, type Unit } from "../../../domain/intent/Plan.js";
import type { InvalidMessage } from "../../../domain/intent/SendRequest.js";
import { notice } from "../../../domain/settings/Notices.js";
import { staffEntry, type TranscriptEntry } from "../../../domain/turn/Transcript.js";
import type { Changes } from "../../ports/store/Change.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { displayName, type PeopleServices, sendOnce } from "./Directory.js";
import { type Handoff, handoffKey, requireAccount } from "./Handoffs.js";
import { findRelayed, noteRelayed, relayedWords, textFromCustomer, textFromStaff } from "./Relay.js";

/** Staff's messages are in the customer's transcript, and not in their own chat's. */
const amendStaffEntry = Effect.fnUntraced(function* (
  { sessions }: PeopleServices,
  { sessionKey }: Handoff,
  target: MessageRecord,
  edited: InboundMessage | undefined,
): Effect.fn.Return<Changes, StoreError> {
  const entryOf = (message: InboundMessage): TranscriptEntry =>
    staffEntry(
      displayName(message.sender),
      relayedWords(target, message),
      message.attachments ?? [],
      target.receivedAt,
    );
  const before = entryOf(target.message);
  const after = edited ? entryOf(edited) : { ...before, text: DELETED_TEXT };
  const isIt = ({ staff, at, text }: TranscriptEntry): boolean =>
    staff === true && at === before.at && text === before.text;
  return (sessions.turns ? yield* sessions.turns(sessionKey) : [])
    .filter(({ entries }) => entries.some(isIt))
    .map(({ turn, entries }) => ({
      _tag: "AmendTranscript",
      sessionKey,
      turn,
      entries: entries.map((entry) => (isIt(entry) ? after : entry)),
    }));
});

/** It does nothing for a message that was not relayed, and is safe to repeat. Returns what to commit with the amendment. */
export const relayChange = Effect.fnUntraced(
  function* (
    services: PeopleServices,
    record: InboxRecord,
    amendment: Amendment,
    target: MessageRecord,
  ): Effect.fn.Return<Changes, StoreError | InvalidMessage> {
    const relayed = yield* findRelayed(services.values, target);
    if (relayed === undefined) return [];
    const { handoff, eventIds } = relayed;
    const edited = amendment.type === "edit" ? withEdit(target.message, amendment.message) : undefined;
    // Platforms also report a link's preview as an edit.
    if (edited && relayedWords(target, edited) === relayedWords(target, target.message)) return [];
    const isFromStaff = target.command === "handoff";
    const { settings } = (yield* requireAccount(services, handoff.account)).account;
    const { account, sendQueue } = yield* requireAccount(
      services,
      isFromStaff ? handoff.account : handoff.staffAccount,
    );
    const earlier = eventIds.filter((id) => id !== record.id);
    const found = yield* Effect.forEach(earlier, (id) => services.intents.findByKey(handoffKey(handoff, id)));
    const copies = found.filter((intent) => intent !== undefined).filter((it) => account.identity.owns(it.identity));
    const latest = copies.at(-1);

    if (edited === undefined && account.connection.capabilities().live?.delete) {
      // An edit that the platform refused was posted as a new message, so each version is deleted.
      for (const { id, message } of copies) {
        const plan = (): ReadonlyArray<Unit> => [deletion({}, true)];
        const options = { eventId: target.id, plan, follows: { revises: id, only: "delete" } } as const;
        yield* sendOnce(
          services,
          sendQueue,
          handoffKey(handoff, `${record.id}:${id}`),
          { to: message.target },
          options,
        );
      }
    } else if (latest) {
      const words = edited
        ? notice(settings, "relayedEdit", { text: relayedWords(target, edited) })
        : notice(settings, "relayedDeletion");
      const { sender } = target.message;
      const text = isFromStaff
        ? textFromStaff(settings, sender, words)
        : textFromCustomer(settings, handoff, sender, words);
      yield* sendOnce(
        services,
        sendQueue,
        handoffKey(handoff, record.id),
        { to: latest.message.target, text },
        {
          eventId: target.id,
          follows: { revises: latest.id },
          inSameCommit: [noteRelayed(target, { handoff, eventIds: [...earlier, record.id] }, account.now())],
        },
      );
    }
    return isFromStaff ? yield* amendStaffEntry(services, handoff, target, edited) : [];
  },
  Effect.catchTag("InvalidMessage", ({ message }) =>
    Effect.as(Effect.logWarning(`An edit or a deletion could not be relayed: ${message}`), []),
  ),
);
