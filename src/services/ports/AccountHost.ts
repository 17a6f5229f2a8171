import * as Context from "effect/Context";
import type { ChatStore } from "./ChatStore.js";
import type { KeyValues } from "./KeyValues.js";

export type { KeyValues };

export interface AccountHostService {
  readonly accountId: string;
  /** Bound to the account's identity on the platform: under another bot's credentials it starts empty. */
  readonly state: KeyValues;
  /** The same, encrypted: for keys that belong to that identity. */
  readonly secretState: KeyValues;
  /** Bound to the account's name and encrypted, for what a login itself needs: linked-device keys, a rotated token. */
  readonly loginState: KeyValues;
  /** For a channel with no platform behind it, whose chats the gateway keeps. */
  readonly chats: ChatStore;
  /** Whether an operator has paused the account, for a channel that can tell people so. */
  readonly isPaused: () => boolean;
  /** A private folder for a library that keeps its own files. The adapter makes it. None with in-memory storage. */
  readonly directory: string | undefined;
}

/** The storage that the gateway provides to one account's adapter. */
export class AccountHost extends Context.Tag("waybill/AccountHost")<AccountHost, AccountHostService>() {}
