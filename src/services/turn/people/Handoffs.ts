// A hand-off: while it lasts, a conversation is relayed between its person and the staff chat, and no agent runs.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { type DurableSendIntent, isSettled, receiptOf } from "../../../domain/intent/Intent.js";
import { InvalidMessage, type SendRequest } from "../../../domain/intent/SendRequest.js";
import { MessageActor, MessageTarget } from "../../../domain/message/Message.js";
import { notice } from "../../../domain/settings/Notices.js";
import { clip } from "../../../domain/Text.js";
import { CODE_LENGTH } from "../../../domain/turn/QuestionText.js";
import { type TranscriptEntry, visibleTo } from "../../../domain/turn/Transcript.js";
import type { Account } from "../../account/Account.js";
import { targetOf } from "../../outbound/Validate.js";
import type { Change } from "../../ports/store/Change.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import type { ValuesService } from "../../ports/store/Values.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import { shortHash } from "../../runtime/ShortHash.js";
import { supervise } from "../../runtime/Supervisor.js";
import type { ClaimedTurn } from "../TurnContext.js";
import {
  displayName,
  nameAndId,
  type OtherAccount,
  type PeopleNeeds,
  type PeopleServices,
  peopleServices,
  sendOnce,
} from "./Directory.js";
import { resumePrompts } from "./PostponedPrompts.js";

const DAY = 24 * 60 * 60 * 1000;
/** The rows that only point to a hand-off are never removed, because a newer one may have taken their place. */
const POINTER_LIFE_MS = 90 * DAY;
const MAX_LISTED = 10_000;
const RECENT_ENTRIES = 6;
const IDLE_CHECK_EVERY = "30 seconds";
const MAX_QUOTED_LENGTH = 400;
const OPENING_MESSAGE_WAIT = "5 seconds";

export const Handoff = Schema.Struct({
  code: Schema.String,
  /** The turn that handed the conversation over. */
  turnId: Schema.String,
  account: Schema.String,
  identity: Schema.String,
  sessionKey: Schema.String,
  target: MessageTarget,
  customer: MessageActor,
  staffAccount: Schema.String,
  staffTarget: MessageTarget,
  openedAt: Schema.Number,
});
export type Handoff = typeof Handoff.Type;

/** By code. A row is written once and removed once, so a message that is relayed late cannot bring it back. */
const Handoffs = valueTable("handoff", Handoff);
const LastActivity = valueTable("handoff activity", Schema.Number);
/** By code, until its postponed prompts have been resumed, so that the timer can finish that after a crash. */
const JustEnded = valueTable("handoff ended", Handoff.pick("code", "account"));
/** Both hold a code: by the customer's session, and by the thread in the staff chat. */
const BySession = valueTable("handoff session", Schema.String);
const ByThread = valueTable("handoff thread", Schema.String);

type Found = Effect.Effect<Handoff | undefined, StoreError>;

/** Every message of a hand-off has its code in its idempotency key, which is how a reply to one finds it. */
export const handoffKey = ({ code, turnId }: Handoff, part: string): string =>
  `waybill:handoff:${code}:${turnId}:${part}`;

export const findHandoff = (values: ValuesService, code: string | undefined): Found =>
  code === undefined ? Effect.succeed(undefined) : Handoffs.get(values, code);

/** The code of the session's latest hand-off, which may have ended. */
export const latestCodeOfSession = (
  values: ValuesService,
  account: string,
  sessionKey: string,
): Effect.Effect<string | undefined, StoreError> => BySession.partition(account).get(values, sessionKey);

export const handoffOfSession = (values: ValuesService, account: string, sessionKey: string): Found =>
  Effect.flatMap(latestCodeOfSession(values, account, sessionKey), (code) =>
    Effect.map(findHandoff(values, code), (found) => (found?.sessionKey === sessionKey ? found : undefined)),
  );

export const codeOfThread = (
  values: ValuesService,
  account: string,
  { id, threadId = "" }: MessageTarget,
): Effect.Effect<string | undefined, StoreError> => ByThread.partition(account, id).get(values, threadId);

export const noteActivity = ({ code }: Handoff, now: number): Change =>
  LastActivity.put(code, now, now + POINTER_LIFE_MS);

export const listHandoffs = Effect.fnUntraced(function* (
  values: ValuesService,
): Effect.fn.Return<ReadonlyArray<Handoff & { readonly lastActiveAt: number }>, StoreError> {
  const open = yield* Handoffs.list(values, MAX_LISTED);
  return yield* Effect.forEach(open, ({ value }) =>
    Effect.map(LastActivity.get(values, value.code), (at) => ({ ...value, lastActiveAt: at ?? value.openedAt })),
  );
});

export const requireAccount = (services: PeopleServices, id: string): Effect.Effect<OtherAccount, InvalidMessage> =>
  Effect.mapError(
    Effect.fromNullable(services.findAccount(id)),
    () => new InvalidMessage({ message: `There is no account "${id}"` }),
  );

/** The hand-off's place in the staff chat: the thread under its opening message, or else a reply to that message. */
export const staffAddress = Effect.fnUntraced(function* (
  { intents, events, values }: PeopleServices,
  { account }: OtherAccount,
  handoff: Handoff,
): Effect.fn.Return<Pick<SendRequest, "to" | "replyToId">, StoreError> {
  const to = handoff.staffTarget;
  const read = intents.findByKey(handoffKey(handoff, "opened"));
  const ifSettled = (intent: DurableSendIntent | undefined): DurableSendIntent | undefined =>
    intent && isSettled(intent) ? intent : undefined;
  const stored = yield* read;
  if (stored === undefined) return { to };
  const opening =
    ifSettled(stored) ??
    (yield* events
      .waitFor(
        stored.id,
        (event) => ifSettled(event.type === "intent" ? event.intent : undefined),
        Effect.map(read, ifSettled),
      )
      .pipe(
        Effect.timeout(OPENING_MESSAGE_WAIT),
        Effect.catchTag("TimeoutException", () => read),
      ));
  const first = opening && receiptOf(opening)?.parts[0];
  const { threads } = account.connection.capabilities();
  if (threads?.reply) return { to, replyToId: first?.platformMessageId };
  const threadId = first?.threadId ?? first?.platformMessageId;
  if (!threads?.nativeThread || to.threadId !== undefined || threadId === undefined) return { to };
  const thread = { ...to, threadId };
  if ((yield* codeOfThread(values, account.id, thread)) === undefined)
    yield* ByThread.partition(account.id, to.id).set(values, threadId, handoff.code, account.now() + POINTER_LIFE_MS);
  return { to: thread };
});

/** Each line is marked, so that the customer's words cannot pass for Waybill's or for another customer's. */
export const quoted = (text: string): string => text.replace(/^/gm, "> ");

/** Tells staff, with the end of the conversation. The hand-off begins in the commit that stores that message. */
export const openHandoff = Effect.fnUntraced(function* (
  services: PeopleServices,
  account: Account,
  { record, last, sessionKey }: ClaimedTurn,
  { reason, text }: { readonly reason?: string; readonly text: string },
): Effect.fn.Return<void, StoreError | InvalidMessage> {
  const { settings } = account;
  if (!settings.staff) return yield* new InvalidMessage({ message: `account ${account.id} has no staff` });
  const desk = yield* requireAccount(services, settings.staff.account ?? account.id);
  const staffTarget = yield* targetOf(desk.account, desk.account.connection.capabilities(), settings.staff);
  const [code, now] = [shortHash(["handoff", record.id], CODE_LENGTH), account.now()];
  const handoff: Handoff = {
    code,
    turnId: record.id,
    account: account.id,
    identity: account.identity.binding(),
    sessionKey,
    target: last.target,
    customer: last.sender,
    staffAccount: desk.account.id,
    staffTarget,
    openedAt: now,
  };
  const speaker = ({ role, name }: Pick<TranscriptEntry, "role" | "name">): string =>
    name ?? (role === "user" ? displayName(last.sender) : notice(settings, "assistantName"));
  const earlier = visibleTo(last.sender.id, yield* services.sessions.transcript(sessionKey)).slice(-RECENT_ENTRIES);
  const lines = [...earlier, { role: "user" as const, text }].map(
    (entry) => `${speaker(entry)}: ${clip(entry.text, MAX_QUOTED_LENGTH)}`,
  );
  const paragraphs = [
    notice(settings, "handoffOpened", { customer: nameAndId(last.sender), account: account.id }),
    reason && notice(settings, "handoffReason", { reason: clip(reason, MAX_QUOTED_LENGTH).replace(/\s+/g, " ") }),
    quoted(lines.join("\n")),
    notice(settings, "howToReply", { code }),
  ];
  const request = {
    to: staffTarget,
    text: paragraphs.filter(Boolean).join("\n\n"),
    buttons: [{ label: notice(settings, "release"), value: `/release ${code}` }],
  };
  const inSameCommit = [
    Handoffs.put(code, handoff),
    BySession.partition(account.id).put(sessionKey, code, now + POINTER_LIFE_MS),
  ];
  yield* sendOnce(services, desk.sendQueue, handoffKey(handoff, "opened"), request, {
    eventId: record.id,
    inSameCommit,
  });
  yield* staffAddress(services, desk, handoff);
  const opening = yield* services.intents.findByKey(handoffKey(handoff, "opened"));
  if (opening?.status !== "failed") return;
  yield* Handoffs.delete(services.values, code);
  return yield* new InvalidMessage({
    message: `the staff chat refused it: ${opening.failure?.message} (${opening.id})`,
  });
});

/** Who ended it: a member of staff, the customer with /new, or nobody within the idle time. */
export type HandoffEnd = MessageActor | "customer" | "idle";

/** Both sides are told before the row goes, so a crash in between repeats the step and no message. */
export const closeHandoff = Effect.fnUntraced(function* (
  services: PeopleServices,
  handoff: Handoff,
  end: HandoffEnd,
): Effect.fn.Return<void, StoreError> {
  const [own, desk] = [services.findAccount(handoff.account), services.findAccount(handoff.staffAccount)];
  const settings = own?.account.settings;
  const tell = (
    to: OtherAccount,
    part: string,
    request: Omit<SendRequest, "account">,
  ): Effect.Effect<unknown, StoreError> =>
    Effect.catchTag(
      sendOnce(services, to.sendQueue, handoffKey(handoff, part), request, { eventId: handoff.turnId }),
      "InvalidMessage",
      ({ message }) => Effect.logWarning(`The end of hand-off ${handoff.code} could not be announced: ${message}`),
    );
  if (own?.account.identity.owns(handoff.identity) && end !== "customer")
    yield* tell(own, "ended", { to: handoff.target, text: notice(settings, "handoffEnded") });
  if (desk) {
    const customer = nameAndId(handoff.customer);
    const text =
      typeof end === "string"
        ? notice(settings, end === "idle" ? "handoffIdle" : "handoffLeft", { customer })
        : notice(settings, "handoffReleased", { customer, name: displayName(end) });
    yield* tell(desk, "closed", { ...(yield* staffAddress(services, desk, handoff)), text });
  }
  const { code, account } = handoff;
  const ended = [Handoffs.remove(code), LastActivity.remove(code), JustEnded.put(code, { code, account })];
  yield* Effect.catchTag(services.values.commit(ended), "Conflict", Effect.die);
  yield* afterEnd(services, handoff);
});

const afterEnd = (
  services: PeopleServices,
  ended: Pick<Handoff, "code" | "account">,
): Effect.Effect<void, StoreError> =>
  services.findAccount(ended.account)
    ? Effect.zipRight(resumePrompts(services, ended), JustEnded.delete(services.values, ended.code))
    : Effect.void;

/** Gives idle hand-offs back to their agents. One whose account has lost its `staff` ends too. */
export const closeIdleHandoffs = Effect.fnUntraced(function* (
  services: PeopleServices,
): Effect.fn.Return<void, StoreError> {
  for (const { value } of yield* JustEnded.list(services.values, MAX_LISTED)) yield* afterEnd(services, value);
  for (const handoff of yield* listHandoffs(services.values)) {
    const account = services.findAccount(handoff.account)?.account;
    if (account === undefined) continue;
    const limit = account.settings.staff?.idleTimeout ?? 0;
    if (account.clockWatch.elapsedSince(handoff.lastActiveAt) >= limit) yield* closeHandoff(services, handoff, "idle");
  }
});

/** Every node runs it, which is safe because closing a hand-off twice sends nothing twice. */
export const startHandoffTimer: Effect.Effect<void, never, PeopleNeeds | Scope.Scope> = Effect.flatMap(
  peopleServices,
  (services) =>
    supervise(
      "hand-off timer",
      Effect.forever(Effect.delay(Effect.ignore(closeIdleHandoffs(services)), IDLE_CHECK_EVERY)),
    ),
);
