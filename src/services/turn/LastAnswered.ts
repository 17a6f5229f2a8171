// Whom the bot last answered in each thread. That person is heard there without a mention, until someone else speaks.
import * as Schema from "effect/Schema";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import { conversationKey } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import type { Changes } from "../ports/store/Change.js";
import { type TimeLimitedTable, timeLimitedTable } from "../runtime/TimeLimitedTable.js";

const HEARD_FOR_MS = 60 * 60_000;

const LastAnswered = timeLimitedTable("last answered", Schema.String);

/** A sender's id, by conversation key. */
export const lastAnsweredIn = (account: Account): TimeLimitedTable<string> => LastAnswered.partition(account.id);

export const isGroupThread = ({ target }: InboundMessage): boolean =>
  target.kind === "thread" || (target.kind !== "direct" && target.threadId !== undefined);

/** To commit with the answer to `message`. A bot is never heard without a mention, or two could talk for ever. */
export const noteAnswered = (account: Account, message: InboundMessage): Changes =>
  account.settings.requireMention && isGroupThread(message) && !message.sender.isBot
    ? [
        lastAnsweredIn(account).put(
          account.clockWatch,
          conversationKey(message.target),
          message.sender.id,
          HEARD_FOR_MS,
        ),
      ]
    : [];
