import type * as Effect from "effect/Effect";
import type { AgentError } from "../../domain/turn/AgentEvent.js";
import type { TurnMedia } from "./Agent.js";

/** Gives the words of a recording. The error's message is for the operator. */
export type Transcriber = (recording: TurnMedia) => Effect.Effect<string, AgentError>;
