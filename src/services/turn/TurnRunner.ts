// Sees one claimed turn to its recorded end. The answer, the transcript and the completion are one commit.
import * as Cause from "effect/Cause";
import type * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import { transitionOrThrow } from "../../domain/inbox/InboxMachine.js";
import { type InboxRecord, isWork } from "../../domain/inbox/InboxRecord.js";
import type { Account } from "../account/Account.js";
import { makeApplySendingHook } from "../outbound/SendingHook.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Turn } from "../ports/Agent.js";
import type { Change, Changes } from "../ports/store/Change.js";
import { Inbox } from "../ports/store/Inbox.js";
import { Sessions } from "../ports/store/Sessions.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { Events } from "../runtime/Events.js";
import { delayAfter, turnBackoff, untilStored } from "../runtime/Retry.js";
import { type Dispatching, dispatch, type Ending, endingAfter } from "./AgentRun.js";
import { takeApproval } from "./Approvals.js";
import { assemble } from "./Assemble.js";
import { heardIn, spoken } from "./Context.js";
import { execute, finalizing } from "./Kernel.js";
import { spendBotBudget } from "./LoopGuards.js";
import { makeSessionRouteCache } from "./SessionRoute.js";
import { makeAccountStages } from "./Stages.js";
import { openTurnSession, type TurnSession, type Work } from "./TurnSession.js";
import type { TurnWriterServices } from "./TurnWriter.js";

export const MAX_TURN_ATTEMPTS = 5;
const HISTORY_LIMIT = 50;

/** What was said later is left for a later turn, unless it is the rest of this message's album. */
const saidBefore = ({ id, message }: Work, context: ReadonlyArray<InboxRecord>): ReadonlyArray<InboxRecord> => {
  const belongs = (record: InboxRecord): boolean =>
    record.id < id || (message.albumId !== undefined && record.message?.albumId === message.albumId);
  return context.slice(0, context.findLastIndex(belongs) + 1);
};

export interface Runner {
  /** `merged` are later events that this turn answers too. It gives false if the turn is to be tried again. */
  readonly run: (
    claimed: Work,
    merged: ReadonlyArray<Work>,
    ended: Deferred.Deferred<Ending>,
  ) => Effect.Effect<boolean, Conflict>;
  /** Ends an event without running it, and removes any draft that an earlier run left. */
  readonly abandon: (record: Work, status: "dropped" | "dead", reason: string) => Effect.Effect<void, Conflict>;
}

export const makeRunner = Effect.fnUntraced(function* (
  account: Account,
  sendQueue: SendQueue,
  critical: Dispatching["critical"],
): Effect.fn.Return<Runner, never, Inbox | Sessions | Values | Events> {
  const { now, settings } = account;
  const sessions = yield* Sessions;
  const values = yield* Values;
  const services: TurnWriterServices = { account, sendQueue, inbox: yield* Inbox, events: yield* Events };
  const applySendingHook = yield* makeApplySendingHook;
  const stagesFor = yield* makeAccountStages(account);
  const notes = makeSessionRouteCache(account.id, now);

  const settle = (
    session: TurnSession,
    turn: Turn,
    ending: Ending,
    changes: Changes,
  ): Effect.Effect<void, Conflict> => {
    const { writer, sessionKey } = session;
    const { attempts, receivedAt, said = [] } = writer.record();
    const withTranscript = (answer: string): Changes => {
      const entries = [heardIn(turn, receivedAt), ...spoken([...said.map(({ text }) => text), answer], now())];
      return [...changes, sessions.append(sessionKey, entries, settings.transcriptTurns, now())];
    };
    switch (ending.type) {
      case "answered": {
        const { payload } = ending;
        const reason = turn.observeOnly ? "observed" : payload || said.length > 0 ? "answered" : "no_reply";
        // Silent heartbeats would soon push what people said out of the transcript.
        const forgotten = reason === "no_reply" && turn.trigger?.reason === "cron";
        const inSameCommit = forgotten ? changes : withTranscript(payload?.text ?? "");
        return session
          .conclude({ status: "done", reason, payload, inSameCommit })
          .pipe(
            Effect.catchTag("InvalidMessage", (error) =>
              settle(session, turn, endingAfter(Cause.fail(error)), changes),
            ),
          );
      }
      case "stopped":
        return session.concludeAnyway({ status: "done", reason: ending.reason, inSameCommit: withTranscript("") });
      case "failed":
        return session.fail(
          "failed",
          ending.error.message,
          ending.error.code,
          changes.filter((change) => change._tag === "PutValue"),
        );
      case "crashed":
        if (attempts >= MAX_TURN_ATTEMPTS) return session.fail("dead", ending.reason);
        return Effect.gen(function* () {
          yield* Effect.logWarning(`Turn ${turn.id} will be tried again, after: ${ending.reason}`);
          const nextAttemptAt = now() + (yield* delayAfter(turnBackoff, attempts));
          yield* untilStored(writer.amend({ status: "pending", reason: ending.reason, nextAttemptAt }, "crashed"));
        });
      case "lost":
        return ending.conflict;
    }
  };

  const runTurn = Effect.fnUntraced(function* (
    session: TurnSession,
    head: Work,
    merged: ReadonlyArray<Work>,
    ended: Deferred.Deferred<Ending>,
  ): Effect.fn.Return<void, Conflict> {
    const { writer, last, sessionKey } = session;
    const tell = (reason: string, text: string, inSameCommit?: Changes): Effect.Effect<void, Conflict> =>
      session.concludeAnyway({ status: "done", reason, payload: { text, format: "plain" }, inSameCommit });
    if (head.command === "stop") return yield* tell("command", "Stopped.");
    if (head.command === "new")
      return yield* tell("command", "Started a new conversation.", [sessions.clear(sessionKey)]);

    const budget = head.trigger ? [] : yield* untilStored(spendBotBudget(account, values, sessionKey, last));
    if (budget === "spent") return yield* session.concludeAnyway({ status: "dropped", reason: "bot_turn_budget" });
    const decided = head.command && (yield* untilStored(takeApproval(values, sessionKey, head, now())));
    if (typeof decided === "string") return yield* tell("no_open_approval", decided, budget);
    const agentName = decided?.agent ?? head.agent ?? settings.agent;
    const agent = account.runtimeConfig().agents.get(agentName);
    if (agent === undefined) return yield* session.fail("failed", `There is no agent "${agentName}"`);

    const changes: Array<Change> = decided ? [...budget, decided.close] : [...budget];
    const sessionRoute = { target: last.target, agent: agentName, observeOnly: head.observeOnly };
    const note = head.trigger ? [] : notes.changes(head.conversation, sessionRoute);
    changes.push(...note);
    const stages = stagesFor(last.id, sessionKey);
    const admission = { kind: head.observeOnly ? "observeOnly" : "dispatch" } as const;
    const overheard =
      last.target.kind === "direct"
        ? Effect.succeed([])
        : services.inbox.history(account.id, head.conversation, HISTORY_LIMIT);
    let through: InboxRecord | undefined;
    const pipeline = execute(stages, {
      admission,
      assemble: Effect.map(untilStored(overheard), (kept) => {
        const context = saidBefore(merged.at(-1) ?? head, kept);
        through = head.trigger ? undefined : context.at(-1);
        through &&= transitionOrThrow(through, { type: "consumed" }, now());
        const messages = [head, ...merged].map(({ message }) => message);
        const approval = decided && { id: decided.id, approved: head.command === "approve" };
        return assemble(account, sessions, {
          record: head,
          sessionKey,
          messages,
          last,
          context,
          agent: agentName,
          approval,
        });
      }),
      // The event itself was stored on arrival. What is left to record commits with the answer.
      record: () => Effect.sync(() => void (through && changes.push({ _tag: "ConsumeHistory", through }))),
      dispatch: (turn) =>
        Effect.flatMap(
          dispatch({ applySendingHook, critical, writer, agentName, agent, ended, ...services }, turn),
          (ending) => settle(session, turn, ending, changes),
        ),
    });
    yield* finalizing(
      stages,
      pipeline,
      () => admission,
      () => Effect.void,
    );
    if (note.length > 0 && writer.record().status === "done") notes.stored(head.conversation, sessionRoute);
  });

  return {
    run: (head, merged, ended) =>
      Effect.suspend(() => {
        const session = openTurnSession(services, values, head, merged);
        // A clean shutdown gives the attempt back. If this write fails, it counts as a crash.
        const refund = Effect.suspend(() => {
          const { status, attempts } = session.writer.record();
          return status === "running"
            ? Effect.ignore(session.writer.amend({ status: "pending", attempts: attempts - 1 }, "shut down"))
            : Effect.void;
        });
        const turn = runTurn(session, head, merged, ended).pipe(
          Effect.onInterrupt(() => refund),
          Effect.map(() => !isWork(session.writer.record())),
        );
        return account.tracing.span(
          "turn",
          { account: account.id, turn: head.id, attempt: head.attempts },
          turn,
          head.trace,
        );
      }),
    abandon: (record, status, reason) => {
      const session = openTurnSession(services, values, record, []);
      return status === "dead" ? session.fail(status, reason) : session.concludeAnyway({ status, reason });
    },
  };
});
