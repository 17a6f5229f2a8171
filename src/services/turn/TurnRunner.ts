// Takes one claimed turn to its recorded end. The answer, the transcript and the completion are one commit.

import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import { transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import type { InboxRecord, MessageRecord } from "../../domain/inbox/InboxRecord.js";
import { privateAudienceOf } from "../../domain/inbox/Reply.js";
import { contentAsText } from "../../domain/message/Degrade.js";
import { notice } from "../../domain/settings/Notices.js";
import type { AgentError } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../account/Account.js";
import type { PreviewServices } from "../live/Preview.js";
import { learnAliases } from "../outbound/ChatAliases.js";
import { makeApplySendingHook } from "../outbound/SendingHook.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Turn } from "../ports/Agent.js";
import type { Change, Changes } from "../ports/store/Change.js";
import type { Storage } from "../ports/store/Storage.js";
import type { Conflict } from "../ports/store/StoreError.js";
import type { Events } from "../runtime/Events.js";
import { onExit } from "../runtime/Finally.js";
import { delayAfter, turnBackoff, untilStored } from "../runtime/Retry.js";
import { type AgentOutcome, outcomeOfFailure, runAgent, type TurnControl } from "./AgentRun.js";
import { takeApproval } from "./Approvals.js";
import { AgentResources } from "./agent/AgentResources.js";
import { waitOutOutage } from "./agent/Outages.js";
import { resetIfIdle, resetSession } from "./agent/SessionReset.js";
import { transcriptOfTurn } from "./agent/TurnTranscript.js";
import { hasNoAttemptsLeft } from "./CrashIsolation.js";
import { assembleTurn } from "./context/AssembleTurn.js";
import { makeLookups } from "./context/Lookups.js";
import { execute, makeAccountStages, withFinalizeStage } from "./Kernel.js";
import { noteAnswered } from "./LastAnswered.js";
import { failureNotice, spendBotBudget } from "./LoopGuards.js";
import { makeTurnFiles } from "./media/TurnFiles.js";
import { type AccountDirectory, peopleServices } from "./people/Directory.js";
import { closeJournal, relayIfHandedOff } from "./people/PeopleTurns.js";
import { makeSessionRouteCache } from "./SessionRoute.js";
import { type ClaimedTurn, claimedTurn, NO_HISTORY, readGroupHistory } from "./TurnContext.js";
import { makeTurnWriter, type TurnWriter } from "./TurnWriter.js";

/** How a run left its record: ended, or with work left in its lane. */
export type RunResult = "ended" | "retry";

export interface TurnRunner {
  /** `merged` are later messages that this turn answers too. */
  readonly run: (
    record: MessageRecord,
    merged: ReadonlyArray<MessageRecord>,
    control: TurnControl,
  ) => Effect.Effect<RunResult, Conflict>;
  /** Ends a record without running its turn, and removes any draft that an earlier run left. */
  readonly abandon: (
    record: MessageRecord,
    status: "dropped" | "dead",
    reason: string,
  ) => Effect.Effect<unknown, Conflict>;
}

export type TurnRunnerNeeds = Storage | Events | AccountDirectory | AgentResources;

interface Failure extends Pick<AgentError, "code" | "notice"> {
  readonly type: "failed" | "dead";
  readonly reason: string;
  readonly inSameCommit?: Changes;
}

export const makeTurnRunner = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
  critical: PreviewServices["critical"],
): Effect.fn.Return<TurnRunner, never, TurnRunnerNeeds> {
  const { now, settings } = account;
  const people = yield* peopleServices;
  const { inbox, sessions, values } = people;
  const applySendingHook = yield* makeApplySendingHook;
  const services = { ...people, account, sendQueue, applySendingHook, critical, useResource: yield* AgentResources };
  const contextServices = { account, values, sessions, lookups: yield* makeLookups(account) };
  const stagesFor = yield* makeAccountStages(account);
  const routes = makeSessionRouteCache(account.id, now);

  /** People get a neutral notice. The record and the log get the reason. */
  const fail = Effect.fnUntraced(function* (
    claimed: ClaimedTurn,
    writer: TurnWriter,
    { type, reason, inSameCommit = [], ...wording }: Failure,
  ): Effect.fn.Return<"ended", Conflict> {
    yield* Effect.annotateLogs(Effect.logError(`A turn failed: ${reason}`), { turn: claimed.record.id, status: type });
    const { payload, changes } = yield* untilStored(failureNotice(services, claimed, wording));
    yield* writer.finishAnyway({ type, reason, payload, inSameCommit: [...changes, ...inSameCommit] });
    return "ended";
  });

  /** Stores what came of the agent's run. */
  const recordOutcome = (
    claimed: ClaimedTurn,
    writer: TurnWriter,
    turn: Turn,
    outcome: AgentOutcome,
    changes: Changes,
  ): Effect.Effect<RunResult | "done", Conflict> => {
    const { attempts, interruptions = 0 } = claimed.record;
    const sent = writer.sent().map(({ text }) => text);
    const withTranscript = (answer: string, id?: string, answeredTo?: string): Changes => {
      const privateTo = answeredTo ?? privateAudienceOf(settings, claimed.last);
      const entries = transcriptOfTurn(
        claimed,
        turn,
        writer.journal(),
        { texts: [...sent, answer], id, privateTo },
        now(),
      );
      return [...changes, sessions.append(claimed.sessionKey, entries, settings.transcriptTurns, now())];
    };
    switch (outcome.type) {
      case "answered": {
        const { payload } = outcome;
        const reason = turn.observeOnly ? "observed" : payload || sent.length > 0 ? "answered" : "no_reply";
        // Scheduled turns that stay silent would soon push what people said out of the transcript.
        const unrecorded = reason === "no_reply" && turn.trigger?.reason === "cron";
        const heard = reason === "answered" && !turn.trigger ? noteAnswered(account, claimed.last) : [];
        const inSameCommit = unrecorded
          ? changes
          : [...withTranscript(payload ? contentAsText(payload) : "", outcome.answerId, payload?.privateTo), ...heard];
        return Effect.matchEffect(writer.finish({ type: "done", reason, payload, inSameCommit }), {
          onSuccess: () => Effect.succeed("done" as const),
          onFailure: (error) => recordOutcome(claimed, writer, turn, outcomeOfFailure(Cause.fail(error)), changes),
        });
      }
      case "stopped": {
        const { reason } = outcome;
        return Effect.as(writer.finishAnyway({ type: "done", reason, inSameCommit: withTranscript("") }), "done");
      }
      case "requeued":
        return Effect.as(writer.defer({ reason: outcome.reason, until: now(), outage: undefined }), "retry");
      case "dropped":
        // Merged messages still wait, so the lane must look again.
        return Effect.as(writer.finishAnyway(outcome), "retry");
      case "failed": {
        // The bot budget and the route are kept, and so is a transcript with steps, which the next turn must know of.
        // Group history and the approval stay open for a retry.
        const inSameCommit = (writer.journal().steps.length > 0 ? withTranscript("") : changes).filter(
          ({ _tag }) => _tag === "PutValue" || _tag === "AppendTranscript",
        );
        const { message: reason, code, notice, outage } = outcome.error;
        const failed = fail(claimed, writer, { type: "failed", reason, code, notice, inSameCommit });
        if (outage === undefined) return failed;
        return Effect.flatMap(waitOutOutage(services, claimed, writer, reason, outage), (waits) =>
          waits ? Effect.succeed<RunResult>("retry") : failed,
        );
      }
      case "crashed":
        if (hasNoAttemptsLeft(claimed.record)) return fail(claimed, writer, { type: "dead", reason: outcome.reason });
        return Effect.logWarning(`Turn ${turn.id} will be tried again, after: ${outcome.reason}`).pipe(
          Effect.zipRight(delayAfter(turnBackoff, attempts - interruptions)),
          Effect.flatMap((delay) => writer.retryLater(outcome.reason, now() + delay)),
          Effect.as("retry"),
        );
      case "lost":
        return outcome.conflict;
    }
  };

  const runTurn = Effect.fnUntraced(function* (
    claimed: ClaimedTurn,
    writer: TurnWriter,
    control: TurnControl,
  ): Effect.fn.Return<RunResult, Conflict> {
    const { record, last, sessionKey } = claimed;
    const notify = (reason: string, text: string, inSameCommit?: Changes): Effect.Effect<RunResult, Conflict> =>
      Effect.as(
        writer.finishAnyway({ type: "done", reason, payload: { text, format: "plain" }, inSameCommit }),
        "ended",
      );
    if (record.command === "stop") return yield* notify("command", notice(settings, "stopped"));
    if (settings.staff || record.command === "handoff") {
      const relayed = yield* relayIfHandedOff(services, claimed);
      if (relayed?.type === "failed") return yield* fail(claimed, writer, { ...relayed, type: "failed" });
      if (relayed)
        return yield* Effect.map(
          writer.finishAnyway(relayed),
          (): RunResult => (relayed.type === "done" ? "ended" : "retry"),
        );
    }
    if (record.command === "new")
      return yield* notify("command", notice(settings, "newSession"), resetSession(services, claimed));

    const budget =
      settings.allowBots && !record.trigger
        ? yield* untilStored(spendBotBudget(account, values, sessionKey, last))
        : [];
    if (budget === "spent")
      return yield* Effect.as(writer.finishAnyway({ type: "dropped", reason: "bot_turn_budget" }), "ended" as const);
    const decided =
      record.command && (yield* untilStored(takeApproval(settings, values, sessionKey, record, account.clockWatch)));
    if (typeof decided === "string") return yield* notify("no_open_approval", decided, budget);
    const agentName = decided?.agent ?? record.agent ?? settings.agent;
    const agent = account.runtimeConfig().agents.get(agentName);
    if (agent === undefined)
      return yield* fail(claimed, writer, { type: "failed", reason: `There is no agent "${agentName}"` });

    if (settings.sessionIdleTimeout) yield* untilStored(resetIfIdle(services, claimed, settings.sessionIdleTimeout));
    const history =
      last.target.kind === "direct" ? NO_HISTORY : yield* untilStored(readGroupHistory(inbox, claimed, now()));
    const route = { target: last.target, agent: agentName, observeOnly: record.observeOnly };
    const routeChanges = record.trigger ? [] : routes.changes(record.conversation, route);
    const changes = [
      ...budget,
      ...routeChanges,
      ...(routeChanges.length > 0 ? learnAliases(account, last) : []),
      ...(decided ? [decided.close] : []),
      ...consume(record, history.records),
    ];
    const approval = decided && { id: decided.id, approved: record.command === "approve" };

    const stages = stagesFor(last.id, sessionKey);
    const admission = { kind: record.observeOnly ? "observeOnly" : "dispatch" } as const;
    const files = makeTurnFiles(account);
    const assemble = assembleTurn(contextServices, claimed, { history, files, agent: agentName, approval });
    const pipeline = execute(stages, {
      admission,
      assemble,
      // The message was stored on arrival, and `changes` commit with the answer.
      record: () => Effect.void,
      dispatch: (turn) =>
        Effect.flatMap(runAgent(services, { claimed, turn, agentName, agent, writer, files, ...control }), (outcome) =>
          recordOutcome(claimed, writer, turn, outcome, changes),
        ),
    });
    const result = yield* withFinalizeStage(
      stages,
      pipeline,
      () => admission,
      () => files.close,
    );
    if (result !== "done") return result;
    if (routeChanges.length > 0) routes.stored(record.conversation, route);
    return "ended";
  });

  /** A triggered turn reads the group's history and leaves it for the next person's turn. */
  const consume = ({ trigger }: InboxRecord, history: ReadonlyArray<InboxRecord>): ReadonlyArray<Change> => {
    const newest = trigger ? undefined : history.at(-1);
    return newest ? [{ _tag: "ConsumeHistory", through: transitionOrThrow(newest, { type: "consumed" }, now()) }] : [];
  };

  return {
    run: (record, merged, control) =>
      Effect.suspend(() => {
        const claimed = claimedTurn(account, record, merged);
        const writer = makeTurnWriter(services, claimed);
        const turn = onExit(runTurn(claimed, writer, control), (exit) =>
          exit._tag === "Failure" && Cause.isInterruptedOnly(exit.cause)
            ? writer.release
            : closeJournal(services, claimed, writer),
        );
        const attributes = { account: account.id, turn: record.id, attempt: record.attempts };
        return account.tracing.span("turn", attributes, turn, record.trace);
      }),
    abandon: (record, type, reason) => {
      const claimed = claimedTurn(account, record, []);
      const writer = makeTurnWriter(services, claimed);
      const conclusion = { reason, inSameCommit: account.connection.fence() };
      const ended =
        type === "dead" ? fail(claimed, writer, { type, ...conclusion }) : writer.finishAnyway({ type, ...conclusion });
      return Effect.zipRight(ended, closeJournal(services, claimed, writer));
    },
  };
});
