// The message that asks a question, and the edit that shows how it ended.
import * as Effect from "effect/Effect";
import { replyTo } from "../../../domain/inbox/Reply.js";
import { type DurableSendIntent, receiptOf } from "../../../domain/intent/Intent.js";
import { editing } from "../../../domain/intent/Plan.js";
import type { ReplyPayload } from "../../../domain/intent/SendRequest.js";
import { InvalidMessage } from "../../../domain/intent/SendRequest.js";
import { notice } from "../../../domain/settings/Notices.js";
import { escapePunctuation } from "../../../domain/Text.js";
import { kindOf } from "../../../domain/turn/Question.js";
import { buttonsFor, formIdOf, outcomeLine } from "../../../domain/turn/QuestionText.js";
import type { Account } from "../../account/Account.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { untilStored } from "../../runtime/Retry.js";
import { displayName, nameAndId, type PeopleServices, type SendOnceOptions, sendOnce } from "./Directory.js";
import { questionKey, type WaitingQuestion } from "./OpenQuestions.js";

/** The question's own text, between Waybill's lines about it. */
const textOf = ({ settings, id }: Account, { record, asked }: WaitingQuestion, lastLine?: string): string => {
  const { text, format } = asked.question;
  const literal = (line: string | undefined): string | undefined =>
    line && (format === "markdown" ? escapePunctuation(line) : line);
  const customer = nameAndId(record.message.sender);
  const header = asked.ofStaff ? notice(settings, "staffQuestion", { customer, account: id }) : undefined;
  return [literal(header), text, literal(lastLine)].filter(Boolean).join("\n\n");
};

export const postQuestion = (
  services: PeopleServices,
  account: Account,
  waiting: WaitingQuestion,
): Effect.Effect<DurableSendIntent, StoreError | InvalidMessage> => {
  const { record, asked } = waiting;
  const { question, code, ofStaff, privateTo } = asked;
  const sendQueue = services.findAccount(asked.account)?.sendQueue;
  if (sendQueue === undefined) return new InvalidMessage({ message: `There is no account "${asked.account}"` });
  const buttons = buttonsFor(account.settings, asked);
  const hasButtons = sendQueue.account.connection.capabilities().interactive?.buttons === true;
  // A staff chat holds many questions at once, and a direct chat is not the turn's, so a typed answer has to name its own.
  const needsCode = (ofStaff || privateTo !== undefined) && !question.form && (buttons.length === 0 || !hasButtons);
  const hint = needsCode
    ? notice(account.settings, kindOf(question) === "approval" ? "howToDecide" : "howToAnswer", { code })
    : undefined;
  return sendOnce(
    services,
    sendQueue,
    questionKey(record.id, code),
    {
      ...(ofStaff ? { to: asked.to, threadId: asked.threadId } : { to: record.message.target }),
      text: textOf(account, waiting, hint),
      format: question.format,
      buttons: buttons.length > 0 ? buttons : undefined,
      form: question.form && { ...question.form, id: formIdOf(code) },
      // Some platforms limit messages that are not replies, so the question keeps the message's reply token.
      relation: { kind: "system", reason: "approval", context: ofStaff ? undefined : record.message.replyContext },
      // Some platforms can hide only a reply.
      ...(privateTo === undefined ? {} : { privateTo, relation: replyTo(account, record.message).relation }),
    },
    { eventId: record.id },
  );
};

/** Edits the question to show its outcome. Where it cannot be edited, the outcome follows as a reply to it. */
export const showOutcome = Effect.fnUntraced(
  function* (
    services: PeopleServices,
    account: Account,
    waiting: WaitingQuestion,
  ): Effect.fn.Return<DurableSendIntent | undefined, StoreError | InvalidMessage> {
    const { record, asked } = waiting;
    const key = questionKey(record.id, asked.code);
    const prompt = yield* services.intents.findByKey(key);
    const sendQueue = services.findAccount(asked.account)?.sendQueue;
    if (!prompt || !sendQueue || prompt.status === "failed" || prompt.status === "cancelled") return undefined;
    // A hidden message cannot be edited, and the rest of the chat must not learn how it ended.
    if (prompt.message.privateTo !== undefined) return undefined;
    const line = outcomeLine(account.settings, asked, displayName);
    const receipt = prompt.status === "sent" ? receiptOf(prompt) : undefined;
    const { live, threads } = sendQueue.account.connection.capabilities();
    const address = { to: prompt.message.target, relation: { kind: "system", reason: "approval" } } as const;
    const send = (content: ReplyPayload, plan?: SendOnceOptions["plan"]): ReturnType<typeof sendOnce> =>
      sendOnce(services, sendQueue, `${key}:outcome`, { ...address, ...content }, { plan, eventId: record.id });
    if (live?.edit && receipt?.parts.every((part) => part.platformMessageId !== undefined))
      return yield* send({ text: textOf(account, waiting, line), format: asked.question.format }, (units) =>
        editing(units, receipt, "message"),
      );
    // People see their own answer, so saying it again would only be noise.
    if (!asked.ofStaff && asked.answer?.by && kindOf(asked.question) !== "approval") return undefined;
    const replyToId = threads?.reply ? receipt?.platformMessageIds[0] : undefined;
    return yield* send({ text: asked.ofStaff && !replyToId ? textOf(account, waiting, line) : line, replyToId });
  },
  untilStored,
  Effect.catchTag("InvalidMessage", ({ message }) =>
    Effect.as(Effect.logWarning(`A question's outcome could not be shown: ${message}`), undefined),
  ),
);
