import type { InboxRecord } from "../../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../../domain/intent/Intent.js";
import type { MessageOrigin } from "../../../domain/message/Origin.js";
import type { TranscriptEntry } from "../../../domain/turn/Transcript.js";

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

/** One piece of a write. The pieces of a write are applied together or not at all. */
export type Change =
  /** Refused if its idempotency key is taken. With `claimed`, it is stored so, if its lane has nothing else. */
  | { readonly _tag: "InsertIntent"; readonly intent: DurableSendIntent; readonly claimed?: DurableSendIntent }
  /** Refused unless the stored version is `before`'s. */
  | { readonly _tag: "UpdateIntent"; readonly before: DurableSendIntent; readonly after: DurableSendIntent }
  | { readonly _tag: "RecordReceipt"; readonly entry: ReceiptEntry }
  /** A known key is passed over, and refuses nothing. `claimed` is as for an intent. */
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
  | { readonly _tag: "ClearTranscript"; readonly sessionKey: string }
  | ({ readonly _tag: "PutValue"; readonly value: unknown; readonly expiresAt?: number } & ValueKey)
  /** Refused while the key has a value that has not expired: a durable throttle, or a thing done once. */
  | ({
      readonly _tag: "ClaimValue";
      readonly value: unknown;
      readonly expiresAt: number;
      readonly now: number;
    } & ValueKey)
  | ({ readonly _tag: "RemoveValue" } & ValueKey)
  /** Refused once another node has taken the account. */
  | { readonly _tag: "Fence"; readonly accountId: string; readonly epoch: number };

export type Changes = ReadonlyArray<Change>;
