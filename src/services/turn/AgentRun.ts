// Runs an agent for one turn, with its previews, until it answers, fails, runs out of time or is stopped.

import * as Cause from "effect/Cause";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as FiberId from "effect/FiberId";
import * as Option from "effect/Option";
import * as Runtime from "effect/Runtime";
import type { InvalidMessage, ReplyPayload } from "../../domain/intent/SendRequest.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import {
  keepPreviewing,
  keepTyping,
  makeLatest,
  type PreviewParts,
  QUICK_ANSWER_MS,
  stopTyping,
} from "../live/Preview.js";
import { attachmentHash } from "../outbound/Attachments.js";
import type { ApplySendingHook } from "../outbound/SendingHook.js";
import type { AgentService, Turn } from "../ports/Agent.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { makeMutex } from "../runtime/Mutex.js";
import { type Listener, listen } from "./AgentEvents.js";
import { openApproval } from "./Approvals.js";
import type { Entry, TurnWriter, TurnWriterServices } from "./TurnWriter.js";

export type Ending =
  | { readonly type: "answered"; readonly payload: ReplyPayload | undefined }
  | { readonly type: "stopped"; readonly reason: string }
  | { readonly type: "failed"; readonly error: AgentError }
  /** Something that nobody classified. The turn is tried again. */
  | { readonly type: "crashed"; readonly reason: string }
  | { readonly type: "lost"; readonly conflict: Conflict };

type Problem = AgentError | InvalidMessage | Conflict;

export const endingAfter = (cause: Cause.Cause<Problem>): Ending => {
  const problem = Option.getOrUndefined(Cause.failureOption(cause));
  switch (problem?._tag) {
    case "AgentError":
      return { type: "failed", error: problem };
    case "InvalidMessage":
      return { type: "failed", error: new AgentError({ message: `The answer cannot be sent: ${problem.message}` }) };
    case "Conflict":
      return { type: "lost", conflict: problem };
    default:
      return { type: "crashed", reason: String(Cause.squash(cause)).slice(0, 500) };
  }
};

export interface Dispatching extends TurnWriterServices {
  readonly applySendingHook: ApplySendingHook;
  readonly critical: PreviewParts["critical"];
  readonly writer: TurnWriter;
  readonly agentName: string;
  readonly agent: AgentService;
  /** Completing this ends the turn, whatever the agent is doing. */
  readonly ended: Deferred.Deferred<Ending>;
}

/** Once this has given an ending, nothing of the turn writes or reaches the platform, and the writer is the caller's. */
export const dispatch = (parts: Dispatching, turn: Turn): Effect.Effect<Ending> =>
  Effect.suspend(() => {
    const { account, sendQueue, writer, ended } = parts;
    const { live: mode, turnTimeout } = account.settings;
    const { conversation, said: saidBefore = [] } = writer.record();
    const alone = makeMutex();
    const latest = makeLatest();
    const unrepeated = [...saidBefore];
    let over = false;
    let typed = false;
    let wrote = false;

    const exclusive = <E>(work: Effect.Effect<void, E>): Effect.Effect<void, E> =>
      Effect.suspend(() => {
        wrote = true;
        return alone(Effect.suspend(() => (over ? Effect.void : work)));
      });

    /** Uses up one of an interrupted run's messages, if this is one of them. */
    const isRepeat = (text: string, mark: string | undefined): boolean => {
      const index = unrepeated.findIndex((earlier) => earlier.text === text && earlier.mark === mark);
      return index !== -1 && unrepeated.splice(index, 1).length > 0;
    };

    /** `mark` tells the message from others with the same text. */
    const sendOnce = (entry: Omit<Entry, "patch">, mark: string | undefined): Effect.Effect<void, Problem> => {
      const text = entry.payload?.text?.trim() ?? "";
      if (turn.observeOnly || isRepeat(text, mark)) return Effect.void;
      return exclusive(
        Effect.suspend(() =>
          writer.write({ ...entry, patch: { said: [...(writer.record().said ?? []), { text, mark }] } }),
        ),
      );
    };

    const say = (payload: ReplyPayload): Effect.Effect<void, Problem> => {
      const file = payload.attachments?.[0];
      if (file === undefined) return sendOnce({ payload, replacesDrafts: true }, undefined);
      return Effect.flatMap(attachmentHash(file), (hash) => sendOnce({ payload }, hash));
    };

    const ask = (id: string, text: string): Effect.Effect<void, Problem> => {
      const { code, prompt, change } = openApproval(turn, { id, agent: parts.agentName }, text, account.now());
      // Some platforms ration what a bot says unasked, so the question keeps the message's reply token.
      const context = writer.record().message?.replyContext;
      const payload = { ...prompt, relation: { kind: "system", reason: "approval", context } as const };
      return sendOnce({ payload, replacesDrafts: true, inSameCommit: [change] }, code);
    };

    /** The answer, less what has been sent of it already. */
    const unsaid = (payload: ReplyPayload | undefined): Effect.Effect<ReplyPayload | undefined, Problem> => {
      const said = writer.record().said ?? [];
      if (turn.observeOnly) return Effect.succeed(undefined);
      if (payload === undefined || said.length === 0) return Effect.succeed(payload);
      const isNew = (hash: string): boolean => !said.some(({ mark }) => mark === hash);
      const blocks = said.filter(({ mark }) => mark === undefined).map(({ text }) => text);
      const whole = payload.text?.trim();
      const repeated =
        !payload.buttons?.length &&
        (whole === blocks.at(-1) || whole === blocks.join("\n\n") || isRepeat(whole ?? "", undefined));
      const text = repeated ? undefined : payload.text;
      return Effect.map(
        Effect.filter(payload.attachments ?? [], (item) => Effect.map(attachmentHash(item), isNew)),
        (attachments) =>
          text || attachments.length > 0 || payload.poll || payload.reaction || payload.buttons
            ? { ...payload, text, attachments }
            : undefined,
      );
    };

    const listener: Listener<Problem> = {
      byBlock: mode === "block",
      onText: latest.setText,
      onProgress: latest.addProgress,
      say,
      ask,
    };
    const end = (ending: Ending): void => Deferred.unsafeDone(ended, Effect.succeed(ending));

    const agent = Effect.flatMap(listen(parts.agent, turn, listener), unsaid).pipe(
      Effect.exit,
      Effect.map((exit) =>
        end(Exit.isSuccess(exit) ? { type: "answered", payload: exit.value } : endingAfter(exit.cause)),
      ),
    );

    let typing: Fiber.RuntimeFiber<void> | undefined;
    const showSignsOfLife = Effect.gen(function* () {
      // Nobody is waiting for a triggered turn, and its silence must leave no sign.
      if (turn.observeOnly || turn.trigger || over) return;
      const reply = writer.reply();
      typing = yield* Effect.fork(keepTyping(account, reply, () => (typed = true)));
      // Another bot would take a draft's first words for the answer.
      if (mode !== "off" && mode !== "block" && !turn.sender.isBot) {
        const drafts = writer.drafts();
        sendQueue.onAccept.set(conversation, drafts.overtaken);
        const previews = keepPreviewing({ ...parts, reply, mode, latest, drafts, exclusive });
        yield* Effect.catchAll(previews, (conflict) => Effect.sync(() => end({ type: "lost", conflict })));
      }
      yield* Fiber.await(typing);
    });

    // A preview in flight is seen through before its fiber is stopped, or its draft would be lost track of.
    const quieten = Effect.suspend(() => {
      over = true;
      if (typing === undefined && !wrote) return Effect.void;
      const stopped = typing ? Fiber.interrupt(typing) : Effect.void;
      return Effect.zipRight(
        stopped,
        alone(Effect.suspend(() => (typed ? stopTyping(account, writer.reply()) : Effect.void))),
      );
    });

    const tooLong = (): void =>
      end({ type: "failed", error: new AgentError({ message: `The turn took longer than ${turnTimeout / 1000} s` }) });

    // Nothing that is started here is waited for, since an agent may be past interrupting.
    const begin = Effect.zipWith(
      Effect.forkDaemon(Effect.interruptible(agent)),
      Effect.interruptible(Effect.runtime<never>()),
      (fiber, runtime) => {
        const undo: Array<() => void> = [
          () => fiber.unsafePoll() ?? fiber.unsafeInterruptAsFork(FiberId.none),
          account.deadlines.after(turnTimeout, tooLong),
          account.deadlines.after(QUICK_ANSWER_MS, () => {
            const shown = Runtime.runFork(runtime, showSignsOfLife);
            undo.push(() => shown.unsafeInterruptAsFork(FiberId.none));
          }),
        ];
        return undo;
      },
    );

    return Effect.acquireUseRelease(
      begin,
      () => Effect.zipLeft(Deferred.await(ended), quieten),
      (undo) => {
        over = true;
        sendQueue.onAccept.delete(conversation);
        for (const step of undo) step();
        return Effect.void;
      },
    );
  });
