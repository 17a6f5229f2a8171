// Refreshes a turn's drafts and typing indicator on a timer, so the cost does not grow with the agent's tokens.

import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Scope from "effect/Scope";
import type { Unit } from "../../domain/intent/Plan.js";
import type { LiveMessageState } from "../../domain/live/Live.js";
import { makeGrowingParser } from "../../domain/markdown/growing.js";
import { type ChannelMessage, conversationKey } from "../../domain/message/Message.js";
import { escapePunctuation, truncate } from "../../domain/Text.js";
import { withoutPossibleMarker } from "../../domain/turn/Silence.js";
import type { Account } from "../account/Account.js";
import { obeyPreviewRateLimit } from "../outbound/FailureHandling.js";
import { renderUnits } from "../outbound/Render.js";
import type { ApplySendingHook } from "../outbound/SendingHook.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { flatMapEager } from "../runtime/Eager.js";
import { inSteps } from "../runtime/InSteps.js";
import type { Drafts } from "./Drafts.js";
import type { LatestOutput } from "./LatestOutput.js";

/** An answer that comes sooner than this gets no preview and no typing. */
export const QUICK_ANSWER_MS = 500;

const DEFAULT_INTERVAL_MS = 1000;
const BUSY_RETRY_MS = 250;
/** Each refresh renders all that is shown, so what lies past this waits for the final. */
const MAX_PREVIEW_LENGTH = 40_000;
const TYPING_TIMEOUT_MS = 5000;

export interface PreviewServices {
  readonly account: Account;
  readonly sendQueue: SendQueue;
  readonly applySendingHook: ApplySendingHook;
  /** Makes a clean shutdown wait for the request, so that the draft it creates gets recorded. */
  readonly critical: <A, E>(work: Effect.Effect<A, E>) => Effect.Effect<A, E>;
}

export interface Preview {
  readonly reply: ChannelMessage;
  readonly mode: LiveMessageState["mode"];
  readonly latest: LatestOutput;
  readonly drafts: Drafts;
  /** Serialises previews with the turn's own messages, and runs nothing once the turn has ended. */
  readonly exclusive: (work: Effect.Effect<void, Conflict>) => Effect.Effect<void, Conflict>;
}

const bodyOf = (account: Account, { latest, mode }: Preview): ChannelMessage["body"] => {
  const { text, progress } = latest.read();
  // A piece may end in half a character, or in what could still become NO_REPLY.
  const whole = withoutPossibleMarker(truncate(text, MAX_PREVIEW_LENGTH));
  if (mode === "progress" || whole.trim() === "") {
    return { text: progress.map((line) => `… ${line}`).join("\n"), format: "plain" };
  }
  const folded = account.connection.capabilities().live?.progress && mode === "partial" ? progress.at(-1) : undefined;
  return { text: folded === undefined ? whole : `${whole}\n\n… ${escapePunctuation(folded)}` };
};

const keepPreviewing = Effect.fnUntraced(function* (
  { account, sendQueue, applySendingHook, critical }: PreviewServices,
  preview: Preview,
): Effect.fn.Return<void, Conflict> {
  const { reply, latest, drafts } = preview;
  const conversation = conversationKey(reply.target);
  const intervalMs = account.connection.capabilities().live?.intervalMs ?? DEFAULT_INTERVAL_MS;
  const laneIsIdle = (): boolean => account.connection.online() && !sendQueue.lanes.has(conversation);

  const parse = makeGrowingParser();
  let rendered: { readonly text: string; readonly units: ReadonlyArray<Unit> } | undefined;
  const render = (): Effect.Effect<ReadonlyArray<Unit>> => {
    const body = bodyOf(account, preview);
    if (rendered?.text === body.text) return Effect.succeed(rendered.units);
    const units = flatMapEager(applySendingHook({ message: { ...reply, body }, preview: true }), (message) =>
      message ? inSteps(renderUnits(account, message, parse), account.now, String) : Effect.succeed([]),
    );
    return Effect.match(units, {
      onFailure: () => [],
      onSuccess: (units) => {
        rendered = { text: body.text, units };
        return units;
      },
    });
  };

  const refresh = Effect.gen(function* () {
    if (!laneIsIdle()) return;
    latest.changed.unsafeClose();
    const units = yield* render();
    const position = drafts.firstOutdated(units);
    const unit = units[position];
    if (unit === undefined) return;
    // A new draft must not overtake a stored send. An edit changes no order, so it does not ask the store.
    const wouldOvertake = !drafts.exists(position) && (yield* sendQueue.hasWaiting(conversation));
    if (!wouldOvertake && laneIsIdle() && account.rateLimiter.tryTake(reply.target, "preview"))
      yield* critical(drafts.show(position, unit));
    if (drafts.firstOutdated(units) !== -1) latest.changed.unsafeOpen();
  });

  while (drafts.usable()) {
    yield* latest.changed.await;
    const idle = laneIsIdle();
    if (idle) yield* preview.exclusive(refresh);
    if (drafts.wasCancelled()) return;
    yield* Effect.sleep(idle ? intervalMs : BUSY_RETRY_MS);
  }
});

/** Previews are optional, so a defect in one is logged and the turn goes on without them. */
const forkLogged = (work: Effect.Effect<unknown>, scope: Scope.Scope): Effect.Effect<unknown> =>
  Effect.forkIn(
    Effect.catchAllDefect(work, (defect) => Effect.logError("A preview failed", defect)),
    scope,
  );

export interface PreviewListeners {
  /** The turn's record was changed elsewhere. */
  readonly onLost: (conflict: Conflict) => void;
  /** The reader pressed the platform's own Stop button. */
  readonly onCancelled: () => void;
}

/** Keeps the drafts up to date until the scope closes. */
export const showPreviews = Effect.fnUntraced(function* (
  services: PreviewServices,
  preview: Preview,
  { onLost, onCancelled }: PreviewListeners,
  scope: Scope.Scope,
): Effect.fn.Return<void> {
  const { onAccept } = services.sendQueue;
  const conversation = conversationKey(preview.reply.target);
  yield* Scope.addFinalizer(
    scope,
    Effect.sync(() => onAccept.delete(conversation)),
  );
  onAccept.set(conversation, preview.drafts.overtaken);
  yield* forkLogged(
    Effect.match(keepPreviewing(services, preview), {
      onFailure: onLost,
      onSuccess: () => preview.drafts.wasCancelled() && onCancelled(),
    }),
    scope,
  );
});

/** Shows the typing indicator until the scope closes, except while `isNeedless`. */
export const showTyping = Effect.fnUntraced(function* (
  account: Account,
  reply: ChannelMessage,
  isNeedless: () => boolean,
  scope: Scope.Scope,
): Effect.fn.Return<void> {
  const { typing, stopTyping } = account.adapter.live ?? {};
  const lastsMs = account.connection.capabilities().live?.typingMs;
  if (typing === undefined || lastsMs === undefined) return;
  let shown = false;
  // A shutdown does not wait for this request: the indicator expires by itself.
  yield* Scope.addFinalizerExit(scope, (exit) =>
    shown && stopTyping && Exit.isSuccess(exit)
      ? Effect.ignore(account.callWithin(TYPING_TIMEOUT_MS, () => stopTyping(reply)))
      : Effect.void,
  );
  const refresh = Effect.gen(function* () {
    if (isNeedless()) return yield* Effect.sleep(lastsMs * 0.9);
    const permitted = account.connection.online() && account.rateLimiter.tryTake(reply.target, "typing");
    if (!permitted) return yield* Effect.sleep(DEFAULT_INTERVAL_MS);
    shown = true;
    yield* Effect.catchAll(
      account.callWithin(TYPING_TIMEOUT_MS, () => typing(reply)),
      (error) => Effect.sync(() => error.kind === "rate_limit" && obeyPreviewRateLimit(account, reply, error)),
    );
    yield* Effect.sleep(lastsMs * 0.9);
  });
  yield* forkLogged(Effect.forever(refresh), scope);
});
