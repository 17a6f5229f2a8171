// Applies an edit, a deletion or a cancellation. It runs in the conversation's lane, so it never races with a turn.
import * as Effect from "effect/Effect";
import {
  type Amendment,
  CANCELLED,
  DELETED,
  entryAfterDeletion,
  entryAfterEdit,
  withEdit,
} from "../../domain/inbox/Amendment.js";
import { commandTextOf, type InboundMessage, wordsOf } from "../../domain/inbox/Inbound.js";
import { type InboxEvent, mergedInto, transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import { hasMessage, type InboxRecord, isWork, type MessageRecord } from "../../domain/inbox/InboxRecord.js";
import { parsePeopleCommand } from "../../domain/turn/QuestionText.js";
import type { TranscriptEntry } from "../../domain/turn/Transcript.js";
import type { Account } from "../account/Account.js";
import type { Change, Changes } from "../ports/store/Change.js";
import type { Conflict, StoreError } from "../ports/store/StoreError.js";
import { type PeopleNeeds, peopleServices } from "./people/Directory.js";
import { relayChange } from "./people/RelayedChanges.js";
import { claimedTurn } from "./TurnContext.js";
import type { TurnRunner } from "./TurnRunner.js";

export type ApplyAmendment = (record: InboxRecord, amendment: Amendment) => Effect.Effect<void, StoreError | Conflict>;

/** In a hand-off, only the command's name and code count: the words that staff write may change. */
const commandIn = ({ command }: MessageRecord, message: InboundMessage): string => {
  if (command !== "handoff") return commandTextOf(message);
  const parsed = parsePeopleCommand(commandTextOf(message));
  return `${parsed?.name} ${parsed?.code}`;
};

/** Why this amendment ends the record's turn, if it does. An edit cannot change a command, so it withdraws one. */
export const withdrawalBy = ({ amendment, messageId }: InboxRecord, target: MessageRecord): string | undefined => {
  if (amendment?.type === "cancellation") return amendment.eventId === target.id ? CANCELLED : undefined;
  if (amendment === undefined || messageId !== target.messageId) return undefined;
  if (amendment.type === "deletion") return DELETED;
  const changesCommand = target.command && commandIn(target, amendment.message) !== commandIn(target, target.message);
  return changesCommand && target.status === "pending" ? "its sender edited the command" : undefined;
};

export const makeApplyAmendment = Effect.fnUntraced(function* (
  account: Account,
  runner: TurnRunner,
): Effect.fn.Return<ApplyAmendment, never, PeopleNeeds> {
  const people = yield* peopleServices;
  const { inbox, sessions, events } = people;

  const targetsOf = (record: InboxRecord, amendment: Amendment): Effect.Effect<Array<MessageRecord>, StoreError> =>
    Effect.map(
      amendment.type === "cancellation"
        ? Effect.map(inbox.get(amendment.eventId), (found): ReadonlyArray<InboxRecord> => (found ? [found] : []))
        : (inbox.findByMessageId?.(account.id, record.messageId ?? "") ?? Effect.succeed([])),
      (found) =>
        found
          .filter(hasMessage)
          .filter(
            ({ conversation, identity }) => conversation === record.conversation && account.identity.owns(identity),
          ),
    );

  const amendTranscript = Effect.fnUntraced(function* (
    target: MessageRecord,
    amendment: Amendment,
  ): Effect.fn.Return<Changes, StoreError> {
    if (sessions.turns === undefined) return [];
    const headId = mergedInto(target);
    const { sessionKey } = claimedTurn(account, target, []);
    const isShared = headId !== undefined || target.merged !== undefined;
    const start = wordsOf(target.message).slice(0, 100);
    const holdsIt = ({ turnId, role, at, text }: TranscriptEntry): boolean =>
      // Entries of store format 1 have no turn id.
      turnId === undefined
        ? role === "user" && at === target.receivedAt && text.startsWith(start)
        : turnId === (headId ?? target.id);
    const amend = (entry: TranscriptEntry): TranscriptEntry =>
      amendment.type === "edit"
        ? entryAfterEdit(entry, target.message, amendment.message)
        : entryAfterDeletion(entry, target.message, isShared);
    return (yield* sessions.turns(sessionKey))
      .filter(({ entries }) => entries.some(holdsIt))
      .map(({ turn, entries }) => ({
        _tag: "AmendTranscript",
        sessionKey,
        turn,
        entries: entries.map((entry) => (holdsIt(entry) ? amend(entry) : entry)),
      }));
  });

  return Effect.fnUntraced(function* (record, amendment): Effect.fn.Return<void, StoreError | Conflict> {
    const targets = yield* targetsOf(record, amendment);
    // A turn is ended first, which removes any draft of it. The lane then comes back to this amendment.
    for (const target of targets.filter(isWork)) {
      const reason = withdrawalBy(record, target);
      if (reason !== undefined) return yield* Effect.asVoid(runner.abandon(target, "dropped", reason));
    }
    const amended = amendment.type === "cancellation" ? [] : targets;
    const eventFor = ({ message }: MessageRecord): InboxEvent =>
      amendment.type === "edit"
        ? { type: "edited", message: withEdit(message, amendment.message) }
        : { type: "deleted" };
    const updates = amended.map((before) => ({
      before,
      after: transitionOrThrow(before, eventFor(before), account.now()),
    }));
    const transcripts = yield* Effect.forEach(amended, (target) => amendTranscript(target, amendment));
    const mayBeRelayed = amended.filter(({ command }) => account.settings.staff || command === "handoff");
    const relayed = yield* Effect.forEach(mayBeRelayed, (target) => relayChange(people, record, amendment, target));
    const applied = transitionOrThrow(record, { type: "applied" }, account.now());
    yield* inbox.update(record, applied, [
      ...updates.map((pair): Change => ({ _tag: "UpdateEvent", ...pair })),
      ...transcripts.flat(),
      ...relayed.flat(),
      ...account.connection.fence(),
    ]);
    for (const { after } of [...updates, { after: applied }]) events.publish({ type: "inbox", record: after });
  });
});
