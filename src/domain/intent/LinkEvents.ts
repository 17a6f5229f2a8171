// The events of the intent state machine that come from other intents: updates, replies and fallback chains.
import type { RenderedMessageUnit } from "../message/Batch.js";
import type { ChannelMessage } from "../message/Message.js";
import type { DurableSendIntent } from "./Intent.js";

interface NewContent {
  readonly reason: string;
  readonly message: ChannelMessage;
  readonly units: ReadonlyArray<RenderedMessageUnit>;
}

export type LinkEvent =
  /** The earlier messages that it follows have been looked up. */
  | ({ readonly type: "bound" } & NewContent)
  /** It was edited before any of it was sent. */
  | ({ readonly type: "revised" } & NewContent)
  /** A chain's step joins its queue. `dueAt` is when the step after it is due. */
  | { readonly type: "started"; readonly now: number; readonly dueAt: number | undefined; readonly sendAt?: number }
  /** Its chain no longer needs this step. */
  | { readonly type: "withdrawn"; readonly reason: string }
  /** The rest happen to a chain's head. */
  | {
      readonly type: "fell back";
      readonly reason: string;
      readonly started: number;
      readonly dueAt?: number;
      readonly sendAt?: number;
    }
  | { readonly type: "resumed" }
  | { readonly type: "closed"; readonly reason: string }
  /** The head takes the outcome of the step that decides it. */
  | { readonly type: "concluded"; readonly ending: DurableSendIntent; readonly started: number };

export const linkPatch = (
  { batch, follows, chain, failure, status }: DurableSendIntent,
  event: Exclude<LinkEvent, { readonly type: "started" }>,
): Partial<DurableSendIntent> => {
  switch (event.type) {
    case "bound":
    case "revised":
      return {
        message: event.message,
        batch: { ...batch, units: event.units },
        follows: follows && { ...follows, bound: event.type === "bound" },
        plainFallback: undefined,
      };
    case "withdrawn":
      return {
        status: "cancelled",
        held: undefined,
        sendAt: undefined,
        nextAttemptAt: undefined,
        failure: status === "failed" ? failure : { kind: "cancelled", certainty: "not_sent", message: event.reason },
      };
    case "fell back":
      return {
        status: "pending",
        parts: [],
        held: undefined,
        failure: undefined,
        incomplete: undefined,
        chain: chain && { steps: chain.steps, started: event.started, dueAt: event.dueAt, sendAt: event.sendAt },
      };
    case "resumed":
      return { held: undefined, failure: undefined };
    case "closed":
      return { chain: chain && { ...chain, closed: event.reason, dueAt: undefined } };
    case "concluded": {
      const { ending, started } = event;
      const deliveredBy = ending.status === "sent" ? ending.id : undefined;
      return {
        status: ending.held ? "pending" : ending.status,
        held: ending.held,
        attempt: ending.attempt,
        parts: ending.parts,
        failure: ending.failure,
        incomplete: ending.incomplete,
        refuted: ending.refuted,
        possibleDuplicate: ending.possibleDuplicate,
        chain: chain && { steps: chain.steps, closed: chain.closed, started, deliveredBy },
      };
    }
  }
};
