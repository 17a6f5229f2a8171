import { randomInt } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import { Pairing } from "../../domain/access/Pairing.js";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import { replyTo } from "../../domain/inbox/Reply.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { notice } from "../../domain/settings/Notices.js";
import type { Account } from "../account/Account.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { type StoredValue, Values, type ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { ApprovedPairings, pairingKey } from "../turn/SenderAccess.js";

export type { Pairing };

const TABLES = {
  requested: valueTable(["pairing", "requested"], Pairing),
  approved: ApprovedPairings,
};
const REQUEST_LIFE_MS = 60 * 60 * 1000;
const MAX_LISTED = 100_000;
const MAX_PROMPTS_A_MINUTE = 30;
/** No 0, O, 1 or I, which are misread. */
const ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

/** Gives a stranger a code, at most once in the life of a request, however often they write or the gateway restarts. */
export const makePairingPrompt = (
  account: Account,
  sendQueue: SendQueue,
  values: ValuesService,
): ((message: InboundMessage) => Effect.Effect<void, StoreError>) => {
  // Prompts are limited, so that many strangers at once cannot use up the account's rate limit.
  let recent: ReadonlyArray<number> = [];
  return (message) =>
    Effect.gen(function* () {
      const now = account.now();
      const key = pairingKey(account, message.sender.id);
      recent = recent.filter((time) => time > now - 60_000);
      if (recent.length >= MAX_PROMPTS_A_MINUTE || (yield* TABLES.requested.get(values, key))) return;
      recent = [...recent, now];
      const code = Array.from({ length: 8 }, () => ALPHABET[randomInt(ALPHABET.length)]).join("");
      const name = message.sender.name?.slice(0, 100);
      const value: Pairing = {
        status: "requested",
        account: account.id,
        sender: message.sender.id,
        name,
        code,
        at: now,
      };
      const text = notice(account.settings, "pairing", { code });
      const prompt = yield* sendQueue.compose({
        ...replyTo(account, message),
        text,
        format: "plain",
        expiresInMs: REQUEST_LIFE_MS,
      });
      yield* sendQueue.enqueue(prompt, [TABLES.requested.claim(key, value, now, now + REQUEST_LIFE_MS)]);
      yield* Effect.logInfo(
        `Sender ${value.sender} asks to pair with account ${account.id}: see "waybill pairing list"`,
      );
    }).pipe(
      Effect.catchTags({
        Conflict: () => Effect.void,
        InvalidMessage: (error) => Effect.logWarning(`No pairing prompt was sent: ${error.message}`),
      }),
    );
};

const stored = (status: Pairing["status"]): Effect.Effect<ReadonlyArray<StoredValue<Pairing>>, StoreError, Values> =>
  Effect.flatMap(Values, (values) => TABLES[status].list(values, MAX_LISTED));

export const listPairings: Effect.Effect<ReadonlyArray<Pairing>, StoreError, Values> = Effect.map(
  Effect.all([stored("requested"), stored("approved")]),
  (lists) => lists.flat().map(({ value }) => value),
);

export const approvePairing = Effect.fnUntraced(function* (
  code: string,
): Effect.fn.Return<Pairing, NotFound | StoreError, Values> {
  const request = (yield* stored("requested")).find(({ value }) => value.code === code.trim().toUpperCase());
  if (!request) return yield* new NotFound({ message: `No open pairing request has the code "${code.slice(0, 40)}"` });
  const value: Pairing = { ...request.value, status: "approved", at: yield* Clock.currentTimeMillis };
  yield* (yield* Values)
    .commit([TABLES.requested.remove(request.key), TABLES.approved.put(request.key, value)])
    .pipe(Effect.catchTag("Conflict", Effect.die));
  return value;
});

/** Ends the pairings and requests with this code, or of this sender, on one account or on all. */
export const revokePairing = Effect.fnUntraced(function* (
  who: string,
  account?: string,
): Effect.fn.Return<ReadonlyArray<Pairing>, NotFound | StoreError, Values> {
  const matches = [...(yield* stored("approved")), ...(yield* stored("requested"))].filter(
    ({ value }) =>
      (value.sender === who || value.code === who.toUpperCase()) && value.account === (account ?? value.account),
  );
  if (matches.length === 0)
    return yield* new NotFound({ message: `No pairing has the sender or code "${who.slice(0, 100)}"` });
  yield* Effect.forEach(matches, (yield* Values).remove, { concurrency: "unbounded" });
  return matches.map(({ value }) => value);
});
