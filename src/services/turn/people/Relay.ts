// Carries one message of a hand-off to the other side, with its files, and adds it to the customer's transcript.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import { commandTextOf, forwardsOf, type InboundMessage, wordsOf } from "../../../domain/inbox/Inbound.js";
import { InvalidMessage } from "../../../domain/intent/SendRequest.js";
import type { AttachmentInput } from "../../../domain/message/Content.js";
import { notice } from "../../../domain/settings/Notices.js";
import type { AccountSettings } from "../../../domain/settings/Settings.js";
import { parsePeopleCommand } from "../../../domain/turn/QuestionText.js";
import { staffEntry, userEntry } from "../../../domain/turn/Transcript.js";
import type { Account } from "../../account/Account.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { makeTurnFiles } from "../media/TurnFiles.js";
import type { ClaimedTurn } from "../TurnContext.js";
import type { Conclusion } from "../TurnWriter.js";
import { displayName, nameAndId, type PeopleServices, sendOnce } from "./Directory.js";
import {
  closeHandoff,
  findHandoff,
  type Handoff,
  handoffKey,
  noteActivity,
  quoted,
  requireAccount,
  staffAddress,
} from "./Handoffs.js";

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

const textOf = (message: InboundMessage, text = wordsOf(message)): string =>
  [text, ...forwardsOf(message).map((forward) => quoted(forward.text))].filter(Boolean).join("\n");

export const relayToStaff = Effect.fnUntraced(function* (
  services: PeopleServices,
  account: Account,
  { record, merged, sessionKey }: ClaimedTurn,
  handoff: Handoff,
): Relayed {
  // Staff have the conversation, so a schedule's prompt has no agent to run.
  if (record.trigger || record.observeOnly) return { type: "dropped", reason: "handed_off" };
  const desk = yield* requireAccount(services, handoff.staffAccount);
  const address = yield* staffAddress(services, desk, handoff);
  const entries = [];
  for (const { id, message, receivedAt } of [record, ...merged]) {
    const { attachments, missing } = yield* filesOf(account, account.settings, message);
    const [words, { sender, target }] = [textOf(message), message];
    const from = notice(account.settings, "fromCustomer", { customer: nameAndId(sender), code: handoff.code });
    const text = [from, words && quoted(words), ...missing].filter(Boolean).join("\n");
    yield* sendOnce(
      services,
      desk.sendQueue,
      handoffKey(handoff, id),
      { ...address, text, attachments },
      { eventId: id },
    );
    entries.push(userEntry({ text: words, sender, conversation: target, media: message.attachments }, receivedAt));
  }
  const now = account.now();
  const appended = services.sessions.append(sessionKey, entries, account.settings.transcriptTurns, now);
  return { type: "done", reason: "relayed_to_staff", inSameCommit: [appended, noteActivity(handoff, now)] };
}, Effect.scoped);

/** Runs in the staff chat's own queue, so what staff write arrives in order and before their release. */
export const relayFromStaff = Effect.fnUntraced(function* (
  services: PeopleServices,
  account: Account,
  { record }: ClaimedTurn,
): Relayed {
  const { message } = record;
  const handoff = yield* findHandoff(services.values, record.handoff);
  if (handoff === undefined) {
    const payload = { text: notice(account.settings, "handoffNotOpen"), format: "plain" } as const;
    return { type: "done", reason: "no_open_handoff", payload };
  }
  const command = parsePeopleCommand(commandTextOf(message));
  if (command?.name === "release") {
    yield* closeHandoff(services, handoff, message.sender);
    return { type: "done", reason: "handoff_released" };
  }
  const { account: customers, sendQueue } = yield* requireAccount(services, handoff.account);
  if (!customers.identity.owns(handoff.identity))
    return yield* new InvalidMessage({ message: `Account ${customers.id} was someone else when the hand-off began` });
  const { attachments, missing } = yield* filesOf(account, customers.settings, message);
  const words = textOf(message, command?.name === "reply" ? command.text : undefined);
  const name = displayName(message.sender);
  const text = [words && notice(customers.settings, "fromStaff", { name, text: words }), ...missing]
    .filter(Boolean)
    .join("\n");
  const request = { to: handoff.target, text, attachments };
  yield* sendOnce(services, sendQueue, handoffKey(handoff, record.id), request, { eventId: record.id });
  const now = account.now();
  const entry = staffEntry(name, words, message.attachments ?? [], now);
  const appended = services.sessions.append(handoff.sessionKey, [entry], customers.settings.transcriptTurns, now);
  return { type: "done", reason: "relayed_to_customer", inSameCommit: [appended, noteActivity(handoff, now)] };
}, Effect.scoped);
