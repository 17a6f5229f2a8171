import * as Data from "effect/Data";
import * as Schema from "effect/Schema";
import { AttachmentInput, Content } from "../message/Content.js";
import type { GatewayFailureCode } from "../message/Origin.js";
import { Question } from "./Question.js";

export { NO_REPLY } from "./Silence.js";

const OptionalString = Schema.optional(Schema.String);

export const AgentEvent = Schema.Union(
  /** The next piece of the answer. */
  Schema.Struct({ type: Schema.Literal("text"), text: Schema.String }),
  /** A whole message, sent now and ahead of the answer. */
  Schema.Struct({ type: Schema.Literal("block"), text: Schema.String }),
  /** What the agent is doing, in a line fit for the chat. It is never part of the answer. */
  Schema.Struct({ type: Schema.Literal("progress"), text: Schema.String }),
  /** A file, sent now. */
  Schema.Struct({ type: Schema.Literal("media"), attachment: AttachmentInput, caption: OptionalString }),
  /** A question for someone who may decide. The decision starts a new turn that carries `id`. */
  Schema.Struct({ type: Schema.Literal("approval"), id: Schema.NonEmptyString, text: Schema.NonEmptyString }),
  /** A question that is asked when this run ends. The agent is then run again, in the same turn, with the answer. */
  Schema.Struct({ type: Schema.Literal("question"), ...Question.fields }),
  /** Gives the conversation to the account's staff when this run ends. Only they see `reason`. */
  Schema.Struct({ type: Schema.Literal("handoff"), reason: OptionalString }),
  /** The end of the answer. Its `text` replaces what was streamed. A stream may also just end. */
  Schema.Struct({
    type: Schema.Literal("final"),
    ...Content.fields,
    /** An emoji to put on the message being answered. */
    reaction: OptionalString,
    replyToId: OptionalString,
    model: OptionalString,
  }),
);
export type AgentEvent = typeof AgentEvent.Type;
export type FinalEvent = Extract<AgentEvent, { readonly type: "final" }>;
export type RequestEvent = Extract<AgentEvent, { readonly type: "approval" | "question" | "handoff" }>;

/** The agent's server is down or busy, so the turn waits and is run again, for up to `turnTimeout`. */
export interface Outage {
  /** The least that the server asked to be left alone for. */
  readonly retryAfterMs?: number;
  /** For a failure that the request itself may have caused. */
  readonly maxTries?: number;
}

/** Ends the turn: people see a neutral notice and the operator sees `message`. A defect is retried instead. */
export class AgentError extends Data.TaggedError("AgentError")<{
  readonly message: string;
  readonly code?: GatewayFailureCode;
  /** What people are told in place of the neutral notice. */
  readonly notice?: "unfinished" | "filtered" | "tooLong";
  readonly outage?: Outage;
  /** Set when a step began and nobody knows whether it took effect. */
  readonly outcomeUnknown?: boolean;
}> {}
