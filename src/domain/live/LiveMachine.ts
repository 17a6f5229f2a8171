// The state machine of a turn's drafts: idle, previewing, finalizing, and then finalized or cancelled.
import * as Either from "effect/Either";
import { IllegalTransition } from "../IllegalTransition.js";
import type { DeliveryFailure } from "../message/Failure.js";
import type { PartReceipt } from "../message/Receipt.js";
import type { Draft, LiveMessageState, LivePhase } from "./Live.js";

/** What a draft shows now. `appearance` is compared with the next rendering, to skip edits that change nothing. */
export interface Shown {
  readonly appearance?: string;
  readonly text?: string;
}

export interface LiveDraft extends Draft, Shown {
  readonly edits?: number;
}

/** The stored state, plus what only the running turn knows. */
export interface LiveState extends LiveMessageState {
  readonly drafts: ReadonlyArray<LiveDraft>;
  /** The next draft is the platform's native stream. */
  readonly streaming: boolean;
  /** A draft failed, so this turn shows no more. */
  readonly stopped: boolean;
}

type Failure = Pick<DeliveryFailure, "kind" | "certainty">;

export type LiveEvent =
  /** Stored before the request leaves, so that a draft made just before a crash can be looked for. */
  | { readonly type: "creating"; readonly at: number }
  | { readonly type: "created"; readonly receipt: PartReceipt; readonly shown: Shown; readonly at: number }
  /** `leavesNothing` is true of a stream that disappears by itself. */
  | { readonly type: "creationFailed"; readonly failure: Failure; readonly leavesNothing: boolean }
  | { readonly type: "updated"; readonly draft: LiveDraft; readonly receipt: PartReceipt; readonly shown: Shown }
  | { readonly type: "updateFailed"; readonly draft: LiveDraft; readonly failure: Failure }
  /** Another message was sent, so the drafts are no longer last in the conversation. */
  | { readonly type: "overtaken" }
  /** A durable message is about to replace the drafts. */
  | { readonly type: "finalizing" }
  /** A draft whose creation had no answer was found. */
  | { readonly type: "recovered"; readonly receipt: PartReceipt }
  /** A draft whose creation had no answer is certainly not in the chat. */
  | { readonly type: "absent" }
  /** That message is stored. After a block the turn goes on, and may preview again. */
  | { readonly type: "replaced"; readonly next: "idle" | "finalized" | "cancelled" };

const OPEN: ReadonlyArray<LivePhase> = ["idle", "previewing"];

/** The phases in which each event may happen. */
const ALLOWED: Record<LiveEvent["type"], ReadonlyArray<LivePhase>> = {
  creating: OPEN,
  created: ["previewing"],
  creationFailed: ["previewing"],
  updated: ["previewing"],
  updateFailed: ["previewing"],
  overtaken: [...OPEN, "finalizing"],
  // An answer that cannot be sent is followed by a failure notice, which finalizes again.
  finalizing: [...OPEN, "finalizing"],
  recovered: ["finalizing"],
  absent: ["finalizing"],
  replaced: ["finalizing"],
};

export const acceptsPreviews = ({ phase }: LiveState): boolean => OPEN.includes(phase);

export const activeDrafts = ({ drafts }: LiveState): ReadonlyArray<LiveDraft> => drafts.filter((d) => !d.retired);

/** The state in which a turn starts. `earlier` is what an interrupted run of it stored. */
export const initialLiveState = (
  mode: LiveMessageState["mode"],
  canStream: boolean,
  earlier: LiveMessageState | undefined,
): LiveState => {
  // What the earlier run appended to a stream is not known, so the stream can only be removed.
  const drafts = (earlier?.drafts ?? []).map((draft) => (draft.stream ? { ...draft, retired: true } : draft));
  const clean = drafts.length === 0 && earlier?.creating === undefined;
  return {
    mode,
    phase: clean ? "idle" : "previewing",
    drafts,
    creating: earlier?.creating,
    created: earlier?.created ?? 0,
    strays: earlier?.strays,
    visibleSince: earlier?.visibleSince,
    // An edit by the earlier run may still land, and would overwrite a final made in place.
    canFinalizeInPlace: clean,
    streaming: canStream && drafts.length === 0,
    stopped: false,
  };
};

/** A stream that fails falls back to an edited draft. A draft that fails is not tried again. */
const afterFailure = ({ kind }: Failure, wasStream: boolean | undefined): Partial<LiveState> =>
  kind === "rate_limit" ? {} : wasStream ? { streaming: false } : { stopped: true };

const edited = (state: LiveState, draft: LiveDraft, patch: Partial<LiveDraft>): ReadonlyArray<LiveDraft> =>
  state.drafts.map((other) => (other === draft ? { ...draft, ...patch, edits: (draft.edits ?? 0) + 1 } : other));

const patchFor = (state: LiveState, event: LiveEvent): Partial<LiveState> => {
  const { drafts, creating, created } = state;
  switch (event.type) {
    case "creating":
      return {
        phase: "previewing",
        creating: { index: created, at: event.at, stream: state.streaming },
        created: created + 1,
      };
    case "created": {
      // A message with no id can be neither edited nor removed, so it is treated as one whose creation had no answer.
      if (!creating?.stream && event.receipt.platformMessageId === undefined) return { stopped: true };
      const draft = { receipt: event.receipt, stream: creating?.stream || undefined, ...event.shown };
      const visibleSince = state.visibleSince ?? event.at;
      return { creating: undefined, visibleSince, drafts: [...drafts, draft] };
    }
    case "creationFailed": {
      const mayExist = event.failure.certainty !== "not_sent" && !event.leavesNothing;
      return { creating: mayExist ? creating : undefined, ...afterFailure(event.failure, creating?.stream) };
    }
    case "updated": {
      const receipt = { ...event.draft.receipt, ...event.receipt };
      return { drafts: edited(state, event.draft, { receipt, ...event.shown }) };
    }
    case "updateFailed": {
      const { draft, failure } = event;
      // A stream that its reader has stopped stays in the chat as it is.
      if (draft.stream && failure.kind === "cancelled")
        return { stopped: true, drafts: drafts.filter((other) => other !== draft) };
      return {
        ...afterFailure(failure, draft.stream),
        drafts: edited(state, draft, { retired: draft.stream && failure.kind !== "rate_limit" }),
        // The failed edit may still land, and would overwrite a final made in place.
        canFinalizeInPlace: draft.stream ? state.canFinalizeInPlace : false,
      };
    }
    case "overtaken":
      return drafts.length > 0 || creating ? { canFinalizeInPlace: false } : {};
    case "finalizing":
      return { phase: "finalizing" };
    case "recovered":
      return { drafts: [...drafts, { receipt: event.receipt, retired: true }], creating: undefined };
    case "absent":
      return { creating: undefined };
    case "replaced":
      return {
        strays: creating ? [...(state.strays ?? []), creating.at] : state.strays,
        phase: event.next,
        drafts: [],
        creating: undefined,
        visibleSince: undefined,
        canFinalizeInPlace: true,
      };
  }
};

export const transition = (state: LiveState, event: LiveEvent): Either.Either<LiveState, IllegalTransition> =>
  ALLOWED[event.type].includes(state.phase)
    ? Either.right({ ...state, ...patchFor(state, event) })
    : Either.left(new IllegalTransition({ message: `A preview cannot be ${event.type}: it is ${state.phase}` }));

/** The part of the state that is stored with the turn. */
export const storedLiveState = ({ streaming: _, stopped: __, ...state }: LiveState): LiveMessageState => ({
  ...state,
  drafts: state.drafts.map(({ receipt, stream, retired }) => ({ receipt, stream, retired })),
});
