// Proves an account against its real platform. A platform's answer shows only that it took a request, so the last step
// asks a person for a word, and the word that comes back shows whether the edit and the deletion took effect.
import * as Effect from "effect/Effect";
import type { Check } from "../../../domain/admin/Results.js";
import type { Verification, VerifyAccount } from "../../../domain/admin/Verification.js";
import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { SendRequest } from "../../../domain/intent/SendRequest.js";
import { guaranteeOf } from "../../../domain/message/Capabilities.js";
import { wholeWordPattern } from "../../../domain/Text.js";
import { Accounts } from "../../account/Accounts.js";
import { targetOf } from "../../outbound/Validate.js";
import { type AdminReturn, requireQueries } from "../AdminContext.js";
import { changeMessage } from "../SentMessages.js";
import { recoverySteps } from "./RecoverySteps.js";
import { contentSamples, longText } from "./Samples.js";
import {
  confirmed,
  deliver,
  firstId,
  REPORT_IT,
  StepFailed,
  type StepResult,
  type StepReturn,
  type Trial,
  type VerifyStep,
} from "./Trial.js";

const CONNECTED_WITHIN_MS = 30_000;
const DEFAULT_REPLY_WITHIN_MS = 60_000;
const POLL_MS = 200;
const WORDS = { current: "ready", unedited: "unedited", undeleted: "undeleted" };

const connects = Effect.fnUntraced(function* ({ account }: Trial): StepReturn<StepResult> {
  const accounts = yield* Accounts;
  for (let waited = 0; ; waited += POLL_MS) {
    const { state, reason, warnings = [] } = accounts.statuses().find(({ id }) => id === account.id) ?? {};
    if (state === "connected")
      return warnings.length === 0
        ? { message: "The platform took the credentials" }
        : { result: "warning", message: warnings.join(" ") };
    if (state === "parked" || state === "paused" || waited >= CONNECTED_WITHIN_MS) {
      const remedy =
        state === "paused" ? "Resume it: waybill accounts resume" : "Check the account's keys: waybill doctor";
      return yield* new StepFailed({ message: `The account is ${state}${reason ? `: ${reason}` : ""}`, remedy });
    }
    yield* Effect.sleep(POLL_MS);
  }
});

const taken = ({ parts }: DurableSendIntent): StepResult => ({
  message: `The platform took it${parts.length > 1 ? `, in ${parts.length} parts` : ""}`,
});

const untested = (name: string, option: string): VerifyStep => ({
  name,
  run: Effect.succeed({ result: "warning", message: "Not tested", remedy: `Give ${option}` }),
});

const sendingSteps = (trial: Trial): ReadonlyArray<VerifyStep | false | undefined> => {
  const { threadId, fileUrl } = trial.request;
  const declared = trial.account.connection.capabilities();
  const { threads, interactive, attachments, live } = declared;
  const sends = (name: string, fields: Partial<SendRequest>): VerifyStep => ({
    name,
    run: Effect.map(deliver(trial, fields), taken),
  });

  const twice = Effect.gen(function* () {
    const ids = [firstId(yield* deliver(trial, { text: "Twice" })), firstId(yield* deliver(trial, { text: "Twice" }))];
    if (ids[0] !== undefined && ids[0] === ids[1])
      return yield* new StepFailed({ message: "Two messages got the same id" });
    return { message: ids[0] === undefined ? "The platform took both, and gives no ids" : "Each has its own id" };
  });
  /** For a step that needs a message of its own to work on. */
  const about = (
    name: string,
    text: string,
    act: (id: string, intent: DurableSendIntent) => ReturnType<typeof confirmed>,
  ): VerifyStep => ({
    name,
    run: Effect.flatMap(deliver(trial, { text }), (intent): VerifyStep["run"] => {
      const id = firstId(intent);
      return id
        ? Effect.map(act(id, intent), taken)
        : Effect.succeed({ result: "warning", message: "Not tested: the platform gave no message id" });
    }),
  });
  const changes = (verb: "edit" | "delete", word: string, text?: string): VerifyStep =>
    about(`can ${verb} a message`, `If this stays, reply with: ${word}`, (_, { id }) =>
      Effect.flatMap(changeMessage(verb, { id }, text === undefined ? undefined : { text }), confirmed),
    );
  const card = {
    title: "Card",
    text: "With a **field**",
    fields: [{ label: "Colour", value: "Green" }],
    color: "success",
  };
  const select = { selects: [{ label: "Size", options: [{ label: "Small" }, { label: "Large" }] }] };

  return [
    ...contentSamples(declared, fileUrl).map(({ name, fields }) => sends(name, fields)),
    attachments?.remoteUrl && fileUrl === undefined && untested("hands a file's URL to the platform", "--file-url"),
    declared.text.maxLength !== undefined &&
      sends("splits a long message", { text: longText(declared, 1.5).join(" ") }),
    { name: "sends the same text twice", run: twice },
    interactive?.cards && sends("shows a card", { card }),
    interactive?.selects && sends("shows a select", { card: select }),
    (threads?.topic || threads?.nativeThread) &&
      (threadId === undefined
        ? untested("sends in a thread", "--thread")
        : sends("sends in a thread", { text: "In a thread", threadId })),
    threads?.reply &&
      about("quotes a message", "This is quoted", (replyToId) => deliver(trial, { text: "A quote", replyToId })),
    interactive?.reactions &&
      about("reacts", "This gets a reaction", (messageId) => deliver(trial, { reaction: { messageId, emoji: "👍" } })),
    live?.edit && changes("edit", WORDS.unedited, "This was edited"),
    live?.delete && changes("delete", WORDS.undeleted),
  ];
};

/** The bot's own messages can come back as events, and so can old ones. Neither is a reply. */
const isFromSomeone = ({ messageId, reason = "" }: InboxRecord): boolean =>
  messageId !== undefined && !/echo|history|too_old|bots_not_allowed/.test(reason);

const receives = Effect.fnUntraced(function* (trial: Trial): StepReturn<StepResult> {
  const { account, request } = trial;
  const { replyWithin = DEFAULT_REPLY_WITHIN_MS } = request;
  if (replyWithin === 0) return { result: "warning", message: "Not tested" };
  const since = account.now();
  const asked = yield* deliver(trial, {
    text: `Unless a message above asks for another word, reply to me with: ${WORDS.current}`,
  });
  const queries = yield* requireQueries;
  const filter = { accounts: [account.id], to: asked.message.target.id, since };
  for (const until = account.now() + replyWithin; account.now() < until; yield* Effect.sleep(POLL_MS)) {
    const reply = (yield* queries.findEvents(filter, { order: "oldest", limit: 100 })).items.find(isFromSomeone);
    if (reply === undefined) continue;
    const [word] = /\bun(?:edit|delet)ed\b/i.exec(reply.message?.text ?? "") ?? [];
    if (word)
      return yield* new StepFailed({ message: `The reply came, and says that a message stayed ${word.toLowerCase()}` });
    if (reply.status !== "dropped" && reply.status !== "context")
      return { message: "A reply arrived, and was admitted" };
    const remedy = "Mention the bot, or see the account's dm, groups and allowFrom";
    return { result: "warning", message: `A reply arrived, and started no turn: ${reply.reason}`, remedy };
  }
  const remedy =
    "If you saw no messages, check --to. If you replied, check the webhook's address, or the bot's right to read the chat";
  return yield* new StepFailed({ message: `No reply arrived within ${replyWithin / 1000} seconds`, remedy });
});

const runStep = ({
  name: subject,
  run,
}: VerifyStep): Effect.Effect<Check, never, Effect.Effect.Context<VerifyStep["run"]>> =>
  Effect.match(run, {
    onSuccess: ({ result, ...finding }): Check => ({ subject, result: result ?? "ok", ...finding }),
    onFailure: (error): Check => ({
      subject,
      result: "failed",
      message: error.message,
      remedy: (error._tag === "StepFailed" && error.remedy) || REPORT_IT,
    }),
  });

/** An adapter's errors have no secrets in them already. This also takes out whatever names a person or a place. */
const reportOf = ({ account, request }: Trial, checks: ReadonlyArray<Check>): string => {
  const capabilities = account.connection.capabilities();
  const names = [request.to, request.threadId, account.identity.binding(), request.id].filter(
    (name) => name !== undefined,
  );
  const isName = wholeWordPattern(names, "giu");
  const redacted = (text: string): string =>
    text
      .replace(/\S+:\/\/\S+|\S*@\S+|[\w-]+(?:\.[\w-]+)+(?::\d+)?|[\w-]*\d[\w-]{5,}/g, "<redacted>")
      .replace(isName, "<redacted>")
      .replace(/[|\s]+/g, " ");
  return [
    `Channel: ${account.channel}, ${guaranteeOf(capabilities)}`,
    `Declared: \`${JSON.stringify(capabilities)}\``,
    "",
    "| Step | Result | Detail |",
    "| --- | --- | --- |",
    ...checks.map(
      ({ subject, result, message }) => `| ${subject} | ${result} | ${result === "ok" ? message : redacted(message)} |`,
    ),
  ].join("\n");
};

const runTrial = Effect.fnUntraced(function* (request: VerifyAccount): AdminReturn<Verification> {
  const { account } = yield* (yield* Accounts).get(request.id);
  yield* targetOf(account, account.connection.capabilities(), request);
  const trial = { account, request };
  const checks = [yield* runStep({ name: "connects", run: connects(trial) })];
  // Capabilities are read only now, since the login may have narrowed them.
  const receiving = account.adapter.receive && { name: "receives a reply", run: receives(trial) };
  const steps = [...sendingSteps(trial), ...recoverySteps(trial), receiving].flatMap((step) => step || []);
  for (const step of steps) {
    // Without a connection, or a first message, every other step would fail in the same way.
    if (checks.slice(0, 2).some(({ result }) => result === "failed")) break;
    checks.push(yield* runStep(step));
  }
  return { ok: checks.every(({ result }) => result !== "failed"), checks, report: reportOf(trial, checks) };
});

export const verifyAccount = Effect.fnUntraced(function* (request: VerifyAccount): AdminReturn<Verification> {
  // An account that looks unused while a person's reply is awaited would be unloaded.
  const keepLoaded = Effect.forever(Effect.delay(Effect.ignore((yield* Accounts).get(request.id)), "1 second"));
  return yield* Effect.raceFirst(runTrial(request), Effect.interruptible(keepLoaded));
});
