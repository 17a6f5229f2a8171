import * as Either from "effect/Either";
import { InvalidMessage, type SendRequest } from "../../domain/intent/SendRequest.js";
import { MAX_ATTACHMENT_BYTES, MAX_ID_LENGTH, MAX_MESSAGE_LENGTH } from "../../domain/Limits.js";
import { type MessageCapabilities, textLength } from "../../domain/message/Capabilities.js";
import type { AttachmentInput } from "../../domain/message/Content.js";
import type { MessageTarget } from "../../domain/message/Message.js";
import type { ChannelMessageAdapter } from "../ports/Adapter.js";
import { sizeOf } from "./Attachments.js";

const invalid = (message: string, tooLarge?: boolean): InvalidMessage => new InvalidMessage({ message, tooLarge });

export const idProblem = (name: string, id: string | undefined): InvalidMessage | undefined => {
  if (id === undefined) return undefined;
  if (id.trim() === "") return invalid(`"${name}" is empty`);
  if (id.length > MAX_ID_LENGTH) return invalid(`"${name}" is longer than ${MAX_ID_LENGTH} characters`);
  return /[\p{Cc}\p{Cs}]/u.test(id) ? invalid(`"${name}" has a control character in it`) : undefined;
};

const attachmentProblem = ({ content, url }: AttachmentInput): InvalidMessage | undefined => {
  if (content === undefined) {
    const usable = url !== undefined && /^https?:\/\/\S+$/.test(url);
    return usable ? undefined : invalid("An attachment needs its content, or an http or https url");
  }
  if (url !== undefined) return invalid("An attachment has both content and a url");
  if (sizeOf(content) === 0) return invalid("An attachment is empty");
  return sizeOf(content) > MAX_ATTACHMENT_BYTES ? invalid("An attachment is larger than 100 MB", true) : undefined;
};

/** What is wrong with a request on any channel. */
export const requestProblem = (request: SendRequest): InvalidMessage | undefined => {
  const { text = "", to } = request;
  if (text.length > MAX_MESSAGE_LENGTH && textLength(text, "codepoints") > MAX_MESSAGE_LENGTH) {
    return invalid(`"text" is longer than ${MAX_MESSAGE_LENGTH.toLocaleString("en")} characters`, true);
  }
  return (
    idProblem("to", typeof to === "string" ? to : to.id) ??
    idProblem("threadId", request.threadId) ??
    idProblem("replyToId", request.replyToId) ??
    idProblem("updateKey", request.updateKey) ??
    idProblem("idempotencyKey", request.idempotencyKey) ??
    request.attachments?.map(attachmentProblem).find(Boolean)
  );
};

const MOST_OVERDUE_MS = 24 * 60 * 60 * 1000;

/** A time just past means now. One long past is a mistake in the date or the unit, and a send cannot be taken back. */
export const sendAtProblem = ({ sendAt }: SendRequest, now: number): InvalidMessage | undefined =>
  sendAt !== undefined && sendAt < now - MOST_OVERDUE_MS
    ? invalid('"sendAt" is more than a day in the past. Check the date, and that a number is in milliseconds')
    : undefined;

/** The part of an account that resolves addresses. A config's addresses are checked with it before the account runs. */
interface Addressed {
  readonly channel: string;
  readonly adapter: ChannelMessageAdapter;
}

export const targetOf = (
  { channel, adapter }: Addressed,
  { threads }: MessageCapabilities,
  { to, threadId }: Pick<SendRequest, "to" | "threadId">,
): Either.Either<MessageTarget, InvalidMessage> => {
  if (typeof to !== "string") return Either.right(threadId === undefined ? to : { ...to, threadId });
  // Dropping the thread would put the message somewhere that the caller did not name.
  if (threadId !== undefined && !threads?.topic && !threads?.nativeThread) {
    return Either.left(invalid(`"threadId" is given, and ${channel} has no threads`));
  }
  const target = adapter.resolveTarget?.(to.trim(), threadId) ?? { kind: "direct", id: to.trim(), threadId };
  return typeof target === "string"
    ? Either.left(invalid(`"to" is no ${channel} address: ${target}`))
    : Either.right(target);
};
