// An index of what channels keep of messages outside their records, so that retention and erasure can delete it.
import * as Schema from "effect/Schema";
import type { SavedFile } from "../../domain/inbox/Inbound.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import type { Change, ValueKey } from "../ports/store/Change.js";
import { timeKey, type ValueTable, valueTable } from "../ports/store/ValueTable.js";

const ChannelCopy = Schema.Struct({
  account: Schema.String,
  /** The id of the event or the intent that it is a copy of. */
  recordId: Schema.String,
  /** The ids of those whose erasure deletes it. */
  people: Schema.Array(Schema.String),
  /** Where it is: in a file, or in the adapter's state. */
  path: Schema.optional(Schema.String),
  value: Schema.optional(Schema.Struct({ scope: Schema.String, key: Schema.String })),
});
export type ChannelCopy = typeof ChannelCopy.Type;

/** Keyed by the time at which each was made. */
export const ChannelCopies: ValueTable<ChannelCopy> = valueTable("channel copies", ChannelCopy);

export const indexSavedFiles = (
  { id, accountId, receivedAt }: InboxRecord,
  files: ReadonlyArray<SavedFile>,
): ReadonlyArray<Change> =>
  files.map(({ path, people }, index) =>
    ChannelCopies.put(timeKey(receivedAt, `${id}.${index}`), { account: accountId, recordId: id, people, path }),
  );

export const indexValue = (
  { id, accountId, target, relation, privateTo }: ChannelMessage,
  value: ValueKey,
  now: number,
  expiresAt: number | undefined,
): Change => {
  const answered = relation?.kind === "reply" ? [relation.senderId, relation.quote?.sender?.id] : [];
  const people = [target.id, privateTo, ...answered].filter((person) => person !== undefined);
  const copy = { account: accountId, recordId: id, people, value };
  return ChannelCopies.put(timeKey(now, `${id} ${value.key}`), copy, expiresAt);
};
