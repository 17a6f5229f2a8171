import * as Effect from "effect/Effect";
import type { InboundMessage } from "../../domain/inbox/Inbound.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import { MAX_ATTACHMENT_BYTES } from "../../domain/Limits.js";
import type { MessageAttachment } from "../../domain/message/Message.js";
import { AgentError } from "../../domain/turn/AgentEvent.js";
import type { Account } from "../account/Account.js";
import type { Turn, TurnMedia } from "../ports/Agent.js";
import type { SessionsService } from "../ports/store/Sessions.js";
import { sendBackoff, untilStored } from "../runtime/Retry.js";
import { buildContext, heard } from "./Context.js";

const DOWNLOAD_TIMEOUT_MS = 120_000;

export const textOf = (message: InboundMessage): string => message.textForAgent ?? message.text;

const mediaOf = (account: Account, attachment: MessageAttachment): TurnMedia => {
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

export interface Material {
  readonly record: InboxRecord;
  readonly sessionKey: string;
  /** The messages that this turn answers, oldest first. The last is the one that it replies to. */
  readonly messages: ReadonlyArray<InboundMessage>;
  readonly last: InboundMessage;
  readonly context: ReadonlyArray<InboxRecord>;
  readonly agent: string;
  readonly approval?: Turn["approval"];
}

export const assemble = (account: Account, sessions: SessionsService, material: Material): Turn => {
  const { record, sessionKey, last } = material;
  const overheard = material.context.flatMap(({ message, receivedAt }) => (message ? [{ message, receivedAt }] : []));
  const inAlbum = ({ albumId, sender }: InboundMessage): boolean =>
    albumId !== undefined && albumId === last.albumId && sender.id === last.sender.id;
  const messages = [...material.messages, ...overheard.map(({ message }) => message).filter(inAlbum)];
  const text = messages.length === 1 ? textOf(last) : messages.map(textOf).filter(Boolean).join("\n\n");
  const history = account.settings.recordHistory
    ? overheard.filter(({ message }) => !inAlbum(message) && textOf(message) !== "")
    : [];
  return buildContext({
    channel: account.channel,
    accountId: account.id,
    turnId: record.id,
    attempt: record.attempts,
    messageId: last.id,
    sender: last.sender,
    conversation: last.target,
    route: { agentId: material.agent, routeSessionKey: sessionKey },
    message: {
      rawBody: text,
      inboundHistory: history.map(({ message, receivedAt }) =>
        heard(textOf(message), message.sender, message.target, receivedAt),
      ),
    },
    media: messages.flatMap((message) => message.attachments ?? []).map((attachment) => mediaOf(account, attachment)),
    // What may not be seen was removed before the message was stored.
    contextVisibility: "all",
    supplemental: {
      quote: messages.findLast((message) => message.quote)?.quote,
      forwarded: messages.findLast((message) => message.forwarded)?.forwarded,
    },
    transcript: Effect.suspend(() => untilStored(sessions.transcript(sessionKey))),
    said: record.said?.map((entry) => entry.text).filter(Boolean),
    approval: material.approval,
    trigger: record.trigger,
    observeOnly: record.observeOnly,
  });
};
