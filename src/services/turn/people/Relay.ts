// Carries one message of a hand-off to the other side, with its files, and adds it to the customer's transcript.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { commandTextOf, forwardsOf, type InboundMessage, wordsOf } from "../../../domain/inbox/Inbound.js";
import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import { InvalidMessage } from "../../../domain/intent/SendRequest.js";
import type { AttachmentInput } from "../../../domain/message/Content.js";
import type { MessageActor } from "../../../domain/message/Message.js";
import { notice } from "../../../domain/settings/Notices.js";
import type { AccountSettings } from "../../../domain/settings/Settings.js";
import { parsePeopleCommand } from "../../../domain/turn/QuestionText.js";
import { staffEntry, userEntry } from "../../../domain/turn/Transcript.js";
import type { Account } from "../../account/Account.js";
import type { Change } from "../../ports/store/Change.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import { makeTurnFiles } from "../media/TurnFiles.js";
import type { ClaimedTurn } from "../TurnContext.js";
import type { Conclusion } from "../TurnWriter.js";
import { displayName, nameAndId, type PeopleServices, sendOnce } from "./Directory.js";
import {
  closeHandoff,
  findHandoff,
  Handoff,
  handoffKey,
  latestCodeOfSession,
  noteActivity,
  quoted,
  requireAccount,
  staffAddress,
} from "./Handoffs.js";
import { postponePrompt, resumePrompts, wasPostponed } from "./PostponedPrompts.js";

const CHANGEABLE_FOR_MS = 14 * 24 * 60 * 60_000;

/** `eventIds` are the message's and its edits'. Each has a send under the hand-off's idempotency key for that id. */
const RelayedMessage = Schema.Struct({ handoff: Handoff, eventIds: Schema.Array(Schema.String) });
type RelayedMessage = typeof RelayedMessage.Type;
/** By the id of the message's event. */
const RelayedMessages = valueTable("relayed message", RelayedMessage);

export const noteRelayed = ({ id }: InboxRecord, relayed: RelayedMessage, now: number): Change =>
  RelayedMessages.put(id, relayed, now + CHANGEABLE_FOR_MS);

export const findRelayed = (
  values: ValuesService,
  { id }: InboxRecord,
): Effect.Effect<RelayedMessage | undefined, StoreError> => RelayedMessages.get(values, id);

type Relayed = Effect.fn.Return<Conclusion, StoreError | InvalidMessage, Scope.Scope>;

/** The files that could be downloaded, and a line for each that could not. */
const filesOf = Effect.fnUntraced(function* (
  account: Account,
  settings: AccountSettings,
  message: InboundMessage,
): Effect.fn.Return<
  { readonly attachments: ReadonlyArray<AttachmentInput>; readonly missing: ReadonlyArray<string> },
  never,
  Scope.Scope
> {
  const attachments: Array<AttachmentInput> = [];
  const missing: Array<string> = [];
  const files = yield* Effect.acquireRelease(
    Effect.sync(() => makeTurnFiles(account)),
    ({ close }) => close,
  );
  const all = [message, ...forwardsOf(message)].flatMap((said) => said.attachments ?? []);
  for (const file of all.map((attachment) => files.mediaOf(attachment))) {
    const bytes = yield* Effect.either(file.content);
    const { kind, name, mimeType } = file;
    if (Either.isRight(bytes)) attachments.push({ kind, name, mimeType, content: bytes.right });
    else {
      yield* Effect.logWarning(`A file was not relayed: ${bytes.left.message}`);
      missing.push(notice(settings, "fileNotAttached", { name: name ?? notice(settings, "unnamedFile") }));
    }
  }
  return { attachments, missing };
});

/** The words of a version of this event's message, with its forwards, and without staff's `/reply <code>`. */
export const relayedWords = ({ command }: InboxRecord, message: InboundMessage): string => {
  const parsed = command === "handoff" ? parsePeopleCommand(commandTextOf(message)) : undefined;
  const text = parsed?.name === "reply" ? parsed.text : wordsOf(message);
  return [text, ...forwardsOf(message).map((forward) => quoted(forward.text))].filter(Boolean).join("\n");
};

export const textFromCustomer = (
  settings: AccountSettings,
  { code }: Handoff,
  sender: MessageActor,
  words: string,
): string =>
  [notice(settings, "fromCustomer", { customer: nameAndId(sender), code }), words && quoted(words)]
    .filter(Boolean)
    .join("\n");

export const textFromStaff = (settings: AccountSettings, sender: MessageActor, words: string): string =>
  words && notice(settings, "fromStaff", { name: displayName(sender), text: words });

const POSTPONED: Conclusion = { type: "dropped", reason: "postponed_for_handoff" };

/**
 * For a prompt whose session has no open hand-off. An earlier run may have postponed it and been cut short, and the
 * hand-off may have ended since. Its resumed copy then answers it, so this run must not.
 */
export const dropIfPostponed = Effect.fnUntraced(function* (
  services: PeopleServices,
  { record, sessionKey }: ClaimedTurn,
): Effect.fn.Return<Conclusion | undefined, StoreError> {
  const account = record.accountId;
  const code = yield* latestCodeOfSession(services.values, account, sessionKey);
  if (code === undefined || !(yield* wasPostponed(services, { account, code }, record))) return undefined;
  yield* resumePrompts(services, { account, code });
  return POSTPONED;
});

export const relayToStaff = Effect.fnUntraced(function* (
  services: PeopleServices,
  account: Account,
  { record, merged, sessionKey }: ClaimedTurn,
  handoff: Handoff,
): Relayed {
  if (record.trigger && record.trigger.reason !== "cron") {
    yield* postponePrompt(services.values, handoff, record);
    // Staff may have released it meanwhile.
    if ((yield* findHandoff(services.values, handoff.code)) === undefined) yield* resumePrompts(services, handoff);
    return POSTPONED;
  }
  // Staff have the conversation, so a schedule's run is skipped.
  if (record.trigger || record.observeOnly) return { type: "dropped", reason: "handed_off" };
  const desk = yield* requireAccount(services, handoff.staffAccount);
  const address = yield* staffAddress(services, desk, handoff);
  const entries = [];
  for (const event of [record, ...merged]) {
    const { id, message, receivedAt } = event;
    const { attachments, missing } = yield* filesOf(account, account.settings, message);
    const [words, { sender, target }] = [relayedWords(event, message), message];
    const text = [textFromCustomer(account.settings, handoff, sender, words), ...missing].join("\n");
    yield* sendOnce(
      services,
      desk.sendQueue,
      handoffKey(handoff, id),
      { ...address, text, attachments },
      { eventId: id, inSameCommit: [noteRelayed(event, { handoff, eventIds: [id] }, account.now())] },
    );
    entries.push(userEntry({ text: words, sender, conversation: target, media: message.attachments }, receivedAt));
  }
  const now = account.now();
  const appended = services.sessions.append(sessionKey, entries, account.settings.transcriptTurns, now);
  return { type: "done", reason: "relayed_to_staff", inSameCommit: [appended, noteActivity(handoff, now)] };
}, Effect.scoped);

const RELEASED: Conclusion = { type: "done", reason: "handoff_released" };

/** Runs in the staff chat's own queue, so what staff write arrives in order and before their release. */
export const relayFromStaff = Effect.fnUntraced(function* (
  services: PeopleServices,
  account: Account,
  { record }: ClaimedTurn,
): Relayed {
  const { message } = record;
  const handoff = yield* findHandoff(services.values, record.handoff);
  const isRelease = parsePeopleCommand(commandTextOf(message))?.name === "release";
  if (handoff === undefined) {
    // An earlier run ended it and told both sides, and was cut short before this event was marked as done.
    if (isRelease && record.attempts > 1) return RELEASED;
    const payload = { text: notice(account.settings, "handoffNotOpen"), format: "plain" } as const;
    return { type: "done", reason: "no_open_handoff", payload };
  }
  if (isRelease) {
    yield* closeHandoff(services, handoff, message.sender);
    return RELEASED;
  }
  const { account: customers, sendQueue } = yield* requireAccount(services, handoff.account);
  if (!customers.identity.owns(handoff.identity))
    return yield* new InvalidMessage({ message: `Account ${customers.id} was someone else when the hand-off began` });
  const { attachments, missing } = yield* filesOf(account, customers.settings, message);
  const words = relayedWords(record, message);
  const text = [textFromStaff(customers.settings, message.sender, words), ...missing].filter(Boolean).join("\n");
  const request = { to: handoff.target, text, attachments };
  const now = account.now();
  const inSameCommit = [noteRelayed(record, { handoff, eventIds: [record.id] }, now)];
  yield* sendOnce(services, sendQueue, handoffKey(handoff, record.id), request, { eventId: record.id, inSameCommit });
  const entry = staffEntry(displayName(message.sender), words, message.attachments ?? [], record.receivedAt);
  const appended = services.sessions.append(handoff.sessionKey, [entry], customers.settings.transcriptTurns, now);
  return { type: "done", reason: "relayed_to_customer", inSameCommit: [appended, noteActivity(handoff, now)] };
}, Effect.scoped);
