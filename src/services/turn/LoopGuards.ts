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
import type { StoreError } from "../ports/store/StoreError.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";

const QUIET_RESETS_AFTER_MS = 30 * 60 * 1000;
const NOTICE_EVERY_MS = 60_000;

const BotTurns = valueTable("bot turns", Schema.Number);
const RecentNotices = valueTable("failure notice", Schema.Boolean);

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

/** The neutral notice for a failed turn, unless the conversation has just had one or only a bot would read it. */
export const failureNotice = (
  account: Account,
  values: ValuesService,
  sessionKey: string,
  message: InboundMessage,
  { code = "agent_failed_before_reply", notice: name }: Pick<AgentError, "code" | "notice">,
): Effect.Effect<{ readonly payload?: ReplyPayload; readonly changes: Changes }, StoreError> => {
  return Effect.map(RecentNotices.get(values, sessionKey), (recent) =>
    recent || message.sender.isBot
      ? { changes: [] }
      : {
          payload: {
            text: notice(account.settings, name ?? "failed"),
            format: "plain",
            origin: gatewayFailureOrigin(code),
          },
          changes: [RecentNotices.put(sessionKey, true, account.now() + NOTICE_EVERY_MS)],
        },
  );
};
