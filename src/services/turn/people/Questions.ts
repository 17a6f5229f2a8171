// `turn.ask`: stores a question, posts it, and waits without a turn slot until it is answered or times out.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { authorize } from "../../../domain/access/Access.js";
import { agentTextOf } from "../../../domain/inbox/Inbound.js";
import { transitionOrThrow } from "../../../domain/inbox/InboxMachine.js";
import { hasMessage, type MessageRecord } from "../../../domain/inbox/InboxRecord.js";
import { MAX_MERGED } from "../../../domain/inbox/Merging.js";
import { privateAudienceOf } from "../../../domain/inbox/Reply.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import { AgentError } from "../../../domain/turn/AgentEvent.js";
import {
  type AskedQuestion,
  type JournalRecord,
  MAX_QUESTIONS,
  openQuestion,
  withQuestion,
} from "../../../domain/turn/Journal.js";
import { type Answer, isComplete, kindOf, Question } from "../../../domain/turn/Question.js";
import { answerFromText, CODE_LENGTH } from "../../../domain/turn/QuestionText.js";
import type { Account } from "../../account/Account.js";
import { targetOf } from "../../outbound/Validate.js";
import type { Turn } from "../../ports/Agent.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { makeMutex } from "../../runtime/Mutex.js";
import { untilStored } from "../../runtime/Retry.js";
import { shortHash } from "../../runtime/ShortHash.js";
import type { TurnJournal } from "../agent/TurnJournal.js";
import { readAccessFacts } from "../SenderAccess.js";
import type { ClaimedTurn } from "../TurnContext.js";
import type { TurnWaits } from "../Waiting.js";
import type { PeopleServices } from "./Directory.js";
import { claimOutcome, closeQuestion, indexQuestion, readOutcome } from "./OpenQuestions.js";
import { postQuestion, showOutcome } from "./QuestionMessages.js";

/** The wait is woken when a message arrives. It looks again after this long in case that wake-up was lost. */
const RECHECK_MS = 30_000;
const TIMED_OUT: Answer = { status: "timed_out", approved: false };
const WAIT = { reason: "an answer to its question", pausesTimeout: true };

export interface AskingTurn {
  readonly account: Account;
  readonly claimed: ClaimedTurn;
  readonly journal: TurnJournal;
  readonly waits: TurnWaits;
  /** Sends what the agent has written so far, so that it arrives before the question. */
  readonly sendLeadIn: Effect.Effect<void, AgentError>;
  /** Tells the turn's conversation something, once for each question. */
  readonly tell: (name: "waitingForStaff" | "answerFirst", code: string) => Effect.Effect<void, AgentError>;
}

interface Outcome {
  readonly answer: Answer;
  readonly eventKey?: string;
  /** The queued message that gave the answer, and so starts no turn. */
  readonly typed?: MessageRecord;
}

const decodeQuestion = Schema.decodeUnknownEither(Question);

export const mayDecide = (
  account: Account,
  { values }: PeopleServices,
  { message }: Pick<MessageRecord, "message">,
): Effect.Effect<boolean, StoreError> =>
  Effect.map(
    readAccessFacts(account, values, message, { command: "approve", addressed: true }),
    (facts) => authorize(message.sender, facts) === undefined,
  );

export const makeAsk = (services: PeopleServices, turn: AskingTurn): Turn["ask"] => {
  const { account, claimed, journal, waits } = turn;
  const { record } = claimed;
  const { settings, now, clockWatch } = account;
  const { inbox, intents, values } = services;
  // One question is open at a time, so that a typed answer can mean only one.
  const oneAtATime = makeMutex();

  const placeOf = (
    question: Question,
  ): Either.Either<Pick<AskedQuestion, "account" | "to" | "threadId" | "ofStaff" | "privateTo">, AgentError> => {
    const { staff } = settings;
    const ofStaff = question.to === "staff" || (!question.to && staff !== undefined && kindOf(question) === "approval");
    const { id, threadId } = record.message.target;
    const privateTo = privateAudienceOf(settings, record.message);
    if (!ofStaff) return Either.right({ account: account.id, to: id, threadId, ofStaff, privateTo });
    const desk = staff && services.findAccount(staff.account ?? account.id)?.account;
    if (!desk)
      return Either.left(new AgentError({ message: `The question is for staff, and account ${account.id} has none` }));
    return Either.mapBoth(targetOf(desk, desk.connection.capabilities(), staff), {
      onLeft: ({ message }) => new AgentError({ message: `The staff chat cannot be reached: ${message}` }),
      onRight: (target) => ({ account: desk.id, to: target.id, threadId: target.threadId, ofStaff }),
    });
  };

  const store = Effect.fnUntraced(function* (
    key: string,
    question: Question,
  ): Effect.fn.Return<AskedQuestion, AgentError> {
    if (journal.read().questions.length >= MAX_QUESTIONS)
      return yield* new AgentError({ message: `The agent asked more than ${MAX_QUESTIONS} questions in one turn` });
    yield* journal.requireRoom(JSON.stringify(question).length);
    // A rerun may ask something other than the question that it left open.
    yield* withdrawQuestion(services, account, { ...record, journal: journal.read() });
    const askedAt = now();
    const expiresAt = Math.ceil(askedAt + (question.timeoutMs ?? settings.questionTimeout));
    const code = shortHash([record.id, key, askedAt], CODE_LENGTH);
    const asked = { key, code, question, askedAt, expiresAt, ...(yield* placeOf(question)) };
    const answered = (all: JournalRecord): JournalRecord => ({
      ...all,
      questions: all.questions.filter(({ answer }) => answer),
    });
    yield* journal.write((before) => withQuestion(answered(before), asked), indexQuestion(record.id, asked));
    return asked;
  });

  const timeLeft = ({ askedAt, expiresAt }: AskedQuestion): number =>
    expiresAt - askedAt - clockWatch.elapsedSince(askedAt);

  /** The clock may have stepped between the two. */
  const cameAfter = ({ askedAt }: AskedQuestion, receivedAt: number): boolean =>
    clockWatch.isFromFuture(receivedAt)
      ? receivedAt >= askedAt
      : receivedAt + clockWatch.stepSince(receivedAt) >= askedAt + clockWatch.stepSince(askedAt);

  /** Looks in the conversation's queue, which is how a typed answer passes the messages that wait there. */
  const findTyped = Effect.fnUntraced(function* (
    asked: AskedQuestion,
  ): Effect.fn.Return<Outcome | undefined, StoreError | AgentError> {
    const waiting = yield* inbox.waiting(account.id, record.conversation, claimed.merged.length + MAX_MERGED);
    const later = waiting.filter(hasMessage).filter(({ id, receivedAt, command, trigger }) => {
      const isOwn = id === record.id || claimed.merged.some((merged) => merged.id === id);
      return !isOwn && !command && !trigger && cameAfter(asked, receivedAt);
    });
    const isAsker = ({ message }: MessageRecord): boolean =>
      record.trigger !== undefined || message.sender.id === record.message.sender.id;
    for (const typed of later) {
      // This question's own buttons never reach the queue, so this "Yes" was for another message.
      if (typed.message.choice || typed.message.submission) continue;
      const answer = answerFromText(settings, asked.question, agentTextOf(typed.message), typed.message.sender);
      if (answer === undefined) continue;
      if (kindOf(asked.question) === "approval" ? yield* mayDecide(account, services, typed) : isAsker(typed))
        return { answer, typed };
    }
    if (later.some(isAsker)) yield* turn.tell("answerFirst", asked.code);
    return undefined;
  });

  const awaitOutcome = Effect.fnUntraced(function* (
    asked: AskedQuestion,
    promptId: string,
  ): Effect.fn.Return<Outcome, StoreError | AgentError> {
    const news = waits.news();
    let isPosted = false;
    while (true) {
      news.unsafeClose();
      const stored = yield* readOutcome(values, asked);
      if (stored?.answer) {
        // A crash can fall between claiming a typed answer and taking its message from the queue.
        const waiting = stored.eventKey
          ? yield* inbox.findByKey(account.id, record.identity, stored.eventKey)
          : undefined;
        const typed =
          waiting && hasMessage(waiting) && waiting.status === "pending" && !asked.ofStaff ? waiting : undefined;
        return { ...stored, answer: stored.answer, typed };
      }
      const typed = asked.ofStaff ? undefined : yield* findTyped(asked);
      const own = typed ?? (timeLeft(asked) <= 0 || stored ? { answer: TIMED_OUT } : undefined);
      if (own) {
        const outcome = { answer: own.answer, eventKey: typed?.typed?.key };
        if (stored || (yield* claimOutcome(values, asked, outcome, now()))) return { ...own, ...outcome };
        continue;
      }
      const prompt: DurableSendIntent | undefined = isPosted ? undefined : yield* intents.get(promptId);
      if (prompt?.status === "failed" || prompt?.status === "cancelled") {
        const message = `The question could not be posted: ${prompt.failure?.message ?? prompt.status} (${promptId})`;
        return yield* new AgentError({ message });
      }
      isPosted ||= prompt?.status === "sent";
      yield* Effect.ignore(Effect.timeout(news.await, Math.min(timeLeft(asked), RECHECK_MS)));
    }
  });

  const resolve = Effect.fnUntraced(function* (open: AskedQuestion): Effect.fn.Return<AskedQuestion, AgentError> {
    const prompt = yield* Effect.mapError(
      untilStored(Effect.suspend(() => postQuestion(services, account, { record, asked: open }))),
      ({ message }) => new AgentError({ message: `The question cannot be sent: ${message}` }),
    );
    if (open.ofStaff && !record.trigger) yield* turn.tell("waitingForStaff", open.code);
    const { answer, eventKey, typed } = yield* waits.during(
      WAIT,
      untilStored(Effect.suspend(() => awaitOutcome(open, prompt.id))),
    );
    const asked = { ...open, answer, answeredAt: now() };
    const after = typed && transitionOrThrow(typed, { type: "merged", into: record.id }, now());
    yield* journal.write(
      (before) => withQuestion(before, asked),
      [
        ...closeQuestion(record.id, asked, now(), eventKey),
        ...(typed && after ? [{ _tag: "UpdateEvent" as const, before: typed, after }] : []),
      ],
    );
    if (after) services.events.publish({ type: "inbox", record: after });
    return asked;
  });

  const ask = Effect.fnUntraced(function* (key: string, question: Question): Effect.fn.Return<Answer, AgentError> {
    yield* turn.sendLeadIn;
    const stored = journal.read().questions.find((asked) => asked.key === key) ?? (yield* store(key, question));
    const asked = stored.answer ? stored : yield* resolve(stored);
    yield* showOutcome(services, account, { record, asked });
    return asked.answer ?? TIMED_OUT;
  });

  return (given) =>
    Effect.suspend(() => {
      const question = Either.getOrUndefined(decodeQuestion(typeof given === "string" ? { text: given } : given));
      if (question === undefined || !isComplete(question))
        return new AgentError({
          message: "A question needs a text, and for its kind either 1 to 25 choices or a valid form",
        });
      // Nothing that such a turn says is sent, so nobody could answer.
      if (record.observeOnly) return Effect.succeed(TIMED_OUT);
      // The content is part of the key, so an approval is never replayed for a question that reads differently.
      return oneAtATime(ask(journal.nextKey(["question", { ...question, timeoutMs: undefined }]), question));
    });
};

/** Closes the question that a turn leaves open, so that nobody answers it in vain. */
export const withdrawQuestion = (
  services: PeopleServices,
  account: Account,
  record: MessageRecord,
): Effect.Effect<void> => {
  const asked = openQuestion(record.journal);
  if (asked === undefined) return Effect.void;
  const closed = untilStored(services.values.commit(closeQuestion(record.id, asked, account.now())));
  return Effect.asVoid(Effect.zipRight(Effect.orDie(closed), showOutcome(services, account, { record, asked })));
};
