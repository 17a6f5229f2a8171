import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { MessageOrigin } from "../../../domain/message/Origin.js";
import type { TranscriptEntry } from "../../../domain/turn/Transcript.js";

/** Maps one platform message to the intent that sent it. */
export interface ReceiptEntry {
  readonly platformMessageId: string;
  readonly channel: string;
  readonly accountId: string;
  readonly targetId: string;
  readonly intentId: string;
  readonly index: number;
  readonly origin?: MessageOrigin;
}

export interface ValueKey {
  readonly scope: string;
  readonly key: string;
}

/** One change to the store. The changes of one commit are applied together or not at all. */
export type Change =
  /** Conflicts if the idempotency key exists. If its queue is empty, `claimed` is stored instead, saving a commit. */
  | { readonly _tag: "InsertIntent"; readonly intent: DurableSendIntent; readonly claimed?: DurableSendIntent }
  /** Conflicts unless the stored version is `before.version`. */
  | { readonly _tag: "UpdateIntent"; readonly before: DurableSendIntent; readonly after: DurableSendIntent }
  | { readonly _tag: "RecordReceipt"; readonly entry: ReceiptEntry }
  /** A duplicate is skipped without a conflict. `claimed` works as it does for an intent. */
  | { readonly _tag: "InsertEvent"; readonly record: InboxRecord; readonly claimed?: InboxRecord }
  | { readonly _tag: "UpdateEvent"; readonly before: InboxRecord; readonly after: InboxRecord }
  /** `through` has just been `consumed`. It and the conversation's earlier `context` events take its status. */
  | { readonly _tag: "ConsumeHistory"; readonly through: InboxRecord }
  /** Adds one turn to a session, and keeps the last `keep` turns. */
  | {
      readonly _tag: "AppendTranscript";
      readonly sessionKey: string;
      readonly entries: ReadonlyArray<TranscriptEntry>;
      readonly keep: number;
      readonly now: number;
    }
  /** Replaces a turn's entries, if the session still has it. Only a store that has `sessions.turns` is given this. */
  | {
      readonly _tag: "AmendTranscript";
      readonly sessionKey: string;
      readonly turn: number;
      readonly entries: ReadonlyArray<TranscriptEntry>;
    }
  | { readonly _tag: "ClearTranscript"; readonly sessionKey: string }
  | ({ readonly _tag: "PutValue"; readonly value: unknown; readonly expiresAt?: number } & ValueKey)
  /** Conflicts while the key has a value that has not expired. It serves as a throttle or a run-once marker. */
  | ({
      readonly _tag: "ClaimValue";
      readonly value: unknown;
      readonly expiresAt: number;
      readonly now: number;
    } & ValueKey)
  | ({ readonly _tag: "RemoveValue" } & ValueKey)
  /** Conflicts once another node has taken over the account. */
  | { readonly _tag: "Fence"; readonly accountId: string; readonly epoch: number };

export type Changes = ReadonlyArray<Change>;
