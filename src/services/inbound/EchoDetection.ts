// Recognises an inbound message that is one of the account's own sends coming back.
import * as Effect from "effect/Effect";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { Account } from "../account/Account.js";
import { sendsOfText } from "../outbound/SentTextHashes.js";
import type { Change } from "../ports/store/Change.js";
import { ReceiptStore } from "../ports/store/ReceiptStore.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";

/** How far an echo's timestamp may be from the time of its send. */
const WINDOW_MS = 60_000;
const MAX_CANDIDATES = 1000;

/** A send explains only one echo, so a match adds the removal of its hash to `inSameCommit`. */
export type IsOwnEcho = (message: InboundMessage, inSameCommit: Array<Change>) => Effect.Effect<boolean, StoreError>;

/** Matches by the hash of the text that was sent, or else by the message id in a receipt. */
export const makeIsOwnEcho = (account: Account): Effect.Effect<IsOwnEcho, never, Values | ReceiptStore> =>
  Effect.zipWith(
    Values,
    ReceiptStore,
    (values, receipts): IsOwnEcho =>
      Effect.fnUntraced(function* (message, inSameCommit) {
        const sends = sendsOfText(account, message.target.id, message.text);
        const at = message.timestamp ?? account.now();
        const match = (yield* sends.list(values, MAX_CANDIDATES)).find(
          ({ key, value }) =>
            Math.abs(at - value) <= WINDOW_MS &&
            !inSameCommit.some((change) => change._tag === "RemoveValue" && change.key === key),
        );
        if (match === undefined)
          return (yield* receipts.find({ platformMessageId: message.id, accountId: account.id })).length > 0;
        inSameCommit.push(sends.remove(match.key));
        return true;
      }),
  );
