// Serves the web channel's protocol from the room, so that the local chat and the console use the same client.
import * as Effect from "effect/Effect";
import type { AccountHostService, ChatEntry, ChatLog, MessageReceiveAdapter } from "../../sdk/index.js";
import { contentOf } from "../web/content.js";
import { chatFiles } from "../web/files.js";
import { type ChatItem, type ChatMessage, messageOf } from "../web/protocol.js";
import { refusalResponse } from "../web/refusal.js";
import { serveChat } from "../web/serve.js";
import { TYPING_MS } from "./config.js";
import type { QaMessage, QaRoom } from "./room.js";

const LIMITS = { maxMessageLength: 100_000, maxFileBytes: 20_000_000 };
const FILES_LAST_MS = 24 * 60 * 60_000;
const TYPING_ID = "bot.typing";

const toChatMessage = (message: QaMessage): ChatMessage => {
  const { fromBot, at, draft, silent, deleted, replyToId, reactions, chosen, file, poll, uploads } = message;
  const text = [message.text, poll?.question, ...(poll?.options ?? []).map((option) => `• ${option}`)];
  return {
    ...contentOf({ ...message, text: text.filter(Boolean).join("\n"), data: poll ? undefined : message.data }),
    ...{ from: fromBot ? "bot" : "visitor", at, draft, silent, deleted, replyToId, reactions, chosen },
    files: uploads ?? (file && [{ ...file, name: file.name ?? file.url ?? "file" }]),
  };
};

export interface LocalChat {
  readonly serve: NonNullable<MessageReceiveAdapter["webhook"]>;
  /** Ends its event streams. */
  readonly close: () => void;
}

export const makeLocalChat = (room: QaRoom, host: AccountHostService, now: () => number): LocalChat => {
  const listeners = new Set<() => void>();
  const revisions = new WeakMap<QaMessage, Pick<ChatEntry<unknown>, "revision" | "position">>();
  const typing = new Map<string | undefined, ChatEntry<ChatItem>>();
  let [newest, closed] = [0, false];
  // Starting from the time keeps revisions growing across restarts.
  const nextRevision = (): number => {
    newest = Math.max(newest + 1, now());
    return newest;
  };
  const number = (message: QaMessage, replaced?: QaMessage): void => {
    const revision = nextRevision();
    revisions.set(message, { revision, position: (replaced && revisions.get(replaced)?.position) ?? revision });
  };
  const watcher: Parameters<QaRoom["watchers"]["add"]>[0] = (change, replaced) => {
    if ("id" in change) number(change, replaced);
    else if (change.operation === "typing") {
      const revision = nextRevision();
      const value = { typingUntil: now() + TYPING_MS };
      typing.set(change.conversation, { id: TYPING_ID, revision, position: revision, value });
    }
    for (const listener of listeners) listener();
  };
  for (const message of room.all()) number(message);
  room.watchers.add(watcher);

  const logOf = (conversation: string): ChatLog<ChatItem> => {
    const entryOf = (message: QaMessage | undefined): ChatEntry<ChatItem> | undefined => {
      const numbers = message?.conversation === conversation ? revisions.get(message) : undefined;
      return message && numbers && { id: message.id, ...numbers, value: toChatMessage(message) };
    };
    return {
      get: (id) => Effect.sync(() => entryOf(room.get(id))),
      read: ({ after = 0, before = Number.POSITIVE_INFINITY, descending }, limit) =>
        Effect.sync(() => {
          const inRange = (revision = 0): boolean => revision > after && revision < before;
          const changed = room.all().filter((message) => inRange(revisions.get(message)?.revision));
          return [...changed.map(entryOf), typing.get(conversation)]
            .flatMap((entry) => (entry && inRange(entry.revision) ? entry : []))
            .sort((a, b) => (descending ? b.revision - a.revision : a.revision - b.revision))
            .slice(0, limit);
        }),
      write: (id, update) =>
        Effect.sync(() => {
          const stored = room.get(id);
          const written = messageOf(update(stored && toChatMessage(stored)));
          if (written) {
            const { text, at, files: uploads, chosen } = written;
            room.put({
              ...(stored ?? { id, conversation, sender: conversation, fromBot: false, text, at, uploads }),
              chosen,
            });
          }
          return entryOf(room.get(id));
        }),
    };
  };

  return {
    close: () => {
      closed = room.watchers.delete(watcher);
      for (const listener of listeners) listener();
    },
    serve: (request, receiver) => {
      const id = request.query.get("visitor") || "you";
      const served = serveChat(
        {
          sender: { id },
          log: logOf(id),
          files: chatFiles(host.chats, id, FILES_LAST_MS),
          limits: LIMITS,
          spend: () => Effect.void,
          watch: (listener) =>
            Effect.acquireRelease(
              Effect.sync(() => void listeners.add(listener)),
              () => Effect.sync(() => listeners.delete(listener)),
            ),
          isOpen: () => !closed,
          isPaused: host.isPaused,
        },
        request,
        receiver,
      );
      return Effect.catchTag(served, "ChatRefusal", (refusal) => Effect.succeed(refusalResponse(refusal)));
    },
  };
};
