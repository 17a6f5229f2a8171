// When a turn's drafts and typing are refreshed. Work here follows the clock, however many pieces an agent sends.

import * as Effect from "effect/Effect";
import type { Unit } from "../../domain/intent/Plan.js";
import type { LiveMessageState } from "../../domain/live/Live.js";
import { type ChannelMessage, conversationKey } from "../../domain/message/Message.js";
import { NO_REPLY } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../account/Account.js";
import { obeyRateLimit } from "../outbound/FailureHandling.js";
import { renderUnits } from "../outbound/Render.js";
import type { ApplySendingHook } from "../outbound/SendingHook.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { inSteps } from "../runtime/InSteps.js";
import type { Drafts } from "./Drafts.js";

/** An answer that comes sooner than this gets no preview and no typing. */
export const QUICK_ANSWER_MS = 500;

const DEFAULT_INTERVAL_MS = 1000;
const BUSY_RETRY_MS = 250;
const PROGRESS_LINES = 5;
const PROGRESS_LINE_LENGTH = 200;
/** Each refresh renders all that is shown, so what lies past this waits for the final. */
const MAX_PREVIEW_LENGTH = 40_000;
const TYPING_TIMEOUT_MS = 5000;

/** The newest of what the agent has said. Older states are never shown. */
export interface Latest {
  readonly setText: (text: string) => void;
  readonly addProgress: (line: string) => void;
  readonly changed: Effect.Latch;
  readonly read: () => { readonly text: string; readonly progress: ReadonlyArray<string> };
}

export const makeLatest = (): Latest => {
  const changed = Effect.unsafeMakeLatch(false);
  let text = "";
  let progress: ReadonlyArray<string> = [];
  // Progress under an answer is news only until the answer moves on.
  let progressIsNews = false;
  return {
    changed,
    read: () => ({ text, progress: progressIsNews || text === "" ? progress : [] }),
    setText: (next) => {
      text = next;
      progressIsNews = false;
      changed.unsafeOpen();
    },
    addProgress: (line) => {
      const short = [
        ...line
          .slice(0, 2 * PROGRESS_LINE_LENGTH)
          .replace(/\s+/g, " ")
          .trim(),
      ].slice(0, PROGRESS_LINE_LENGTH);
      progress = [...progress, short.join("")].slice(-PROGRESS_LINES);
      progressIsNews = true;
      changed.unsafeOpen();
    },
  };
};

export interface PreviewParts {
  readonly account: Account;
  readonly sendQueue: SendQueue;
  readonly applySendingHook: ApplySendingHook;
  readonly reply: ChannelMessage;
  readonly mode: LiveMessageState["mode"];
  readonly latest: Latest;
  readonly drafts: Drafts;
  /** Has a clean stop wait for this, or the draft that it makes would be lost track of. */
  readonly critical: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E>;
  /** Serialises previews with the turn's own messages, and runs nothing once the turn has ended. */
  readonly exclusive: (work: Effect.Effect<void, Conflict>) => Effect.Effect<void, Conflict>;
}

const bodyOf = ({ account, latest, mode }: PreviewParts): ChannelMessage["body"] => {
  const { text, progress } = latest.read();
  // A piece may end in half a character, or in what could still become NO_REPLY.
  const whole = text.slice(0, MAX_PREVIEW_LENGTH).replace(/[\uD800-\uDBFF]$/, "");
  if (mode === "progress" || NO_REPLY.startsWith(whole.trim())) {
    return { text: progress.map((line) => `… ${line}`).join("\n"), format: "plain" };
  }
  const folded = account.connection.capabilities().live?.progress && mode === "partial" ? progress.at(-1) : undefined;
  return { text: folded === undefined ? whole : `${whole}\n\n… ${folded.replace(/[!-/:-@[-`{-~]/g, "\\$&")}` };
};

export const keepPreviewing = Effect.fnUntraced(function* (parts: PreviewParts): Effect.fn.Return<void, Conflict> {
  const { account, sendQueue, applySendingHook, reply, latest, drafts } = parts;
  const conversation = conversationKey(reply.target);
  const intervalMs = account.connection.capabilities().live?.intervalMs ?? DEFAULT_INTERVAL_MS;
  const isClear = (): boolean => account.connection.online() && !sendQueue.lanes.has(conversation);

  let rendered: { readonly text: string; readonly units: ReadonlyArray<Unit> } | undefined;
  const render = Effect.gen(function* () {
    const body = bodyOf(parts);
    if (rendered?.text === body.text) return rendered.units;
    const message = yield* applySendingHook({ message: { ...reply, body }, preview: true });
    const units = message ? yield* inSteps(renderUnits(account, message), account.now, String) : [];
    rendered = { text: body.text, units };
    return units;
  }).pipe(Effect.orElseSucceed((): ReadonlyArray<Unit> => []));

  const refresh = Effect.gen(function* () {
    if (!isClear()) return;
    latest.changed.unsafeClose();
    const units = yield* render;
    const position = drafts.firstBehind(units);
    const unit = units[position];
    if (unit === undefined) return;
    const isLastWord = !(yield* sendQueue.hasWaiting(conversation)) && isClear();
    if (isLastWord && account.rateLimiter.tryTake(reply.target, "preview"))
      yield* parts.critical(drafts.show(position, unit));
    if (drafts.firstBehind(units) !== -1) latest.changed.unsafeOpen();
  });

  while (drafts.usable()) {
    yield* latest.changed.await;
    const clear = isClear();
    if (clear) yield* parts.exclusive(refresh);
    yield* Effect.sleep(clear ? intervalMs : BUSY_RETRY_MS);
  }
});

/** Shows typing until it is interrupted. `onShown` is told once there is something to stop. */
export const keepTyping = (account: Account, reply: ChannelMessage, onShown: () => void): Effect.Effect<void> => {
  const typing = account.adapter.live?.typing;
  const lastsMs = account.connection.capabilities().live?.typingMs;
  if (typing === undefined || lastsMs === undefined) return Effect.void;
  return Effect.gen(function* () {
    const permitted = account.connection.online() && account.rateLimiter.tryTake(reply.target, "typing");
    if (!permitted) return yield* Effect.sleep(DEFAULT_INTERVAL_MS);
    onShown();
    yield* Effect.catchAll(
      account.callWithin(TYPING_TIMEOUT_MS, () => typing(reply)),
      (error) => Effect.sync(() => error.kind === "rate_limit" && obeyRateLimit(account, { message: reply }, error)),
    );
    yield* Effect.sleep(lastsMs * 0.9);
  }).pipe(Effect.forever);
};

export const stopTyping = (account: Account, reply: ChannelMessage): Effect.Effect<void> =>
  Effect.ignore(account.callWithin(TYPING_TIMEOUT_MS, () => account.adapter.live?.stopTyping?.(reply) ?? Effect.void));
