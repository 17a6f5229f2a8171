// Sending is a write to the visitor's stored chat, where it waits for them if they are away.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import {
  type ChatLog,
  type DeliveryError,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  type MessageTarget,
  maybeSent,
  notSent,
  type OutboundPart,
  type StoreError,
  shortKey,
} from "../../sdk/index.js";
import { contentOf } from "./content.js";
import type { ChatFiles } from "./files.js";
import { type ChatFile, type ChatItem, type ChatMessage, messageOf } from "./protocol.js";

export interface StoredChats {
  readonly log: (visitorId: string) => ChatLog<ChatItem>;
  readonly files: (visitorId: string) => ChatFiles;
}

export const TYPING_MS = 10_000;
const TYPING_ID = "bot.typing";

/** A failed commit may still have taken effect. The part's id makes a repeat safe. */
const inDoubt = (error: StoreError | DeliveryError): DeliveryError =>
  error._tag === "StoreError" ? maybeSent(error.message) : error;

const shownAs = (part: OutboundPart): Partial<ChatMessage> & Pick<ChatMessage, "text"> => ({
  ...contentOf(part),
  draft: part.kind === "preview" || undefined,
});

export const makeOutbound = (
  chats: StoredChats,
): { readonly send: MessageSendAdapter; readonly live: MessageLiveAdapter } => {
  const change = (
    target: MessageTarget,
    id: string | undefined,
    update: (message: ChatMessage) => ChatMessage,
  ): Effect.Effect<void, DeliveryError> =>
    Effect.gen(function* () {
      let found = false;
      const write = chats.log(target.id).write(id ?? "", (current) => {
        const message = messageOf(current);
        found = message !== undefined;
        return message && update(message);
      });
      yield* Effect.mapError(write, inDoubt);
      if (!found) return yield* notSent("not_found", "There is no such message", { missing: "message" });
    });

  const storeFile = (
    { target, attachment, content }: OutboundPart,
    id: string,
  ): Effect.Effect<ReadonlyArray<ChatFile> | undefined, StoreError | DeliveryError> => {
    if (attachment === undefined) return Effect.succeed(undefined);
    const { url, name = url ?? "file", mimeType: type } = attachment;
    if (content === undefined) return Effect.succeed([{ url, name, type }]);
    return Effect.as(chats.files(target.id).put(id, content), [{ id, name, type, size: content.size }]);
  };

  const setTyping = ({ id }: MessageTarget, forMs: number): Effect.Effect<void, DeliveryError> =>
    Effect.flatMap(Clock.currentTimeMillis, (now) =>
      chats.log(id).write(TYPING_ID, () => ({ typingUntil: now + forMs })),
    ).pipe(Effect.mapError(inDoubt), Effect.asVoid);

  return {
    send: {
      send: (part) =>
        Effect.gen(function* () {
          const { key, target, replyToId, message } = part;
          const id = `bot.${shortKey(key, 32)}`;
          const files = yield* storeFile(part, id);
          const at = yield* Clock.currentTimeMillis;
          const posted: ChatMessage = { ...shownAs(part), from: "bot", at, files, replyToId, silent: message.silent };
          yield* chats.log(target.id).write(id, (current) => (current ? undefined : posted));
          return { platformMessageId: id, replyToId };
        }).pipe(Effect.mapError(inDoubt)),
      edit: (part, of) =>
        Effect.as(
          change(part.target, of.platformMessageId, (message) => ({ ...message, ...shownAs(part), chosen: undefined })),
          of,
        ),
      delete: (target, of) =>
        change(target, of.platformMessageId, ({ from, at }) => ({ from, at, text: "", deleted: true })),
      react: ({ target }, { messageId, emoji }) =>
        change(target, messageId, (message) => ({
          ...message,
          reactions: [...new Set([...(message.reactions ?? []), emoji])],
        })),
    },
    live: {
      typing: ({ target }) => setTyping(target, TYPING_MS),
      stopTyping: ({ target }) => setTyping(target, 0),
    },
  };
};
