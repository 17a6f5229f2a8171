// Recognises an inbound message that is really one of our own sends, by the hash that the send stored.

import * as Effect from "effect/Effect";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { Account } from "../account/Account.js";
import { sendsOfText } from "../outbound/SentTextHashes.js";
import type { Change, Changes } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";

/** How far a reflection's own time may be from its send's. The hash is kept longer, for one that is read late. */
const WINDOW_MS = 60_000;
const MAX_CANDIDATES = 1000;

/** The change that uses up the hash that this message matches, if it matches one that `taken` has not used. */
export const matchEcho = (
  account: Account,
  values: ValuesService,
  message: InboundMessage,
  taken: Changes,
): Effect.Effect<Change | undefined, StoreError> =>
  Effect.map(sendsOfText(account, message.target.id, message.text).list(values, MAX_CANDIDATES), (sends) => {
    const at = message.timestamp ?? account.now();
    const match = sends.find(
      ({ key, value }) =>
        Math.abs(at - value) <= WINDOW_MS &&
        !taken.some((change) => change._tag === "RemoveValue" && change.key === key),
    );
    return match && { _tag: "RemoveValue", scope: match.scope, key: match.key };
  });
