// What waits for a person: open questions, and conversations that were handed to staff.
import * as Effect from "effect/Effect";
import { ROOT } from "../../domain/access/Principal.js";
import type * as Conversations from "../../domain/admin/Conversations.js";
import { NotRunning } from "../../domain/admin/Errors.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { kindOf } from "../../domain/turn/Question.js";
import { Accounts } from "../account/Accounts.js";
import { Outbox } from "../outbound/Outbox.js";
import { Inbox } from "../ports/store/Inbox.js";
import { Values } from "../ports/store/Values.js";
import { asCaller, callerName } from "../runtime/Caller.js";
import { AccountDirectory, type OtherAccount, peopleServices } from "../turn/people/Directory.js";
import * as Handoffs from "../turn/people/Handoffs.js";
import { allOpenQuestions } from "../turn/people/OpenQuestions.js";
import { requireKnownAccount } from "./AccountLookup.js";
import { AdminHost, type AdminReturn, canSeeAccount } from "./AdminContext.js";

const MAX_QUESTIONS = 10_000;

export const listQuestions = Effect.fnUntraced(function* ({
  account,
  bodies,
}: typeof Conversations.ListQuestions.Type): AdminReturn<Conversations.QuestionList> {
  if (account !== undefined) yield* requireKnownAccount(account);
  const canSee = yield* canSeeAccount;
  const open = yield* allOpenQuestions({ inbox: yield* Inbox, values: yield* Values }, MAX_QUESTIONS);
  const items = open
    .filter(({ record }) => canSee(record.accountId) && record.accountId === (account ?? record.accountId))
    .map(
      ({ record: { id, accountId, message }, asked }): Conversations.OpenQuestion => ({
        code: asked.code,
        kind: kindOf(asked.question),
        eventId: id,
        account: accountId,
        to: message.target.id,
        sender: message.sender.id,
        senderName: message.sender.name,
        ofStaff: asked.ofStaff,
        askedIn: canSee(asked.account) ? { account: asked.account, to: asked.to } : undefined,
        askedAt: asked.askedAt,
        expiresAt: asked.expiresAt,
        text: bodies ? asked.question.text : undefined,
      }),
    );
  return { items };
});

export const listHandoffs = Effect.fnUntraced(function* ({
  account,
}: typeof Conversations.ListHandoffs.Type): AdminReturn<Conversations.HandoffList> {
  if (account !== undefined) yield* requireKnownAccount(account);
  const canSee = yield* canSeeAccount;
  const items = (yield* Handoffs.listHandoffs(yield* Values))
    .filter((one) => canSee(one.account) && one.account === (account ?? one.account))
    .map(
      (one): Conversations.OpenHandoff => ({
        code: one.code,
        eventId: one.turnId,
        account: one.account,
        to: one.target.id,
        sender: one.customer.id,
        senderName: one.customer.name,
        staff: canSee(one.staffAccount) ? { account: one.staffAccount, to: one.staffTarget.id } : undefined,
        openedAt: one.openedAt,
        lastActiveAt: one.lastActiveAt,
      }),
    );
  return { items: items.sort((a, b) => a.openedAt - b.openedAt) };
});

export const releaseHandoff = Effect.fnUntraced(function* ({
  code,
}: typeof Conversations.ReleaseHandoff.Type): AdminReturn<{ readonly id: string; readonly account: string }> {
  const handoff = yield* Handoffs.findHandoff(yield* Values, code.toLowerCase());
  if (handoff === undefined || !(yield* canSeeAccount)(handoff.account))
    return yield* new NotFound({ message: `No open hand-off has the code "${code.slice(0, 40)}"` });
  if (!(yield* AdminHost).running)
    return yield* new NotRunning({ message: "Both sides must be told, and that needs a running gateway" });
  const sides = new Map<string, OtherAccount>();
  for (const id of [handoff.account, handoff.staffAccount]) {
    const handle = (yield* Accounts).find(id);
    // Staff must be told even if their chat is on an account that the caller cannot see.
    if (handle) sides.set(id, { ...handle, sendQueue: yield* asCaller(ROOT, (yield* Outbox).queueOf(id)) });
  }
  const services = yield* Effect.provideService(peopleServices, AccountDirectory, (id) => sides.get(id));
  const name = yield* callerName;
  yield* Handoffs.closeHandoff(services, handoff, { id: name, name });
  return { id: handoff.code, account: handoff.account };
});
