import { randomInt } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { Pairing } from "../../domain/access/Pairing.js";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import { replyTo } from "../../domain/inbox/Reply.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { notice } from "../../domain/settings/Notices.js";
import type { Account } from "../account/Account.js";
import { Accounts } from "../account/Accounts.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Change } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { type StoredValue, Values, type ValuesService } from "../ports/store/Values.js";
import { forEachPage } from "../ports/store/ValueTable.js";
import { timeLimitedTable } from "../runtime/TimeLimitedTable.js";
import { ApprovedPairings, pairingKey } from "../turn/SenderAccess.js";

export type { Pairing };

const TABLES = {
  requested: timeLimitedTable(["pairing", "requested"], Pairing),
  approved: ApprovedPairings,
};
const REQUEST_LIFE_MS = 60 * 60 * 1000;
const PAGE = 10_000;
const MAX_PROMPTS_A_MINUTE = 30;
/** No 0, O, 1 or I, which are misread. */
const ALPHABET = "ABCDEFGHJKLMNPQRSTUVWXYZ23456789";

const newRequest = (account: Account, { sender }: InboundMessage): Pairing => ({
  status: "requested",
  account: account.id,
  sender: sender.id,
  name: sender.name?.slice(0, 100),
  code: Array.from({ length: 8 }, () => ALPHABET[randomInt(ALPHABET.length)]).join(""),
  at: account.now(),
});

/**
 * Lists a stranger's request and sends them its code, at most once in the life of the request, however often they write
 * or the gateway restarts. A request whose code cannot be sent yet is added to `inSameCommit`.
 */
export const makePairingPrompt = (
  account: Account,
  sendQueue: SendQueue,
  values: ValuesService,
): ((message: InboundMessage, inSameCommit: Array<Change>) => Effect.Effect<void, StoreError>) => {
  // Prompts are limited, so that many strangers at once cannot use up the account's rate limit. Requests are not.
  let recent: ReadonlyArray<number> = [];
  return Effect.fnUntraced(
    function* (message: InboundMessage, inSameCommit: Array<Change>) {
      const now = account.now();
      const key = pairingKey(account, message.sender.id);
      if (inSameCommit.some((change) => change._tag === "PutValue" && change.key === key)) return;
      const listed = yield* TABLES.requested.get(values, key);
      if (listed && !listed.codeUnsent) return;
      const request = { ...(listed ?? newRequest(account, message)), codeUnsent: undefined };
      recent = recent.filter((time) => Math.abs(now - time) < 60_000);
      if (recent.length < MAX_PROMPTS_A_MINUTE) {
        recent = [...recent, now];
        const prompt = yield* sendQueue.compose({
          ...replyTo(account, message),
          text: notice(account.settings, "pairing", { code: request.code }),
          format: "plain",
          // A flood of strangers must not delay answers to the people who are admitted.
          priority: "normal",
          expiresInMs: REQUEST_LIFE_MS,
        });
        const { put, claim } = TABLES.requested;
        yield* sendQueue.enqueue(prompt, [(listed ? put : claim)(account.clockWatch, key, request, REQUEST_LIFE_MS)]);
      } else if (!listed) {
        inSameCommit.push(
          TABLES.requested.put(account.clockWatch, key, { ...request, codeUnsent: true }, REQUEST_LIFE_MS),
        );
      }
      if (listed) return;
      yield* Effect.logInfo(
        `Sender ${request.sender} asks to pair with account ${account.id}: see "waybill pairing list"`,
      );
    },
    Effect.catchTags({
      Conflict: () => Effect.void,
      InvalidMessage: (error) => Effect.logWarning(`No pairing prompt was sent: ${error.message}`),
    }),
  );
};

const stored = Effect.fnUntraced(function* (
  status: Pairing["status"],
): Effect.fn.Return<ReadonlyArray<StoredValue<Pairing>>, StoreError, Values> {
  const values = yield* Values;
  const found: Array<StoredValue<Pairing>> = [];
  yield* forEachPage(
    (after) => TABLES[status].list(values, PAGE, { after }),
    (page) => Effect.sync(() => found.push(...page)),
  );
  return found;
});

export const listPairings: Effect.Effect<ReadonlyArray<Pairing>, StoreError, Values> = Effect.map(
  Effect.all([stored("requested"), stored("approved")]),
  (lists) => lists.flat().map(({ value }) => value),
);

export const approvePairing = Effect.fnUntraced(function* (
  code: string,
): Effect.fn.Return<Pairing, NotFound | StoreError, Values> {
  const request = (yield* stored("requested")).find(({ value }) => value.code === code.trim().toUpperCase());
  if (!request) return yield* new NotFound({ message: `No open pairing request has the code "${code.slice(0, 40)}"` });
  const value: Pairing = {
    ...request.value,
    codeUnsent: undefined,
    status: "approved",
    at: yield* Clock.currentTimeMillis,
  };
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
  // The sweep stops their running turns. On another node it does so within its usual three seconds.
  const accounts = Option.getOrUndefined(yield* Effect.serviceOption(Accounts));
  for (const { value } of matches) accounts?.find(value.account)?.sweep("turn");
  return matches.map(({ value }) => value);
});
