import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import type * as Stream from "effect/Stream";
import type { Choice, CommandCall, Submission } from "../../domain/inbox/Interaction.js";
import type { AttachmentKind, MessageActor, MessageQuote, MessageTarget } from "../../domain/message/Message.js";
import type { AgentError, AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { Answer, Question } from "../../domain/turn/Question.js";
import type { TranscriptEntry } from "../../domain/turn/Transcript.js";
import type { Trigger } from "../../domain/turn/Trigger.js";
import type { AgentHost } from "./AgentHost.js";
import type { InboundFile } from "./InboundFile.js";

/** A downloaded file, with the kind and type that its bytes show. */
export interface OpenedMedia extends InboundFile {
  readonly kind: AttachmentKind;
  readonly mimeType?: string;
}

export interface TurnMedia {
  readonly kind: AttachmentKind;
  readonly name?: string;
  readonly mimeType?: string;
  readonly size?: number;
  /** Set when the file is not the sender's own, but part of a message that theirs points at. */
  readonly source?: "quote" | "forward" | "thread";
  /** Downloads the file through its channel, when run. After that, `kind` and `mimeType` are what its bytes show. */
  readonly content: Effect.Effect<Uint8Array, AgentError>;
  /** The same without holding the file in memory. Every turn of the gateway's has it. */
  readonly open?: Effect.Effect<OpenedMedia, AgentError>;
}

export interface StepOptions {
  /** What the step acts on, as JSON. It is stored, and a result is replayed only for the same name and input. */
  readonly input?: unknown;
  /** Running it twice does no harm, so it is run again if a crash left its outcome unknown. */
  readonly idempotent?: boolean;
}

/** The answer to a `question` event. `round` counts the agent's runs in this turn that ended with questions. */
export type TurnAnswer = Answer & { readonly id: string; readonly round: number };

export interface Turn {
  /** The same on a rerun, so an agent can make its own side effects happen once. */
  readonly id: string;
  readonly attempt: number;
  readonly channel: string;
  readonly account: string;
  readonly sessionKey: string;
  readonly conversation: MessageTarget;
  readonly sender: MessageActor;
  readonly messageId: string;
  readonly text: string;
  readonly media: ReadonlyArray<TurnMedia>;
  /** The last of `quotes`, and of `forwards`. */
  readonly quote?: MessageQuote;
  readonly forwarded?: MessageQuote;
  /** Other people's words: what the turn's messages reply to, and what they forward. Their files are in `media`. */
  readonly quotes?: ReadonlyArray<MessageQuote>;
  readonly forwards?: ReadonlyArray<MessageQuote>;
  /** The thread's first message, then recent ones that are in neither `history` nor the transcript. */
  readonly thread?: ReadonlyArray<MessageQuote>;
  /** Sentences that say what was withheld, or could not be fetched. */
  readonly omitted?: ReadonlyArray<string>;
  /** What the group said, without mentioning the bot, since the last turn. */
  readonly history: ReadonlyArray<TranscriptEntry>;
  /** The session's recent turns, oldest first. They are read when this is run. */
  readonly transcript: Effect.Effect<ReadonlyArray<TranscriptEntry>>;
  /** The blocks that an interrupted run of this turn had already sent. */
  readonly said: ReadonlyArray<string>;
  /** Set when the turn brings the decision on an `approval` event. */
  readonly approval?: { readonly id: string; readonly approved: boolean };
  /** Set when `text` is the prompt of a schedule or a follow-up, which nobody in the chat has seen. */
  readonly trigger?: Trigger;
  /** Set when the sender pressed a button, selected an option, or typed its number or label. `text` is its value. */
  readonly choice?: Choice;
  /** Set when the sender submitted a form. `text` lists the answers. */
  readonly submission?: Submission;
  /** Set when the sender used one of the account's `commands`. */
  readonly command?: CommandCall;
  readonly observeOnly: boolean;
  /** Set when the agent is run again after its `question` events: all the answers so far, and the latest round. */
  readonly answers?: ReadonlyArray<TurnAnswer>;
  readonly round?: number;
  /**
   * Runs `work` at most once, however often the turn is run. Its result must be JSON, and is replayed. If a crash left
   * its outcome unknown, this fails with `outcomeUnknown` set.
   */
  readonly step: <A>(
    name: string,
    work: Effect.Effect<A, AgentError>,
    options?: StepOptions,
  ) => Effect.Effect<A, AgentError>;
  /** Asks a person, and waits for the answer or the time-out. A string asks for free text. */
  readonly ask: (question: Question | string) => Effect.Effect<Answer, AgentError>;
}

export interface AgentService {
  /** `host` is for the built-in agents, and may change in any release. */
  readonly run: (turn: Turn, host?: AgentHost) => Stream.Stream<AgentEvent, AgentError>;
}

/** Whatever answers: from a turn to a stream of events. */
export class Agent extends Context.Tag("waybill/Agent")<Agent, AgentService>() {}
