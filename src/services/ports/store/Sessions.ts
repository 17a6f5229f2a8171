import * as Context from "effect/Context";
import type * as Effect from "effect/Effect";
import { indexKey } from "../../../domain/IndexKey.js";
import type { TranscriptEntry } from "../../../domain/turn/Transcript.js";
import type { Change } from "./Change.js";
import type { StoreError } from "./StoreError.js";

/** What one `append` added. `turn` is its number within the session. */
export interface StoredTurn {
  readonly turn: number;
  readonly entries: ReadonlyArray<TranscriptEntry>;
}

export interface SessionsService {
  /** The transcript, turn by turn. In a store without it, edits and deletions leave transcripts as they are. */
  readonly turns?: (sessionKey: string) => Effect.Effect<ReadonlyArray<StoredTurn>, StoreError>;
  readonly transcript: (sessionKey: string) => Effect.Effect<ReadonlyArray<TranscriptEntry>, StoreError>;
  /** `append` and `clear` return changes, so that a transcript is committed with its turn. */
  readonly append: (sessionKey: string, entries: ReadonlyArray<TranscriptEntry>, keep: number, now: number) => Change;
  readonly clear: (sessionKey: string) => Change;
}

export class Sessions extends Context.Tag("waybill/Sessions")<Sessions, SessionsService>() {}

/** One session per account, identity and conversation. `holderId` starts a new one when an address changes owner. */
export const sessionKeyOf = (accountId: string, identity: string, conversation: string, holderId?: string): string => {
  const holder = holderId === undefined ? "" : `,${JSON.stringify({ holderId: indexKey(holderId) })}`;
  return `[${JSON.stringify(accountId)},${JSON.stringify(identity)},${conversation.slice(1, -1)}${holder}]`;
};
