// The messages that show an answer while it is being written: creating, updating and replacing them.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { identity } from "effect/Function";
import { appearance, finaliseInPlace, removals, type Unit } from "../../domain/intent/Plan.js";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import type { LiveMessageState } from "../../domain/live/Live.js";
import {
  acceptsPreviews,
  activeDrafts,
  initialLiveState,
  type LiveDraft,
  type LiveEvent,
  type LiveState,
  type Shown,
  storedLiveState,
  transition,
} from "../../domain/live/LiveMachine.js";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { usableReceipt } from "../outbound/CallAdapter.js";
import { obeyPreviewRateLimit } from "../outbound/FailureHandling.js";
import { findLostDraft } from "../outbound/LostDraft.js";
import { partOf, prepareUnits, timeoutOf } from "../outbound/Part.js";
import { quotedBy } from "../outbound/Render.js";
import type { AdapterError, OutboundPart } from "../ports/Adapter.js";
import type { Conflict } from "../ports/store/StoreError.js";
import { flatMapEager, mapEager } from "../runtime/Eager.js";

export type Plan = (units: ReadonlyArray<Unit>) => ReadonlyArray<Unit>;

/** How a durable message edits or removes the drafts, and the state to store with it. */
export interface Replacement {
  readonly plan?: Plan;
  readonly live: LiveMessageState;
  /** One of the drafts may be in the chat, and cannot be removed. */
  readonly strayDraft?: boolean;
}

export interface Drafts {
  /** Whether anything more can be shown. */
  readonly usable: () => boolean;
  /** Whether the reader has stopped the stream. */
  readonly wasCancelled: () => boolean;
  /** The index of the first unit that its draft does not show yet, or -1. */
  readonly firstOutdated: (units: ReadonlyArray<Unit>) => number;
  readonly exists: (position: number) => boolean;
  /** Makes one request, which updates the draft at that position or creates it. */
  readonly show: (position: number, unit: Unit) => Effect.Effect<void, Conflict>;
  /** Another message was sent, so the drafts are no longer last in the conversation. */
  readonly overtaken: () => void;
  /** Replaces the drafts by the message that `store` commits. After an `interim` one, previews go on. */
  readonly replace: <E>(
    payload: ReplyPayload | undefined,
    position: "interim" | "last",
    store: (replacement?: Replacement) => Effect.Effect<void, E>,
  ) => Effect.Effect<void, E>;
}

/** The final answer waits for a preview in flight, so a preview gets less time than a send. */
const LONGEST_REQUEST_MS = 10_000;

export const makeDrafts = (
  account: Account,
  reply: ChannelMessage,
  mode: LiveMessageState["mode"],
  earlier: LiveMessageState | undefined,
  save: (state: LiveMessageState) => Effect.Effect<void, Conflict>,
): Drafts => {
  const { adapter, now } = account;
  const { live } = account.connection.capabilities();
  const stream = adapter.live?.stream;
  const timeoutMs = Math.min(timeoutOf(account), LONGEST_REQUEST_MS);
  const canStream = mode === "native" && live?.nativeStream === true && stream?.supports(reply) === true;
  const canEdit = live?.edit === true && live.delete;
  let state = initialLiveState(mode, canStream, earlier);
  let cancelled = false;
  let newest: { readonly unit: Unit; readonly shown: Shown } | undefined;

  const shownBy = (unit: Unit): Shown => {
    if (newest?.unit !== unit)
      newest = { unit, shown: { appearance: appearance(unit.payload), text: unit.payload.text } };
    return newest.shown;
  };
  /** The text nearly always differs, and is much cheaper to compare than the whole appearance. */
  const shows = (draft: LiveDraft | undefined, unit: Unit): boolean =>
    draft?.text === unit.payload.text && draft.appearance === shownBy(unit).appearance;

  const after = (event: LiveEvent): LiveState => Either.getOrThrowWith(transition(state, event), identity);
  const apply = (event: LiveEvent): void => {
    state = after(event);
  };
  const saveState = Effect.suspend(() => save(storedLiveState(state)));

  const partFor = (index: number, unit: Unit): Effect.Effect<OutboundPart, AdapterError> => {
    const draft = Object.assign({}, unit, { kind: "preview" as const, index });
    return mapEager(prepareUnits(account, reply.id, reply, [draft]), ([prepared = draft]) =>
      partOf(account, { id: reply.id, message: reply }, prepared),
    );
  };

  const request = (
    part: Effect.Effect<OutboundPart, AdapterError>,
    call: (part: OutboundPart) => Effect.Effect<PartReceipt, DeliveryError> | undefined,
  ): Effect.Effect<Either.Either<PartReceipt, DeliveryError>> => {
    const sent = account.callWithin(timeoutMs, () => flatMapEager(part, (made) => call(made) ?? Effect.succeed({})));
    return Effect.matchEffect(account.tracing.span("preview", { turn: reply.id }, sent), {
      onSuccess: (receipt) => Effect.succeed(Either.right(usableReceipt(receipt))),
      onFailure: (error) => {
        if (error.kind === "rate_limit") obeyPreviewRateLimit(account, reply, error);
        return Effect.as(Effect.logDebug(`A preview failed: ${error.message}`), Either.left(error));
      },
    });
  };

  const create = Effect.fnUntraced(function* (unit: Unit): Effect.fn.Return<void, Conflict> {
    const { streaming, created: index } = state;
    apply({ type: "creating", at: now() });
    yield* saveState;
    const result = yield* request(partFor(index, unit), streaming && stream ? stream.start : adapter.send.send);
    apply(
      Either.isRight(result)
        ? { type: "created", receipt: result.right, shown: shownBy(unit), at: now() }
        : { type: "creationFailed", failure: result.left, leavesNothing: streaming && !stream?.finish },
    );
    yield* saveState;
  });

  const update = Effect.fnUntraced(function* (draft: LiveDraft, unit: Unit): Effect.fn.Return<void, Conflict> {
    // Each edit has its own idempotency key, for platforms where an edit is a new event.
    const part = mapEager(partFor(0, unit), (made) => ({ ...made, key: `${account.nextId("edit")}-0` }));
    const result = yield* request(part, (made) =>
      draft.stream ? stream?.update(made, draft.receipt, draft.text ?? "") : adapter.send.edit?.(made, draft.receipt),
    );
    if (Either.isLeft(result)) {
      cancelled = draft.stream === true && result.left.kind === "cancelled";
      return apply({ type: "updateFailed", draft, failure: result.left });
    }
    apply({ type: "updated", draft, receipt: result.right, shown: shownBy(unit) });
    // A stream may get its id late, and the id is needed to remove it after a crash.
    const { platformMessageId = draft.receipt.platformMessageId } = result.right;
    if (platformMessageId !== draft.receipt.platformMessageId) yield* saveState;
  });

  const recoverCreation = Effect.gen(function* () {
    const lost = state.creating;
    // A stream that cannot be finished disappears by itself.
    if (lost?.stream && !stream?.finish) return apply({ type: "absent" });
    if (!lost || lost.stream) return;
    const draft = { message: reply, index: lost.index, at: lost.at, inFlightMs: timeoutMs };
    const found = yield* findLostDraft(account, draft, timeoutMs);
    if (typeof found === "object") apply({ type: "recovered", receipt: found });
    else if (found === "absent") apply({ type: "absent" });
  });

  const suitsInPlace = (payload: ReplyPayload): boolean => {
    const stale = now() - (state.visibleSince ?? now()) > (live?.staleAfterMs ?? Number.POSITIVE_INFINITY);
    const otherTarget = payload.replyToId !== undefined && payload.replyToId !== quotedBy(account, reply);
    const unfinishable = activeDrafts(state).some((draft) => draft.stream) && stream?.finish === undefined;
    return (
      state.canFinalizeInPlace &&
      !stale &&
      !otherTarget &&
      !unfinishable &&
      !payload.attachments?.length &&
      payload.privateTo === undefined &&
      // Some platforms cannot edit a text into a card, and a mention that is edited in notifies nobody.
      !payload.card &&
      !payload.mentions?.length &&
      !payload.origin
    );
  };

  return {
    usable: () =>
      reply.privateTo === undefined && !state.stopped && state.creating === undefined && (state.streaming || canEdit),
    wasCancelled: () => cancelled,
    firstOutdated: (units) => {
      if (!acceptsPreviews(state)) return -1;
      const shown = activeDrafts(state);
      // A stream is one message. What outgrows it waits for the final.
      return units.slice(0, state.streaming ? 1 : units.length).findIndex((unit, position) => {
        const draft = shown[position];
        const spent = (draft?.edits ?? 0) >= (live?.maxEdits ?? Number.POSITIVE_INFINITY) - 1;
        return !spent && !shows(draft, unit);
      });
    },
    exists: (position) => position < activeDrafts(state).length,
    show: (position, unit) => {
      const draft = activeDrafts(state)[position];
      return draft ? update(draft, unit) : create(unit);
    },
    overtaken: () => {
      state = Either.getOrElse(transition(state, { type: "overtaken" }), () => state);
    },
    replace: Effect.fnUntraced(function* (payload, position, store) {
      if (state.created === 0) return yield* store();
      apply({ type: "finalizing" });
      yield* recoverCreation;
      // Where the platform marks a draft as unfinished, the final must edit it even if the text is the same.
      const drafts = live?.marksDrafts
        ? state.drafts.map((draft) => ({ ...draft, appearance: undefined }))
        : state.drafts;
      const inPlace = payload !== undefined && suitsInPlace(payload);
      const plan: Plan = (units) => (inPlace ? finaliseInPlace(units, drafts) : [...units, ...removals(drafts)]);
      const answered = payload !== undefined && !payload.origin;
      const replaced: LiveEvent = {
        type: "replaced",
        next: position === "interim" ? "idle" : answered ? "finalized" : "cancelled",
      };
      yield* store({
        plan: drafts.length === 0 ? undefined : plan,
        live: storedLiveState(after(replaced)),
        strayDraft: state.creating !== undefined,
      });
      apply(replaced);
    }),
  };
};
