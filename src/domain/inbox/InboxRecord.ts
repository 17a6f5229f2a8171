import * as Schema from "effect/Schema";
import { History, TraceParent } from "../History.js";
import { indexKey } from "../IndexKey.js";
import { LiveMessageState } from "../live/Live.js";
import { JournalRecord } from "../turn/Journal.js";
import { Trigger } from "../turn/Trigger.js";
import { Amendment } from "./Amendment.js";
import { InboundMessage } from "./Inbound.js";

/**
 * `pending` and `running` are a turn's work. `context` is a group message kept as history for the next turn. The last
 * three wait for an operator: `held` came under another identity, `failed` was ended by its agent, and `dead` used up
 * its attempts. InboxMachine.ts has the transitions.
 */
export const InboxStatus = Schema.Literal("pending", "running", "context", "done", "dropped", "held", "failed", "dead");
export type InboxStatus = typeof InboxStatus.Type;

/** Nobody types `handoff`: it marks what staff write to a customer, and their release. */
export const Command = Schema.Literal("new", "stop", "approve", "deny", "handoff");
export type Command = typeof Command.Type;

/** `/name`, or `!name` for platforms that keep slash commands to themselves. Only `approve` and `deny` take an argument. */
export const parseCommand = (text: string): { readonly name: Command; readonly argument?: string } | undefined => {
  const [, simple, decision, argument] = /^\s*[/!](?:(new|stop)|(approve|deny)(?:\s+(\w+))?)\s*$/i.exec(text) ?? [];
  const name = (simple ?? decision)?.toLowerCase();
  return name === undefined ? undefined : { name: name as Command, argument: argument?.toLowerCase() };
};

/** A message that a turn sent before its answer. `mark` is a file's hash or an approval's code. */
const SentMessage = Schema.Struct({ text: Schema.String, mark: Schema.optional(Schema.String) });
export type SentMessage = typeof SentMessage.Type;

export const InboxRecord = Schema.Struct({
  /** Also the id of its turn. */
  id: Schema.String,
  accountId: Schema.String,
  identity: Schema.String,
  /** Empty for an event that has no message. */
  conversation: Schema.String,
  /** The dedupe key. */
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
  /** The code of the hand-off that a `handoff` command is for. */
  handoff: Schema.optional(Schema.String),
  trigger: Schema.optional(Trigger),
  /** Set, in place of `message`, on an event that changes an earlier one, until it has been applied. */
  amendment: Schema.optional(Amendment),
  /** How many later messages its turn answered too. */
  merged: Schema.optional(Schema.Number),
  /** Counted when a turn is claimed, so that one which kills the process is counted too. */
  attempts: Schema.Number,
  interruptions: Schema.optional(Schema.Number),
  /** The process stayed up without this turn, so if it dies during this attempt, the turn is taken to be the cause. */
  lastAttempt: Schema.optional(Schema.Boolean),
  nextAttemptAt: Schema.optional(Schema.Number),
  said: Schema.optional(Schema.Array(SentMessage)),
  journal: Schema.optional(JournalRecord),
  /** Set while the turn waits for an agent that is down or busy. */
  outage: Schema.optional(Schema.Struct({ since: Schema.Number, tries: Schema.Number })),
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

export type MessageRecord = InboxRecord & { readonly message: InboundMessage };

export const hasMessage = (record: InboxRecord): record is MessageRecord => record.message !== undefined;

/** In this chat, or in any of its threads. */
export const isInChat = ({ conversation }: InboxRecord, chatId: string): boolean =>
  conversation !== "" && JSON.parse(conversation)[0] === indexKey(chatId);

export const isWork = ({ status }: InboxRecord): boolean => status === "pending" || status === "running";
