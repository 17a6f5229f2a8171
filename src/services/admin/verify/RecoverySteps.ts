// Tests what "exactly once" rests on, by doing on purpose what the gateway does after a lost answer.
import * as Effect from "effect/Effect";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import { makeOriginCodec, OriginCodec } from "../../account/OriginCodec.js";
import { makeCallAdapter } from "../../outbound/CallAdapter.js";
import { Outbox } from "../../outbound/Outbox.js";
import { partOf, recoveryOf, timeoutOf } from "../../outbound/Part.js";
import type { Reconciliation } from "../../ports/Adapter.js";
import {
  deliver,
  StepFailed,
  type StepResult,
  type StepReturn,
  stepFailed,
  type Trial,
  type VerifyStep,
} from "./Trial.js";

type Intent = DurableSendIntent;

const DUPLICATES =
  "A lost answer or a crash can then show a message twice. Report this as a bug, with the report below";
/** A platform's history can lag behind its answers. */
const MAX_LOOKUPS = 5;

/** The intent as it would stand if the answer to its first part had been lost. */
const inDoubt = ({ account }: Trial, intent: Intent): Intent => {
  const deadline = account.now() + timeoutOf(account);
  return {
    ...intent,
    cursor: 0,
    parts: [],
    deadline,
    doubt: { since: intent.createdAt, deadline, attempts: 1, lookups: 0 },
  };
};

const NOT_HERE: StepResult = {
  result: "warning",
  message: "Not tested: another node runs this account",
  remedy: "Run this on that node",
};

const repeatKey = Effect.fnUntraced(function* (trial: Trial): StepReturn<StepResult> {
  const { account } = trial;
  if (!account.connection.online()) return NOT_HERE;
  const sent = yield* deliver(trial, { text: "This is sent twice, and should show once" });
  const [unit] = sent.batch.units;
  if (unit === undefined || !recoveryOf(account, partOf(account, sent, unit)).keyWindowMs) {
    return { result: "warning", message: "Not tested: this chat takes no idempotency key" };
  }
  const callAdapter = yield* Effect.provideServiceEffect(makeCallAdapter(account), OriginCodec, makeOriginCodec);
  yield* account.rateLimiter.take(sent.message.target, () => "high");
  const [first, { platformMessageId: second }] = [
    sent.parts[0]?.platformMessageId,
    yield* Effect.mapError(callAdapter(inDoubt(trial, sent), unit), stepFailed),
  ];
  if (first === undefined || second === undefined) {
    return {
      result: "warning",
      message: "The repeat got no message id",
      remedy: "Check that the chat shows that message once",
    };
  }
  if (first !== second)
    return yield* new StepFailed({
      message: "The platform posted a second message for the same key",
      remedy: DUPLICATES,
    });
  return { message: "The repeat gave the same message" };
});

const lookUp = Effect.fnUntraced(function* (trial: Trial): StepReturn<StepResult> {
  const { account, request } = trial;
  if (!account.connection.online()) return NOT_HERE;
  const ask = (intent: Intent): Effect.Effect<Reconciliation, StepFailed> => {
    const [unit] = intent.batch.units;
    const find = unit && account.adapter.send.reconcileUnknownSend?.(partOf(account, inDoubt(trial, intent), unit));
    return Effect.mapError(
      account.callWithin(timeoutOf(account), () => find ?? Effect.succeed<Reconciliation>({ status: "unresolved" })),
      stepFailed,
    );
  };
  const sent = yield* deliver(trial, { text: `This is looked up: ${account.now()}` });
  let found = yield* ask(sent);
  for (let tries = 1; found.status !== "sent" && tries < MAX_LOOKUPS; tries++)
    found = yield* Effect.delay(ask(sent), "1 second");
  if (found.status === "unresolved")
    return { result: "warning", message: "The lookup could not tell", remedy: "Let the bot read the chat's history" };
  if (found.status === "not_sent")
    return yield* new StepFailed({ message: "The lookup says that a sent message was never sent", remedy: DUPLICATES });

  const queue = yield* (yield* Outbox).queueOf(request.id);
  const unsent = yield* queue.compose({
    account: request.id,
    to: request.to,
    text: `This is never sent: ${account.now()}`,
  });
  const [sentId, foundId] = [sent.parts[0]?.platformMessageId, found.receipt.platformMessageId];
  const isAnother = sentId !== undefined && foundId !== undefined && sentId !== foundId;
  if (isAnother || (yield* ask(unsent)).status === "sent") {
    const remedy = "A lost request can then be recorded as sent. Report this as a bug, with the report below";
    return yield* new StepFailed({ message: "The lookup finds a message that is not the one asked for", remedy });
  }
  return { message: "It finds a sent message, and not an unsent one" };
});

export const recoverySteps = (trial: Trial): ReadonlyArray<VerifyStep | false> => {
  const { keyWindowMs, lookup } = trial.account.connection.capabilities().delivery ?? {};
  return [
    keyWindowMs !== undefined && { name: "honours an idempotency key", run: repeatKey(trial) },
    lookup !== undefined && { name: "looks up a sent message", run: lookUp(trial) },
  ];
};
