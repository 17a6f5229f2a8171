import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { MessageAttachment } from "../../domain/message/Message.js";
import type { AccountSettings } from "../../domain/settings/Settings.js";
import type { AgentError, AgentEvent } from "../../domain/turn/AgentEvent.js";
import type { TurnMedia } from "./Agent.js";
import type { ValuesService } from "./store/Values.js";

/** Takes an agent's output as it is produced, which costs far less for each token than a Stream. */
export interface AgentOutput<E = AgentError> {
  /** Adds to the answer. It returns true if `drain` must run before more is added. */
  readonly append: (text: string) => boolean;
  readonly drain: Effect.Effect<void, E>;
  readonly emit: (event: AgentEvent) => Effect.Effect<void, E>;
  /** Sends the unsent text, or this in its place, as a message of its own. */
  readonly endMessage: (replacement?: string) => Effect.Effect<void, E>;
}

/** A process or connection that outlives the turn that opened it. */
export interface SharedResource<A, E> {
  readonly name: string;
  /** A resource of the same name and another version is closed, once no turn uses it. */
  readonly version: string;
  readonly open: Effect.Effect<A, E, Scope.Scope>;
  /** One that has died is replaced. */
  readonly isAlive: (resource: A) => boolean;
}

/** What the gateway offers its built-in agents besides the turn. */
export interface AgentHost {
  readonly output: AgentOutput;
  readonly settings: AccountSettings;
  readonly values: ValuesService;
  /** Names the session's present conversation. It changes at /new and at an idle reset. */
  readonly sessionId: Effect.Effect<string>;
  /** What this run, or an earlier run of this turn, saved. */
  readonly checkpoint: (name: string) => unknown;
  readonly saveCheckpoint: (name: string, value: unknown) => Effect.Effect<void, AgentError>;
  /** The agent's own id for its answer, which comes back in the transcript. */
  readonly setAnswerId: (id: string) => void;
  /** A file of an earlier turn. */
  readonly media: (attachment: MessageAttachment) => TurnMedia;
  /** Opens the resource unless it is open. It stays open at least until the scope closes. */
  readonly use: <A, E>(resource: SharedResource<A, E>) => Effect.Effect<A, E, Scope.Scope>;
}
