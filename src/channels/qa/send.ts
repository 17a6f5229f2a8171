import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import {
  type ChatStore,
  type DeliveryError,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  type MessageTarget,
  notSent,
  type OutboundPart,
  type PartReceipt,
  shortKey,
} from "../../sdk/index.js";
import { chatFiles } from "../web/files.js";
import type { QaConfig } from "./config.js";
import type { QaCall, QaMessage, QaRoom } from "./room.js";

type Answer = Effect.Effect<PartReceipt, DeliveryError>;

const FILE_KEPT_MS = 14 * 24 * 60 * 60_000;

const receiptFor = ({ id, threadId, replyToId }: QaMessage): PartReceipt => ({
  platformMessageId: id,
  threadId,
  replyToId,
});

/** What an edit replaces. */
const contentOf = ({
  text,
  data,
  card,
  buttons,
  selects,
  kind,
}: OutboundPart): Pick<QaMessage, "text"> & Partial<QaMessage> => ({
  ...{ text, data, card, buttons, selects },
  draft: kind === "preview" || undefined,
});

export const makeOutbound = (
  { recovery, maxLength }: QaConfig,
  room: QaRoom,
  sender: string,
  /** Where the bot's files are kept for the chat page. A test's own room keeps only their names and sizes. */
  chats?: ChatStore,
): { readonly send: MessageSendAdapter; readonly live: MessageLiveAdapter } => {
  const serve = (operation: QaCall["operation"], { target, text }: OutboundPart, request: Answer): Answer =>
    room.serve(
      { operation, conversation: target.id, text },
      text.length > maxLength ? notSent("invalid_payload", `The text is longer than ${maxLength}`) : request,
    );

  const storeFile = ({
    key,
    target,
    attachment,
    content,
    message,
  }: OutboundPart): Effect.Effect<QaMessage["uploads"], DeliveryError> => {
    if (!chats || !attachment || !content) return Effect.succeed(undefined);
    const id = `bot.${shortKey(key, 32)}`;
    return Effect.mapBoth(chatFiles(chats, target.id, FILE_KEPT_MS).put(id, content, message), {
      onFailure: (error) => notSent("transient", error.message),
      onSuccess: () => [{ id, name: attachment.name ?? "file", type: attachment.mimeType, size: content.size }],
    });
  };

  const post = (part: OutboundPart): Answer =>
    Effect.zipWith(storeFile(part), Clock.currentTimeMillis, (uploads, at) => {
      const { key, target, replyToId, attachment, poll, metadata } = part;
      const earlier = recovery === "key" ? room.withKey(key) : undefined;
      if (earlier) return receiptFor(earlier);
      const message: QaMessage = {
        ...{ id: room.nextId(), conversation: target.id, threadId: target.threadId, sender, fromBot: true, at },
        ...{ ...contentOf(part), key, replyToId, poll, metadata, silent: part.message.silent },
        file: attachment && { name: attachment.name, size: part.content?.size, url: attachment.url },
        uploads,
      };
      room.put(message);
      return receiptFor(message);
    });

  const change = (id: string | undefined, patch: (message: QaMessage) => Partial<QaMessage>): Answer =>
    Effect.suspend(() => {
      const message = room.get(id);
      if (!message || message.deleted) return notSent("not_found", "There is no such message", { missing: "message" });
      room.put({ ...message, ...patch(message) });
      return Effect.succeed(receiptFor(message));
    });

  const rewrite = (operation: "edit" | "stream") => (part: OutboundPart, of: PartReceipt) =>
    serve(
      operation,
      part,
      change(of.platformMessageId, ({ edits = 0 }) => ({ ...contentOf(part), edits: edits + 1 })),
    );

  const remove = (target: MessageTarget, of: PartReceipt): Answer =>
    room.serve(
      { operation: "delete", conversation: target.id },
      change(of.platformMessageId, () => ({ deleted: true, text: "", data: undefined })),
    );

  return {
    send: {
      send: (part) => serve("send", part, post(part)),
      edit: rewrite("edit"),
      delete: remove,
      react: (_part, { messageId, emoji }) =>
        change(messageId, ({ reactions = [] }) => ({ reactions: [...new Set([...reactions, emoji])] })),
      reconcileUnknownSend: ({ key, target }) =>
        room.serve(
          { operation: "lookup", conversation: target.id },
          Effect.sync(() => {
            const found = room.withKey(key);
            return found ? { status: "sent", receipt: receiptFor(found) } : { status: "not_sent" };
          }),
        ),
    },
    live: {
      typing: ({ target }) => room.serve({ operation: "typing", conversation: target.id }, Effect.void),
      stream: {
        supports: () => true,
        start: (part) => serve("stream", part, post(part)),
        update: rewrite("stream"),
        finish: rewrite("stream"),
        cancel: remove,
      },
    },
  };
};
