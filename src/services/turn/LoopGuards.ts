// Limits that stop two bots from answering each other for ever.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import { replyTo } from "../../domain/inbox/Reply.js";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import { gatewayFailureOrigin } from "../../domain/message/Origin.js";
import { notice } from "../../domain/settings/Notices.js";
import type { AgentError } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../account/Account.js";
import type { SendQueue } from "../outbound/SendQueue.js";
import type { Changes } from "../ports/store/Change.js";
import type { SessionsService } from "../ports/store/Sessions.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { timeLimitedTable } from "../runtime/TimeLimitedTable.js";
import type { ClaimedTurn } from "./TurnContext.js";

const QUIET_RESETS_AFTER_MS = 30 * 60 * 1000;
const NOTICE_EVERY_MS = 60_000;

const BotTurns = timeLimitedTable("bot turns", Schema.Number);
/** By session, notice and sender: when it was stored, how much later it was due, and the session's latest answer by then. */
const RecentNotices = valueTable(
  "failure notices",
  Schema.Struct({
    at: Schema.Number,
    delayMs: Schema.optional(Schema.Number),
    answeredAt: Schema.optional(Schema.Number),
  }),
);

/** Counts the turns that bots have started in a row. A person's turn, or a long quiet, starts the count again. */
export const spendBotBudget = (
  account: Account,
  values: ValuesService,
  sessionKey: string,
  message: InboundMessage,
): Effect.Effect<Changes | "spent", StoreError> => {
  return Effect.map(BotTurns.get(values, sessionKey), (used = 0): Changes | "spent" => {
    if (!message.sender.isBot) return used === 0 ? [] : [BotTurns.remove(sessionKey)];
    if (used >= account.settings.botTurnBudget) return "spent";
    return [BotTurns.put(account.clockWatch, sessionKey, used + 1, QUIET_RESETS_AFTER_MS)];
  });
};

interface NoticeServices {
  readonly account: Account;
  readonly sendQueue: SendQueue;
  readonly values: ValuesService;
  readonly sessions: SessionsService;
}

/**
 * The neutral notice for a failed turn. Nobody gets the same one twice in a minute with no answer in between: the
 * failures of that minute share one that is scheduled for its end. A bot gets none.
 */
export const failureNotice = Effect.fnUntraced(function* (
  { account, sendQueue, values, sessions }: NoticeServices,
  { record, sessionKey, last: message }: ClaimedTurn,
  { code = "agent_failed_before_reply", notice: named }: Pick<AgentError, "code" | "notice">,
): Effect.fn.Return<{ readonly payload?: ReplyPayload; readonly changes: Changes }, StoreError> {
  if (message.sender.isBot || record.observeOnly) return { changes: [] };
  const name = named ?? "failed";
  const [table, key, now] = [RecentNotices.partition(sessionKey), `${name} ${message.sender.id}`, account.now()];
  const answeredAt = (yield* sessions.transcript(sessionKey)).findLast(({ role }) => role === "assistant")?.at;
  const last = yield* table.get(values, key);
  const sinceLast = last ? account.clockWatch.elapsedSince(last.at) - (last.delayMs ?? 0) : Infinity;
  const payload = {
    text: notice(account.settings, name),
    format: "plain",
    origin: gatewayFailureOrigin(code),
  } as const;
  const remember = (delayMs: number): Changes => [
    table.put(key, { at: now, delayMs, answeredAt }, now + delayMs + NOTICE_EVERY_MS),
  ];
  if (last?.answeredAt !== answeredAt || sinceLast >= NOTICE_EVERY_MS) return { payload, changes: remember(0) };
  if (sinceLast < 0 && last?.delayMs) return { changes: [] };
  const delayMs = NOTICE_EVERY_MS - sinceLast;
  // Other messages may come in between, so it quotes the one that it is about.
  const request = { ...replyTo(account, message), ...payload, replyToId: message.id, sendAt: now + delayMs };
  return yield* sendQueue.compose(request, { degrade: true, eventId: record.id }).pipe(
    Effect.map((intent) => ({ changes: [...remember(delayMs), { _tag: "InsertIntent", intent } as const] })),
    Effect.catchTag("InvalidMessage", () => Effect.succeed({ changes: [] })),
  );
});
