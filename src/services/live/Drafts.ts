// The messages that show an answer while it is being written: making them, updating them, and handing them over.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import { appearance, finaliseInPlace, removals, type ShownDraft, type Unit } from "../../domain/intent/Plan.js";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import type { LiveMessageState } from "../../domain/live/Live.js";
import type { DeliveryError } from "../../domain/message/Failure.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { PartReceipt } from "../../domain/message/Receipt.js";
import type { Account } from "../account/Account.js";
import { usableReceipt } from "../outbound/CallAdapter.js";
import { obeyRateLimit } from "../outbound/FailureHandling.js";
import { partOf, prepareUnits, recoveryOf, timeoutOf } from "../outbound/Part.js";
import { quotedBy, renderLiteral } from "../outbound/Render.js";
import type { AdapterError, OutboundPart } from "../ports/Adapter.js";
import type { Conflict } from "../ports/store/StoreError.js";

export type Plan = (units: ReadonlyArray<Unit>) => ReadonlyArray<Unit>;

/** How the next message deals with the drafts, and the state to store with it. */
export interface HandOver {
  readonly plan?: Plan;
  readonly live?: LiveMessageState;
}

export interface Drafts {
  /** Whether anything more can be shown. */
  readonly usable: () => boolean;
  /** The first of these units that the drafts do not show yet. */
  readonly firstBehind: (units: ReadonlyArray<Unit>) => number;
  /** One request, which brings that draft up to date or makes it. */
  readonly show: (position: number, unit: Unit) => Effect.Effect<void, Conflict>;
  /** Something else was sent, so a draft would no longer be the conversation's last word. */
  readonly overtaken: () => void;
  /** `release` follows the commit of the message that takes over. */
  readonly handOver: (payload: ReplyPayload | undefined) => Effect.Effect<HandOver>;
  readonly release: () => void;
}

interface LiveDraft extends ShownDraft {
  readonly text?: string;
  readonly edits?: number;
}

/** A preview is not worth keeping the final waiting for long. */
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
  // What an interrupted run had appended to a stream is not known, so that one can only be removed.
  let drafts: ReadonlyArray<LiveDraft> = (earlier?.drafts ?? []).map((draft) =>
    draft.stream ? { ...draft, retired: true } : draft,
  );
  let { creating, created = 0, visibleSince }: Partial<LiveMessageState> = earlier ?? {};
  // An edit by an interrupted run may yet land, and would overwrite a final made in place.
  let inPlace = drafts.length === 0 && creating === undefined;
  let streaming =
    mode === "native" && live?.nativeStream === true && drafts.length === 0 && stream?.supports(reply) === true;
  let stopped = false;

  const active = (): ReadonlyArray<LiveDraft> => drafts.filter((draft) => !draft.retired);
  const canEdit = live?.edit === true && live.delete;

  const state = (phase: LiveMessageState["phase"]): LiveMessageState => ({
    mode,
    phase,
    drafts: drafts.map(({ receipt, stream: isStream, retired }) => ({ receipt, stream: isStream, retired })),
    creating,
    created,
    visibleSince,
    canFinalizeInPlace: inPlace,
  });

  const partFor = (index: number, unit: Unit, since?: number): Effect.Effect<OutboundPart, AdapterError> => {
    const doubt = since === undefined ? undefined : { since, deadline: since + timeoutMs, attempts: 1, lookups: 0 };
    const draft = { ...unit, kind: "preview" as const, index };
    return Effect.map(prepareUnits(account, reply.id, reply, [draft]), ([prepared = draft]) =>
      partOf(account, { id: reply.id, message: reply, doubt }, prepared),
    );
  };

  const request = (
    part: Effect.Effect<OutboundPart, AdapterError>,
    call: (part: OutboundPart) => Effect.Effect<PartReceipt, DeliveryError> | undefined,
  ): Effect.Effect<Either.Either<PartReceipt, DeliveryError>> =>
    account
      .callWithin(timeoutMs, () => Effect.flatMap(part, (made) => call(made) ?? Effect.succeed({})))
      .pipe(
        (sent) => account.tracing.span("preview", { turn: reply.id }, sent),
        Effect.map(usableReceipt),
        Effect.tapError((error) => {
          if (error.kind === "rate_limit") obeyRateLimit(account, { message: reply }, error);
          return Effect.logDebug(`A preview failed: ${error.message}`);
        }),
        Effect.either,
      );

  /** A stream that fails gives way to an edited draft. A draft that fails is not tried again. */
  const giveUp = (error: DeliveryError, wasStream: boolean): void => {
    if (error.kind === "rate_limit") return;
    if (wasStream) streaming = false;
    else stopped = true;
  };

  const create = Effect.fnUntraced(function* (unit: Unit): Effect.fn.Return<void, Conflict> {
    const asStream = streaming;
    creating = { index: created++, at: now(), stream: asStream };
    yield* save(state("previewing"));
    const result = yield* request(partFor(creating.index, unit), asStream && stream ? stream.start : adapter.send.send);
    if (Either.isLeft(result)) {
      // One that may exist stays on record, and is never made again without a key.
      if (result.left.certainty === "not_sent" || (asStream && !stream?.finish)) creating = undefined;
      giveUp(result.left, asStream);
    } else {
      creating = undefined;
      visibleSince ??= now();
      stopped = !asStream && result.right.platformMessageId === undefined;
      const shown = { appearance: appearance(unit.payload), text: unit.payload.text };
      if (!stopped) drafts = [...drafts, { receipt: result.right, stream: asStream || undefined, ...shown }];
    }
    yield* save(state("previewing"));
  });

  const update = Effect.fnUntraced(function* (draft: LiveDraft, unit: Unit): Effect.fn.Return<void, Conflict> {
    // Each edit has a key of its own, for platforms where an edit is an event.
    const part = Effect.map(partFor(0, unit), (made) => ({ ...made, key: `${account.nextId("edit")}-0` }));
    const result = yield* request(part, (made) =>
      draft.stream ? stream?.update(made, draft.receipt, draft.text ?? "") : adapter.send.edit?.(made, draft.receipt),
    );
    const edits = (draft.edits ?? 0) + 1;
    let next: LiveDraft;
    if (Either.isRight(result)) {
      next = {
        ...draft,
        receipt: { ...draft.receipt, ...result.right },
        appearance: appearance(unit.payload),
        text: unit.payload.text,
        edits,
      };
    } else {
      giveUp(result.left, draft.stream === true);
      const retired = draft.stream && !streaming;
      if (!draft.stream) inPlace = false;
      next = { ...draft, retired };
    }
    drafts = drafts.map((other) => (other === draft ? next : other));
    // A stream may get its id late, and after a crash it can be removed only by that.
    if (next.receipt.platformMessageId !== draft.receipt.platformMessageId) yield* save(state("previewing"));
  });

  /** Finds a draft whose creation had no answer, so that it can be removed. With no key or lookup it stays. */
  const recoverCreation = Effect.gen(function* () {
    const lost = creating;
    const [unit] = lost && !lost.stream ? renderLiteral(account, reply, "…") : [];
    if (!lost || !unit || !account.connection.online()) return;
    const result = yield* request(partFor(lost.index, unit, lost.at), (part) => {
      const { keyWindowMs = 0, lookup } = recoveryOf(account, part);
      if (now() + timeoutMs <= lost.at + keyWindowMs) return adapter.send.send(part);
      const asked = lookup === "exact" ? adapter.send.reconcileUnknownSend?.(part) : undefined;
      return asked && Effect.map(asked, (found) => (found.status === "sent" ? found.receipt : {}));
    });
    const receipt = Either.getOrUndefined(result);
    if (receipt?.platformMessageId === undefined) return;
    drafts = [...drafts, { receipt, retired: true }];
    creating = undefined;
  });

  const suitsInPlace = (payload: ReplyPayload): boolean => {
    const stale = now() - (visibleSince ?? now()) > (live?.staleAfterMs ?? Number.POSITIVE_INFINITY);
    const otherTarget = payload.replyToId !== undefined && payload.replyToId !== quotedBy(account, reply);
    const unfinishable = active().some((draft) => draft.stream) && stream?.finish === undefined;
    return inPlace && !stale && !otherTarget && !unfinishable && !payload.attachments?.length && !payload.origin;
  };

  return {
    usable: () => !stopped && creating === undefined && (streaming || canEdit),
    firstBehind: (units) => {
      const shown = active();
      // A stream is one message. What outgrows it waits for the final.
      return units.slice(0, streaming ? 1 : units.length).findIndex((unit, position) => {
        const draft = shown[position];
        const spent = (draft?.edits ?? 0) >= (live?.maxEdits ?? Number.POSITIVE_INFINITY) - 1;
        return draft?.appearance !== appearance(unit.payload) && !spent;
      });
    },
    show: (position, unit) => {
      const draft = active()[position];
      return draft ? update(draft, unit) : create(unit);
    },
    overtaken: () => {
      if (drafts.length > 0 || creating) inPlace = false;
    },
    handOver: (payload) => {
      if (created === 0) return Effect.succeed({});
      return Effect.map(recoverCreation, () => {
        const handed = live?.marksDrafts ? drafts.map((draft) => ({ ...draft, appearance: undefined })) : drafts;
        const finalised = payload !== undefined && suitsInPlace(payload);
        const plan: Plan = (units) => (finalised ? finaliseInPlace(units, handed) : [...units, ...removals(handed)]);
        const after = {
          ...state(payload && !payload.origin ? "finalized" : "cancelled"),
          drafts: [],
          creating: undefined,
        };
        return { plan: handed.length === 0 ? undefined : plan, live: after };
      });
    },
    release: () => {
      drafts = [];
      creating = undefined;
      visibleSince = undefined;
      inPlace = true;
    },
  };
};
