// Edits and deletions that overtake their message, as parallel or retried webhooks can. They are applied when it arrives.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { setBounded } from "../../domain/BoundedMap.js";
import { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { Account } from "../account/Account.js";
import type { Change } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { type ValueTable, valueTable } from "../ports/store/ValueTable.js";

/** For this long after one was stored, every message is checked. After that, only messages that arrive late are. */
const RECENT_MS = 15 * 60_000;
/** Less than `RECENT_MS`, to allow for the platform's clock. */
const LATE_AFTER_MS = 10 * 60_000;
/** In a cluster another node may have stored one, so "there is none" is believed only for this long. */
const RECHECK_MS = 250;
/** This many are also kept in memory, since their message may be judged before they are committed. */
const MAX_RECENT = 100;

const EarlyAmendment = Schema.Union(
  Schema.Struct({ type: Schema.Literal("edit"), message: InboundMessage }),
  /** The edit added a mention, and was taken for the message itself. */
  Schema.Struct({ type: Schema.Literal("replacement"), senderId: Schema.String }),
  Schema.Struct({ type: Schema.Literal("deletion"), senderId: Schema.optional(Schema.String) }),
);
export type EarlyAmendment = typeof EarlyAmendment.Type;

const Stored = valueTable("early amendment", EarlyAmendment);
/** By account: until when any is recent. Past it, an ordinary message costs no read. */
const KeptUntil = valueTable("early amendments until", Schema.Number);

/** A deletion may not name its chat. */
interface MessageRef {
  readonly chatId: string | undefined;
  readonly messageId: string;
}

export interface EarlyAmendments {
  readonly keep: (of: MessageRef, amendment: EarlyAmendment, inSameCommit: Array<Change>) => void;
  /** False if `find` is certain to find nothing. */
  readonly mayHaveAny: (message: InboundMessage) => boolean;
  /** Those that the message's author made, or whose author is unknown. */
  readonly find: (message: InboundMessage) => Effect.Effect<ReadonlyArray<EarlyAmendment>, StoreError>;
}

const keyOf = ({ chatId, messageId }: MessageRef, isDeletion: boolean): string =>
  JSON.stringify([isDeletion ? "deletion" : "edit", chatId, messageId]);

const isByAuthor = (amendment: EarlyAmendment, { sender: { id, aliases = [] } }: InboundMessage): boolean => {
  const by = amendment.type === "edit" ? amendment.message.sender.id : amendment.senderId;
  return by === undefined || by === id || aliases.includes(by);
};

export const makeEarlyAmendments = (account: Account, values: ValuesService, isClustered: boolean): EarlyAmendments => {
  const recent = new Map<string, EarlyAmendment>();
  const table = (): ValueTable<EarlyAmendment> => Stored.partition(account.id, account.identity.binding());
  let until = 0;
  let checkedAt: number | undefined;
  const isKnown = (): boolean =>
    checkedAt !== undefined && (!isClustered || Math.abs(account.now() - checkedAt) < RECHECK_MS);
  const isLate = ({ timestamp }: InboundMessage): boolean =>
    timestamp !== undefined && account.now() - timestamp > LATE_AFTER_MS;

  return {
    mayHaveAny: (message) => until > 0 || !isKnown() || isLate(message),
    keep: (of, amendment, inSameCommit) => {
      const key = keyOf(of, amendment.type === "deletion");
      until = account.now() + RECENT_MS;
      // After that its message would be too old to start a turn.
      const keptUntil = until + account.settings.maxEventAge;
      inSameCommit.push(table().put(key, amendment, keptUntil), KeptUntil.put(account.id, until, until));
      setBounded(recent, key, amendment, MAX_RECENT);
      account.deadlines.after(RECENT_MS, () => recent.get(key) === amendment && recent.delete(key));
    },
    find: Effect.fnUntraced(function* (message) {
      if (!isKnown()) {
        const stored = (yield* KeptUntil.get(values, account.id)) ?? 0;
        [until, checkedAt] = [Math.max(until, stored), account.now()];
      }
      if (account.clockWatch.earliest() >= until) until = 0;
      if (until === 0 && !isLate(message)) return [];
      const of = { chatId: message.target.id, messageId: message.id };
      const keys = [keyOf(of, true), keyOf({ ...of, chatId: undefined }, true), keyOf(of, false)];
      const found = yield* Effect.forEach(keys, (key) =>
        recent.has(key) ? Effect.succeed(recent.get(key)) : table().get(values, key),
      );
      return found.filter((one) => one !== undefined).filter((one) => isByAuthor(one, message));
    }),
  };
};
