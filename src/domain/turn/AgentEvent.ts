import * as Data from "effect/Data";
import * as Schema from "effect/Schema";
import { AttachmentInput, Content } from "../message/Content.js";
import type { GatewayFailureCode } from "../message/Origin.js";

/** An answer of exactly this is silence. */
export const NO_REPLY = "NO_REPLY";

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

/** Ends the turn: people see a neutral notice and the operator sees `message`. A defect is retried instead. */
export class AgentError extends Data.TaggedError("AgentError")<{
  readonly message: string;
  readonly code?: GatewayFailureCode;
}> {}
