// Asks a form's fields one by one, where there is no modal. Each answer commits with the next question, so a restart
// loses nothing, and no agent or turn is involved until the form is complete.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Schema from "effect/Schema";
import { answersAsText, optionsOf, readAnswer } from "../../../domain/inbox/FormAnswers.js";
import type { InboundMessage, MessageEvent } from "../../../domain/inbox/Inbound.js";
import { Form, type FormField, FormValues } from "../../../domain/message/Form.js";
import { conversationKey, MessageTarget } from "../../../domain/message/Message.js";
import { normalized } from "../../../domain/message/TypedChoice.js";
import { notice } from "../../../domain/settings/Notices.js";
import { FORM_QUESTION, type Offer, TYPED_WITHIN_MS, TypedAnswersUntil } from "../../outbound/Offers.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { valueTable } from "../../ports/store/ValueTable.js";
import { timeLimitedTable } from "../../runtime/TimeLimitedTable.js";
import { type InteractionContext, meaning, type Outcome, reply } from "./Context.js";
import { claimStep } from "./DoubleClicks.js";

/** After this long without an answer, the person's messages go to the agent again. */
const ABANDONED_AFTER_MS = 60 * 60_000;

const FormProgress = Schema.Struct({
  form: Form,
  /** The message that declared the form. */
  intentId: Schema.String,
  messageId: Schema.optional(Schema.String),
  privateTo: Schema.optional(Schema.String),
  values: FormValues,
  /** The index of the field being asked, the intent that asks it, and the event that led to it. */
  field: Schema.Number,
  questionId: Schema.String,
  eventKey: Schema.String,
  askedAt: Schema.Number,
});
export type FormProgress = typeof FormProgress.Type;
type Filling = Omit<FormProgress, "questionId" | "eventKey" | "askedAt">;

const InProgress = timeLimitedTable("form in progress", FormProgress);
const keyOf = ({ target, sender }: InboundMessage): string => `${conversationKey(target)} ${sender.id}`;

const findProgress = (
  { account, values }: InteractionContext,
  message: InboundMessage,
): Effect.Effect<FormProgress | undefined, StoreError> => InProgress.partition(account.id).get(values, keyOf(message));

/** By sender: their private form whose questions went to their direct chat, with the message that it last answered. */
const AskedDirectly = valueTable("form asked directly", Schema.Struct({ id: Schema.String, target: MessageTarget }));

/**
 * The form that an event may answer. An answer in a direct chat to a group's private form is moved to that group, so
 * that the group's access rules apply to it and the submission arrives there.
 */
export const findAnswered = Effect.fnUntraced(function* (
  context: InteractionContext,
  event: MessageEvent,
): Effect.fn.Return<{ readonly progress: FormProgress; readonly event: MessageEvent } | undefined, StoreError> {
  const { message } = event;
  const own = yield* findProgress(context, message);
  if (own) return { progress: own, event };
  if (message.target.kind !== "direct") return undefined;
  const origin = yield* AskedDirectly.partition(context.account.id).get(context.values, message.sender.id);
  if (origin === undefined) return undefined;
  const moved = { ...message, ...origin, mentioned: true, quote: undefined };
  const progress = yield* findProgress(context, moved);
  return progress && { progress, event: { ...event, message: moved } };
});

export const endForm = ({ account, inSameCommit }: InteractionContext, message: InboundMessage): void => {
  inSameCommit.push(InProgress.partition(account.id).remove(keyOf(message)));
  if (message.target.kind === "direct")
    inSameCommit.push(AskedDirectly.partition(account.id).remove(message.sender.id));
};

const ask = Effect.fnUntraced(function* (
  context: InteractionContext,
  { key: eventKey, message }: MessageEvent,
  filling: Filling,
  field: FormField,
  problem?: string,
): Effect.fn.Return<void, StoreError> {
  const { account, inSameCommit } = context;
  const { settings } = account;
  const { title, fields } = filling.form;
  const label = field.placeholder ? `${field.label} (${field.placeholder})` : field.label;
  const hints = [
    field.optional && notice(settings, "formOptional", { skip: notice(settings, "formSkipWord") }),
    (filling.field === 0 || problem) &&
      notice(settings, "formHowToCancel", { cancel: notice(settings, "formCancelWord") }),
  ];
  const question = notice(settings, "formQuestion", { title, label, number: filling.field + 1, count: fields.length });
  const questionId = yield* reply(context, message, {
    text: [problem, question, hints.filter(Boolean).join(" ")].filter(Boolean).join("\n"),
    buttons: optionsOf(field, settings)?.map(({ label }, key) => ({ id: FORM_QUESTION, label, value: String(key) })),
    privateTo: filling.privateTo,
  });
  const now = account.now();
  const progress = { ...filling, questionId, eventKey, askedAt: now };
  inSameCommit.push(
    InProgress.partition(account.id).put(account.clockWatch, keyOf(message), progress, ABANDONED_AFTER_MS),
    TypedAnswersUntil.put(account.id, now + TYPED_WITHIN_MS, now + TYPED_WITHIN_MS),
  );
  const { id, target, sender } = message;
  const isMoved = inSameCommit.some(
    (change) =>
      change._tag === "InsertIntent" &&
      change.intent.id === questionId &&
      change.intent.conversation !== conversationKey(target),
  );
  if (isMoved)
    inSameCommit.push(AskedDirectly.partition(account.id).put(sender.id, { id, target }, now + ABANDONED_AFTER_MS));
  context.sendQueue.typedAnswers.until = now + TYPED_WITHIN_MS;
});

export const submitted = (
  event: MessageEvent,
  { intentId, messageId }: Pick<Offer, "intentId" | "messageId">,
  form: Form,
  values: FormValues,
): Outcome => {
  const submission = { intentId, messageId, id: form.id, values };
  return {
    type: "turn",
    message: meaning(event, answersAsText(form, values), { submission, textForCommands: "" }).message,
  };
};

const askOrSubmit = (
  context: InteractionContext,
  event: MessageEvent,
  filling: Filling,
  reason: string,
): Effect.Effect<Outcome, StoreError> => {
  const field = filling.form.fields[filling.field];
  if (field) return Effect.as(ask(context, event, filling, field), { type: "done", reason });
  endForm(context, event.message);
  return Effect.succeed(submitted(event, filling, filling.form, filling.values));
};

export const startForm = (
  context: InteractionContext,
  event: MessageEvent,
  { intentId, messageId, privateTo }: Offer,
  form: Form,
): Effect.Effect<Outcome, StoreError> =>
  askOrSubmit(context, event, { form, intentId, messageId, privateTo, values: {}, field: 0 }, "form_started");

/** `answer` is what the person typed, or the `key` of the option that they pressed. */
export const answerQuestion = Effect.fnUntraced(function* (
  context: InteractionContext,
  event: MessageEvent,
  progress: FormProgress,
  answer: string,
  optionBy: "key" | "typed",
): Effect.fn.Return<Outcome, StoreError> {
  const { settings } = context.account;
  const field = progress.form.fields[progress.field];
  if (field === undefined || progress.eventKey === event.key) return { type: "dropped", reason: "redelivered" };
  claimStep(context, progress.questionId);
  const isWord = (word: "formSkipWord" | "formCancelWord"): boolean =>
    optionBy === "typed" && normalized(answer) === normalized(notice(settings, word));
  const read = readAnswer(field, answer, optionBy, settings);
  // An option that is itself called "Cancel" or "Skip" is chosen by typing its label.
  const isOption = Either.isRight(read) && field.options !== undefined;
  if (isWord("formCancelWord") && !isOption) {
    endForm(context, event.message);
    yield* reply(context, event.message, { text: notice(settings, "formCancelled"), privateTo: progress.privateTo });
    return { type: "done", reason: "form_cancelled" };
  }
  const skipped = isWord("formSkipWord") && !isOption;
  // A file or a sticker is no answer, and must not pass for leaving the field empty.
  const result =
    answer.trim() === ""
      ? Either.left(notice(settings, "formRequired"))
      : skipped
        ? readAnswer(field, "", optionBy, settings)
        : read;
  if (Either.isLeft(result)) {
    yield* ask(context, event, progress, field, result.left);
    return { type: "done", reason: "form_answer_invalid" };
  }
  const values = result.right === undefined ? progress.values : { ...progress.values, [field.id]: result.right };
  return yield* askOrSubmit(context, event, { ...progress, values, field: progress.field + 1 }, "form_answer");
});
