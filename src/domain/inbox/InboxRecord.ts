import * as Schema from "effect/Schema";
import { extendHistory, History, TraceParent } from "../History.js";
import { LiveMessageState } from "../live/Live.js";
import { merged } from "../Merge.js";
import { Trigger } from "../turn/Trigger.js";
import { InboundMessage } from "./Inbound.js";

/**
 * `pending` and `running` are work. `context` is group talk kept for the next turn. `held` belongs to another
 * identity, `failed` was ended by its agent, and `dead` used up its attempts: those three wait for an operator.
 */
export const InboxStatus = Schema.Literal("pending", "running", "context", "done", "dropped", "held", "failed", "dead");
export type InboxStatus = typeof InboxStatus.Type;

export const Command = Schema.Literal("new", "stop", "approve", "deny");
export type Command = typeof Command.Type;

/** `/name`, or `!name` for platforms that keep slash commands to themselves. Only a decision takes an argument. */
export const parseCommand = (text: string): { readonly name: Command; readonly argument?: string } | undefined => {
  const [, simple, decision, argument] = /^\s*[/!](?:(new|stop)|(approve|deny)(?:\s+(\w+))?)\s*$/i.exec(text) ?? [];
  const name = (simple ?? decision)?.toLowerCase();
  return name === undefined ? undefined : { name: name as Command, argument: argument?.toLowerCase() };
};

export const InboxRecord = Schema.Struct({
  /** Also the id of its turn. */
  id: Schema.String,
  accountId: Schema.String,
  identity: Schema.String,
  /** Empty for an event that is no message. */
  conversation: Schema.String,
  key: Schema.String,
  /** The platform's id for the message. */
  messageId: Schema.optional(Schema.String),
  status: InboxStatus,
  reason: Schema.optional(Schema.String),
  /** Absent unless the sender was authorised. */
  message: Schema.optional(InboundMessage),
  agent: Schema.optional(Schema.String),
  observeOnly: Schema.optional(Schema.Boolean),
  command: Schema.optional(Command),
  trigger: Schema.optional(Trigger),
  /** Counted when a turn is claimed, so that one which kills the process is counted too. */
  attempts: Schema.Number,
  interruptions: Schema.optional(Schema.Number),
  nextAttemptAt: Schema.optional(Schema.Number),
  /** What the turn has sent so far. A file is marked by its hash, and an approval by its code. */
  said: Schema.optional(Schema.Array(Schema.Struct({ text: Schema.String, mark: Schema.optional(Schema.String) }))),
  live: Schema.optional(LiveMessageState),
  /** The intents that the turn made. */
  intentIds: Schema.optional(Schema.Array(Schema.String)),
  receivedAt: Schema.Number,
  updatedAt: Schema.Number,
  version: Schema.Number,
  trail: History,
  trace: Schema.optional(TraceParent),
});
export type InboxRecord = typeof InboxRecord.Type;

export const isWork = ({ status }: InboxRecord): boolean => status === "pending" || status === "running";

/** The next version of a record, with the step in its trail. */
export const reviseRecord = (
  record: InboxRecord,
  patch: Partial<InboxRecord>,
  now: number,
  step?: string,
): InboxRecord =>
  Object.assign(merged(record, patch), {
    updatedAt: now,
    version: record.version + 1,
    trail:
      step === undefined
        ? record.trail
        : extendHistory(record.trail, { at: now, event: step, detail: patch.reason, until: patch.nextAttemptAt }),
  });
