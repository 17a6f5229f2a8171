// Limits that stop two bots from answering each other for ever.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { ReplyPayload } from "../../domain/intent/SendRequest.js";
import { gatewayFailureOrigin } from "../../domain/message/Origin.js";
import { notice } from "../../domain/settings/Notices.js";
import type { AgentError } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../account/Account.js";
import type { Changes } from "../ports/store/Change.js";
import type { SessionsService } from "../ports/store/Sessions.js";
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";

const QUIET_RESETS_AFTER_MS = 30 * 60 * 1000;
const NOTICE_EVERY_MS = 60_000;

const BotTurns = valueTable("bot turns", Schema.Number);
/** By session, notice and sender: when it was sent, and when the session's latest answer was as of then. */
const RecentNotices = valueTable(
  "failure notices",
  Schema.Struct({ at: Schema.Number, answeredAt: Schema.optional(Schema.Number) }),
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
    return [BotTurns.put(sessionKey, used + 1, account.now() + QUIET_RESETS_AFTER_MS)];
  });
};

/**
 * The neutral notice for a failed turn. Nobody gets the same one twice in a minute with no answer in between, and a bot
 * gets none.
 */
export const failureNotice = Effect.fnUntraced(function* (
  { account, values, sessions }: { account: Account; values: ValuesService; sessions: SessionsService },
  sessionKey: string,
  { sender }: InboundMessage,
  { code = "agent_failed_before_reply", notice: named }: Pick<AgentError, "code" | "notice">,
): Effect.fn.Return<{ readonly payload?: ReplyPayload; readonly changes: Changes }, StoreError> {
  if (sender.isBot) return { changes: [] };
  const name = named ?? "failed";
  const [table, key, now] = [RecentNotices.partition(sessionKey), `${name} ${sender.id}`, account.now()];
  const answeredAt = (yield* sessions.transcript(sessionKey)).findLast(({ role }) => role === "assistant")?.at;
  const last = yield* table.get(values, key);
  if (last && last.answeredAt === answeredAt && account.clockWatch.elapsedSince(last.at) < NOTICE_EVERY_MS)
    return { changes: [] };
  return {
    payload: { text: notice(account.settings, name), format: "plain", origin: gatewayFailureOrigin(code) },
    changes: [table.put(key, { at: now, answeredAt }, now + NOTICE_EVERY_MS)],
  };
});
