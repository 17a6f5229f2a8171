import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { ChatLog, MessageActor } from "../../sdk/index.js";
import type { ChatFiles } from "./files.js";
import type { ChatItem, ChatLimits } from "./protocol.js";
import type { ChatRefusal } from "./refusal.js";

/** One visitor's chat, for one request. The `web` channel keeps it in the store, and the local chat in its room. */
export interface ChatSession {
  readonly sender: MessageActor;
  readonly log: ChatLog<ChatItem>;
  readonly files: ChatFiles;
  readonly limits: Pick<ChatLimits, "maxMessageLength" | "maxFileBytes">;
  /** Fails if the visitor has used up an allowance. */
  readonly spend: (what: "message" | "uploadBytes" | "connection", amount: number) => Effect.Effect<void, ChatRefusal>;
  /** Calls `listener` when the chat may have changed, until the scope closes. */
  readonly watch: (listener: () => void) => Effect.Effect<void, never, Scope.Scope>;
  /** False once the visitor's token has expired, or the account has been rebuilt. The client then connects again. */
  readonly isOpen: (now: number) => boolean;
  readonly isPaused: () => boolean;
}
