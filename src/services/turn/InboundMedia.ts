import * as Effect from "effect/Effect";
import { MAX_ATTACHMENT_BYTES } from "../../domain/Limits.js";
import type { MessageAttachment } from "../../domain/message/Message.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../account/Account.js";
import type { TurnMedia } from "../ports/Agent.js";
import { sendBackoff } from "../runtime/Retry.js";

const DOWNLOAD_TIMEOUT_MS = 120_000;

/** An attachment as an agent sees it. Nothing is downloaded until the agent runs `content`. */
export const mediaOf = (account: Account, attachment: MessageAttachment): TurnMedia => {
  const { kind, name, mimeType, size = 0 } = attachment;
  const download = account.adapter.receive?.download;
  const cannot = (why: string): AgentError => new AgentError({ message: `An attachment cannot be downloaded: ${why}` });
  const content = (): TurnMedia["content"] => {
    if (download === undefined) return cannot(`${account.channel} offers no downloads`);
    if (size > MAX_ATTACHMENT_BYTES) return cannot("it is larger than 100 MB");
    return account
      .callWithin(DOWNLOAD_TIMEOUT_MS, () => download(attachment))
      .pipe(
        Effect.retry({ while: (error) => error.kind === "transient", times: 2, schedule: sendBackoff }),
        Effect.mapError((error) => cannot(error.message)),
      );
  };
  return { kind, name, mimeType, size: attachment.size, content: Effect.suspend(content) };
};
