// Recognises answers to questions and staff's messages in a hand-off as they arrive, ahead of any conversation's queue.

import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { hasPrivateCommands } from "../../domain/inbox/Commands.js";
import { commandTextOf, type InboundMessage, type MessageEvent } from "../../domain/inbox/Inbound.js";
import type { AdmissionOutcome, NewRecord } from "../../domain/inbox/InboxMachine.js";
import { parseCommand } from "../../domain/inbox/InboxRecord.js";
import { replyTo } from "../../domain/inbox/Reply.js";
import { notice } from "../../domain/settings/Notices.js";
import { type Answer, kindOf } from "../../domain/turn/Question.js";
import {
  answerFromText,
  codeOfForm,
  decision,
  type PeopleCommand,
  parsePeopleCommand,
} from "../../domain/turn/QuestionText.js";
import type { Account } from "../account/Account.js";
import type { StaffChat } from "../account/RuntimeConfig.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import { targetOf } from "../outbound/Validate.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { shortHash } from "../runtime/ShortHash.js";
import { isInChat, type PeopleNeeds, peopleServices, sendOnce } from "../turn/people/Directory.js";
import { codeOfThread, findHandoff } from "../turn/people/Handoffs.js";
import {
  claimOutcome,
  privateQuestion,
  questionKey,
  questionsInChat,
  readOutcome,
  type WaitingQuestion,
} from "../turn/people/OpenQuestions.js";
import { mayDecide } from "../turn/people/Questions.js";

export interface PeopleVerdict {
  readonly outcome: AdmissionOutcome;
  readonly fields: Partial<NewRecord>;
}

type Judged = Effect.Effect<PeopleVerdict | undefined, StoreError>;

/** `admitted` is whether the message would otherwise start a turn. An ordinary message gets nothing back, and costs no query. */
export type JudgeForPeople = (event: MessageEvent, admitted: boolean) => Judged | undefined;

/** What a message names: by a command's code, or by being a reply to, or in the thread of, one of Waybill's messages. */
interface Subject {
  readonly kind: string;
  readonly code: string;
}

const KEY = /^waybill:(question|handoff):(\w+):/;
const MINUTE = 60_000;
const MAX_CODES_SHOWN = 20;

export const makeJudgeForPeople = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
): Effect.fn.Return<JudgeForPeople, never, PeopleNeeds | ReceiptStore> {
  const [services, receipts] = [yield* peopleServices, yield* ReceiptStore];
  const { values, intents } = services;
  const { settings, now } = account;
  const staffChats = (): ReadonlyArray<StaffChat> => account.runtimeConfig().staffChatsOn(account.id);

  /** One sender is told the same thing at most once a minute. */
  const refuse = ({ message }: MessageEvent, reason: string, text: string): Judged => {
    const about = shortHash([account.id, message.target.id, message.sender.id, text, Math.floor(now() / MINUTE)], 32);
    return sendOnce(services, sendQueue, `waybill:notice:${about}`, { ...replyTo(account, message), text }).pipe(
      Effect.catchTag("InvalidMessage", (error) => Effect.logWarning(`A notice was not sent: ${error.message}`)),
      Effect.as({ outcome: "dropped", fields: { reason } }),
    );
  };

  const refuseOutsider = (event: MessageEvent): Judged => {
    const { sender, target } = event.message;
    const line = `Sender ${sender.id} may not decide in ${target.id}: see commandsFrom, allowFrom and allowGroups`;
    return Effect.zipRight(
      Effect.logInfo(line),
      refuse(event, "command_not_allowed", notice(settings, "mayNotDecide")),
    );
  };

  const askForCode = (event: MessageEvent, open: ReadonlyArray<WaitingQuestion>): Judged => {
    const codes = open.slice(0, MAX_CODES_SHOWN).map(({ asked }) => asked.code);
    return refuse(event, "code_needed", notice(settings, "codeNeeded", { codes: codes.join(", ") }));
  };

  const subjectOfMessage = Effect.fnUntraced(function* (
    { target }: InboundMessage,
    platformMessageId: string | undefined,
  ): Effect.fn.Return<Subject | undefined, StoreError> {
    if (platformMessageId === undefined) return undefined;
    // The oldest intent is the one that posted the message. Later ones edited it.
    const entry = (yield* receipts.find({ platformMessageId, accountId: account.id, targetId: target.id })).at(-1);
    const [, kind, code] = KEY.exec((entry && (yield* intents.get(entry.intentId)))?.idempotencyKey ?? "") ?? [];
    return kind && code ? { kind, code } : undefined;
  });

  const subjectOf = Effect.fnUntraced(function* (
    message: InboundMessage,
  ): Effect.fn.Return<Subject | undefined, StoreError> {
    const { quote, target } = message;
    const named =
      (yield* subjectOfMessage(message, quote?.messageId)) ?? (yield* subjectOfMessage(message, target.threadId));
    if (named || target.threadId === undefined) return named;
    const code = yield* codeOfThread(values, account.id, target);
    return code === undefined ? undefined : { kind: "handoff", code };
  });

  const judgeHandoff = Effect.fnUntraced(function* (
    event: MessageEvent,
    code: string,
  ): Effect.fn.Return<PeopleVerdict | undefined, StoreError> {
    const { message } = event;
    const handoff = yield* findHandoff(values, code);
    const isStaffChat = handoff?.staffAccount === account.id && isInChat(message.target, handoff.staffTarget.id);
    // The customer may reply to a hand-off's messages too, and that is an ordinary message.
    if (handoff && !isStaffChat) return undefined;
    const isStaff = yield* mayDecide(account, services, event);
    if (handoff) {
      return isStaff
        ? { outcome: "admitted", fields: { command: "handoff", handoff: code, reason: "for a hand-off" } }
        : yield* refuseOutsider(event);
    }
    return isStaff && isInStaffChat(message)
      ? yield* refuse(event, "no_open_handoff", notice(settings, "handoffNotOpen"))
      : undefined;
  });

  const isInStaffChat = ({ target }: InboundMessage): boolean =>
    staffChats().some((staff) => {
      const chat = targetOf(account, account.connection.capabilities(), staff);
      return Either.isRight(chat) && isInChat(target, chat.right.id);
    });

  const answerOf = (
    { asked, record }: WaitingQuestion,
    message: InboundMessage,
    command?: PeopleCommand,
  ): Answer | undefined => {
    if (message.submission)
      return (
        asked.question.form && {
          status: "answered",
          approved: false,
          values: message.submission.values,
          by: message.sender,
        }
      );
    if (command?.name === "approve" || command?.name === "deny")
      return kindOf(asked.question) === "approval" ? decision(command.name === "approve", message.sender) : undefined;
    const wording = services.findAccount(record.accountId)?.account.settings ?? settings;
    return answerFromText(
      wording,
      asked.question,
      command?.text ?? commandTextOf(message),
      message.sender,
      command !== undefined,
    );
  };

  const judgeAnswer = Effect.fnUntraced(function* (
    event: MessageEvent,
    waiting: WaitingQuestion,
    command: PeopleCommand | undefined,
    admitted: boolean,
  ): Effect.fn.Return<PeopleVerdict | undefined, StoreError> {
    const { message, key } = event;
    const { asked, record } = waiting;
    const answer = answerOf(waiting, message, command);
    if (answer === undefined)
      return command ? yield* refuse(event, "not_an_answer", notice(settings, "notAnAnswer")) : undefined;
    const isAsker = admitted && (record.trigger !== undefined || message.sender.id === record.message.sender.id);
    const isOwnChoice = isAsker && !asked.ofStaff && kindOf(asked.question) !== "approval";
    // Who may decide a private question depends on its turn's chat, wherever the answer is given.
    const target = asked.privateTo === undefined ? message.target : record.message.target;
    if (!isOwnChoice && !(yield* mayDecide(account, services, { message: { ...message, target } })))
      return yield* refuseOutsider(event);
    // A typed number stands for the newest request, which may not be the one that staff were reading.
    if (asked.ofStaff && event.kind === "message" && message.choice && !message.quote) {
      const open = yield* questionsInChat(services, account.id, asked.to);
      if (open.length > 1) return yield* askForCode(event, open);
    }
    if (!(yield* claimOutcome(values, asked, { answer, eventKey: key }, now())))
      return yield* judgeClosed(event, asked.code);
    services.findAccount(record.accountId)?.wake("turn", record.conversation);
    return { outcome: "done", fields: { reason: `merged into ${record.id}` } };
  });

  /** The event that gave the answer is delivered again if a crash came before it was recorded. */
  const judgeClosed = (event: MessageEvent, code: string): Judged =>
    Effect.flatMap(
      readOutcome(values, { account: account.id, code }),
      (outcome): Judged =>
        outcome?.eventKey === event.key
          ? Effect.succeed({ outcome: "done", fields: { reason: "answered_question" } })
          : refuse(event, "no_open_approval", notice(settings, "notOpen")),
    );

  /** Without a code, a decision is for the one approval that its conversation can already see. */
  const judgeBareDecision = Effect.fnUntraced(function* (
    event: MessageEvent,
    command: PeopleCommand,
    admitted: boolean,
  ): Effect.fn.Return<PeopleVerdict | undefined, StoreError> {
    const { target } = event.message;
    const open = (yield* questionsInChat(services, account.id, target.id)).filter(
      ({ asked }) => kindOf(asked.question) === "approval",
    );
    const own = open.find(({ asked }) => !asked.ofStaff && asked.threadId === target.threadId);
    if (own) {
      const prompt = yield* intents.findByKey(questionKey(own.record.id, own.asked.code));
      if (prompt && prompt.status !== "pending") return yield* judgeAnswer(event, own, command, admitted);
    }
    // The only open request may not be the one that staff are looking at, so theirs must be named.
    const ofStaff = open.filter(({ asked }) => asked.ofStaff);
    if (ofStaff.length === 0) return undefined;
    return yield* (yield* mayDecide(account, services, event)) ? askForCode(event, ofStaff) : refuseOutsider(event);
  });

  const judge = Effect.fnUntraced(function* (
    event: MessageEvent,
    command: PeopleCommand | undefined,
    admitted: boolean,
  ): Effect.fn.Return<PeopleVerdict | undefined, StoreError> {
    const { message } = event;
    const kind = command?.name === "reply" || command?.name === "release" ? "handoff" : "question";
    const subject = command?.code ? { kind, code: command.code } : yield* subjectOf(message);
    const isDecision = command?.name === "approve" || command?.name === "deny";
    if (subject?.kind === "handoff" && (!command || kind === "handoff"))
      return yield* judgeHandoff(event, subject.code);
    if (subject?.kind !== "question")
      return isDecision ? yield* judgeBareDecision(event, command, admitted) : undefined;
    if (command && kind === "handoff") return undefined;
    const [waiting] = yield* questionsInChat(services, account.id, message.target.id, subject.code);
    // Typed words in the turn's own conversation are read by the turn, in their order.
    if (waiting)
      return command || waiting.asked.ofStaff ? yield* judgeAnswer(event, waiting, command, admitted) : undefined;
    const redirected =
      message.target.kind === "direct" &&
      (yield* privateQuestion(services, account.id, message.sender.id, subject.code));
    // Its asker was admitted in the turn's own chat, and need not be allowed a direct chat as well.
    if (redirected) return yield* judgeAnswer(event, redirected, command, true);
    return command && admitted ? yield* judgeClosed(event, subject.code) : undefined;
  });

  const takesAnswersByReply = ({ target }: InboundMessage): boolean =>
    staffChats().length > 0 || (target.kind === "direct" && hasPrivateCommands(settings));

  return (event, admitted) => {
    const { message } = event;
    if (message.sender.isBot) return undefined;
    const text = commandTextOf(message);
    const code = codeOfForm(message.submission?.id);
    const command: PeopleCommand | undefined = code ? { name: "answer", code, text } : parsePeopleCommand(text);
    const pointsAtMessage = message.quote?.messageId !== undefined || message.target.threadId !== undefined;
    if (!command && !(pointsAtMessage && takesAnswersByReply(message) && !parseCommand(text))) return undefined;
    return Effect.flatMap(
      services.inbox.findByKey(account.id, account.identity.binding(), event.key),
      (known): Judged =>
        known
          ? Effect.succeed({ outcome: "dropped", fields: { reason: "redelivered" } })
          : judge(event, command, admitted),
    );
  };
});
