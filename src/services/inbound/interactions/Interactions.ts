// Gives a press, a typed answer, a form's submission or a command its meaning, before access control sees it.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { helpText, isBuiltInHelp, parseCommandCall } from "../../../domain/inbox/Commands.js";
import { readAnswers, renderForm } from "../../../domain/inbox/FormAnswers.js";
import { agentTextOf, commandTextOf, type MessageEvent } from "../../../domain/inbox/Inbound.js";
import { parseCommand } from "../../../domain/inbox/InboxRecord.js";
import type { CommandCall, Press } from "../../../domain/inbox/Interaction.js";
import { intentOfToken } from "../../../domain/message/Controls.js";
import type { Form } from "../../../domain/message/Form.js";
import { matchTyped } from "../../../domain/message/TypedChoice.js";
import { notice } from "../../../domain/settings/Notices.js";
import type { Account } from "../../account/Account.js";
import { FORM_QUESTION, type Offer, TypedAnswersUntil } from "../../outbound/Offers.js";
import type { SendQueue } from "../../outbound/SendQueue.js";
import { Placement } from "../../ports/Placement.js";
import type { Change } from "../../ports/store/Change.js";
import { Inbox } from "../../ports/store/Inbox.js";
import { IntentStore } from "../../ports/store/IntentStore.js";
import { ReceiptStore } from "../../ports/store/ReceiptStore.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { Values } from "../../ports/store/Values.js";
import {
  type InteractionContext,
  type Interpretation,
  meaning,
  type Outcome,
  reply,
  withPendingChanges,
} from "./Context.js";
import { isDoubleClick } from "./DoubleClicks.js";
import {
  type Chosen,
  closeOffer,
  findOpenInWords,
  findPressed,
  isAddressed,
  stillOffered,
  typedText,
  UNADDRESSED_WITHIN_MS,
} from "./FindChoice.js";
import { answerQuestion, endForm, findAnswered, startForm, submitted } from "./FormQuestions.js";

type Interpreted = Effect.Effect<Interpretation | undefined, StoreError>;

/** Gives nothing for an ordinary message. */
export type Interpret = (event: MessageEvent, inSameCommit: Array<Change>) => Interpreted;

const DOUBLE_CLICK: Outcome = { type: "dropped", reason: "double_click" };

const stale = ({ account }: InteractionContext, event: MessageEvent): Interpretation => ({
  event: meaning(event, ""),
  apply: Effect.succeed({
    type: "dropped",
    reason: "choice_not_offered",
    response: { notice: notice(account.settings, "staleChoice") },
  }),
});

const once = (
  context: InteractionContext,
  event: MessageEvent,
  intentId: string,
  what: unknown,
  then: () => Effect.Effect<Outcome, StoreError>,
): Effect.Effect<Outcome, StoreError> =>
  Effect.flatMap(isDoubleClick(context, event, intentId, what), (repeat) =>
    repeat ? Effect.succeed(DOUBLE_CLICK) : then(),
  );

const submit = (
  context: InteractionContext,
  event: MessageEvent,
  offer: Offer,
  form: Form,
  answers: NonNullable<Press["values"]>,
): Effect.Effect<Outcome, StoreError> =>
  Either.match(readAnswers(form, answers, context.account.settings), {
    onRight: (values) =>
      once(context, event, offer.intentId, values, () => Effect.succeed(submitted(event, offer, form, values))),
    onLeft: (errors) => {
      const lines = form.fields.flatMap(({ id, label }) =>
        Object.hasOwn(errors, id) ? `${label}: ${errors[id]}` : [],
      );
      return Effect.succeed({
        type: "dropped",
        reason: "form_invalid",
        response: { errors, notice: lines.join("\n") },
      });
    },
  });

const useForm = (
  context: InteractionContext,
  event: MessageEvent,
  { offer, choice }: Chosen,
  form: Form,
): Effect.Effect<Outcome, StoreError> => {
  const { adapter, connection, settings } = context.account;
  const { press } = event.message;
  if (press?.values) return submit(context, event, offer, form, press.values);
  const rendered = renderForm(form, choice.token ?? "", settings);
  const opens = press && connection.capabilities().interactive?.forms && adapter.render?.fitsForm?.(rendered) !== false;
  // Opening a modal changes nothing, so it may be repeated at once by someone who closed it.
  return opens
    ? Effect.succeed({ type: "done", reason: "form_opened", response: { form: rendered } })
    : once(context, event, offer.intentId, choice.token, () => startForm(context, event, offer, form));
};

const choose = (context: InteractionContext, event: MessageEvent, chosen: Chosen): Interpretation => {
  const { offer, choice } = chosen;
  const { form, intentId, messageId } = offer;
  if (choice.opensForm && form)
    return { event: meaning(event, ""), apply: Effect.suspend(() => useForm(context, event, chosen, form)) };
  const { id, label, value } = choice;
  const command = parseCommandCall(context.account.settings, value, false);
  const meant = meaning(event, value, { choice: { intentId, messageId, id, label, value }, command });
  // The token is the one that was pressed: after an edit, a new one means that the person has seen the change.
  const token = event.message.press?.token ?? choice.token ?? "";
  return {
    event: meant,
    apply: once(context, event, intentOfToken(token) ?? intentId, token, () =>
      Effect.succeed({ type: "turn", message: meant.message }),
    ),
  };
};

const interpretPress = Effect.fnUntraced(function* (
  context: InteractionContext,
  event: MessageEvent,
  press: Press,
): Effect.fn.Return<Interpretation, StoreError> {
  const chosen = yield* findPressed(context, event.message, press);
  if (chosen === undefined || (press.values && !chosen.choice.opensForm)) return stale(context, event);
  if (chosen.choice.id !== FORM_QUESTION) return choose(context, event, chosen);
  const found = yield* findAnswered(context, event);
  if (found === undefined || found.progress.questionId !== chosen.offer.intentId) return stale(context, event);
  const apply = answerQuestion(context, found.event, found.progress, chosen.choice.value, "key");
  return { event: meaning(found.event, ""), apply };
});

/** The message goes on as it is. If its sender is admitted, `effect` is run. */
const passing = (event: MessageEvent, effect?: () => void): Interpretation => ({
  event,
  apply: Effect.sync(() => {
    effect?.();
    return { type: "turn", message: event.message };
  }),
});

const interpretCommand = (context: InteractionContext, event: MessageEvent, command: CommandCall): Interpretation => {
  const { settings } = context.account;
  const called: MessageEvent = { ...event, kind: "command", message: { ...event.message, command } };
  if (!isBuiltInHelp(settings, command)) return passing(called);
  const text = helpText(settings, commandTextOf(event.message).trimStart().charAt(0));
  return {
    event: called,
    apply: Effect.as(reply(context, event.message, { text }), { type: "done", reason: "command" }),
  };
};

const interpretTyped = Effect.fnUntraced(function* (
  context: InteractionContext,
  event: MessageEvent,
): Effect.fn.Return<Interpretation | undefined, StoreError> {
  const { message } = event;
  const builtIn = parseCommand(commandTextOf(message))?.name;
  if (builtIn)
    return builtIn === "stop" || builtIn === "new" ? passing(event, () => endForm(context, message)) : undefined;
  const found = yield* findAnswered(context, event);
  if (found && (isAddressed(message) || context.account.now() - found.progress.askedAt <= UNADDRESSED_WITHIN_MS)) {
    const apply = answerQuestion(context, found.event, found.progress, agentTextOf(message), "typed");
    return { event: meaning(found.event, ""), apply };
  }
  const offer = yield* findOpenInWords(context, message);
  if (offer === undefined) return undefined;
  const close = (): void => void context.inSameCommit.push(closeOffer(context, offer, message.sender.id));
  const typed = typedText(message);
  const choice = matchTyped(offer.choices, typed) ?? offer.choices.find(({ value }) => value === typed.trim());
  const chosen = choice && choice.id !== FORM_QUESTION ? yield* stillOffered(context, { offer, choice }) : undefined;
  // Someone who goes on to another subject is no longer answering, and their next "2" may mean something else.
  if (chosen === undefined) return passing(event, close);
  const { event: meant, apply } = choose(context, event, chosen);
  return { event: meant, apply: offer.takesSeveral ? apply : Effect.tap(apply, close) };
});

/** In a cluster another node may have asked something, so "nothing is open" is believed only for this long. */
const RECHECK_MS = 250;

export const makeInterpret = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
): Effect.fn.Return<Interpret, never, Inbox | IntentStore | ReceiptStore | Values | Placement> {
  const stores = { inbox: yield* Inbox, intents: yield* IntentStore, receipts: yield* ReceiptStore };
  const values = yield* Values;
  const clustered = (yield* Placement).peers !== undefined;
  const { typedAnswers } = sendQueue;
  let checkedAt: number | undefined;

  const contextFor = (inSameCommit: Array<Change>): InteractionContext => ({
    ...stores,
    account,
    sendQueue,
    inSameCommit,
    values: withPendingChanges(values, inSameCommit),
  });

  /** A clock that has just stepped forward may be wrong, and must not end a form or a question. */
  const isOpen = (until: number): boolean => until > 0 && account.clockWatch.earliest() < until;

  const interpretText: Interpret = (event, inSameCommit) => {
    const now = account.now();
    if (isOpen(typedAnswers.until)) return interpretTyped(contextFor(inSameCommit), event);
    if (checkedAt !== undefined && (!clustered || Math.abs(now - checkedAt) < RECHECK_MS))
      return Effect.succeed(undefined);
    return Effect.flatMap(TypedAnswersUntil.get(values, account.id), (until = 0) => {
      checkedAt = now;
      typedAnswers.until = Math.max(typedAnswers.until, until);
      return isOpen(until) ? interpretTyped(contextFor(inSameCommit), event) : Effect.succeed(undefined);
    });
  };

  return (event, inSameCommit) => {
    const { kind, message } = event;
    if (message.press) return interpretPress(contextFor(inSameCommit), event, message.press);
    if (kind !== "message" && kind !== "command") return Effect.succeed(undefined);
    const text = commandTextOf(message);
    const command = parseCommandCall(account.settings, text, kind === "command" && !parseCommand(text));
    if (command) return Effect.succeed(interpretCommand(contextFor(inSameCommit), event, command));
    return interpretText(event, inSameCommit);
  };
});
