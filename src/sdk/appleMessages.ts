// What the channels that read the database of Apple's Messages have in common.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Schema from "effect/Schema";
import type { InboundEvent } from "../domain/inbox/Inbound.js";
import type { MessageCapabilities } from "../domain/message/Capabilities.js";
import type { MessageAttachment, MessageQuote, MessageTarget } from "../domain/message/Message.js";
import * as Setting from "../domain/settings/Setting.js";
import { wholeWordPattern } from "../domain/Text.js";
import type { Budget } from "../services/ports/Adapter.js";
import type { Receiver } from "../services/ports/Receive.js";
import type { StoreError } from "../services/ports/store/StoreError.js";
import { ignoredEvent } from "./decode.js";

/** What AppleScript alone can do. */
export const capabilities: MessageCapabilities = {
  text: { maxLength: 4000 },
  attachments: { upload: true, remoteUrl: false },
  delivery: { lookup: "presence" },
  receive: { reflectsSends: true },
  origin: "registry",
  personal: true,
};

export const configFields = {
  /** Mentions cannot be read from Messages, so in a group these names count as a mention. */
  mentionNames: Setting.withDefault(Setting.List(Setting.Text), []),
  /** The sender of an SMS can be forged, and an allowlist would believe it. */
  allowSms: Setting.withDefault(Setting.Flag, false),
};
export type Config = Schema.Struct.Type<typeof configFields>;

// An address is put inside an AppleScript string, so it may hold no character that could end that string.
const CHAT_GUID = /^(?:iMessage|SMS|RCS|any);([-+]);([\w.+@:-]+)$/;
const HANDLE = /^(?:\+[1-9]\d{4,14}|[\w.+-]+@[\w-]+(?:\.[\w-]+)+)$/;

/** A direct chat is known by its handle, so that a send to a number and that number's messages are one conversation. */
const chatTarget = (guid: string): MessageTarget | undefined => {
  const [, style, handle] = CHAT_GUID.exec(guid) ?? [];
  if (handle === undefined) return undefined;
  return style === "+"
    ? { kind: "group", id: guid, nativeChannelId: guid }
    : { kind: "direct", id: handle.toLowerCase(), nativeChannelId: guid };
};

export const resolveTarget = (to: string, threadId: string | undefined): MessageTarget | string => {
  if (threadId !== undefined) return "iMessage has no threads";
  const address = to.trim();
  if (HANDLE.test(address)) return { kind: "direct", id: address.toLowerCase() };
  return (
    chatTarget(address) ??
    "An iMessage address is a number such as +15551234567, an email address, or a chat's guid such as iMessage;+;chat123"
  );
};

/** A group's guid keeps its case. */
export const normalizeId = (id: string): string => (HANDLE.test(id) ? id.toLowerCase() : id);

/** Apple publishes no limit, and blocks accounts that look like bulk senders. */
export const budgets = (): ReadonlyArray<Budget> => [{ key: "account", intervalMs: 1000, burst: 5 }];

/** Messages keeps a placeholder in the text for each attachment. */
export const textOf = (text: string | undefined): string => (text ?? "").replaceAll("\uFFFC", "").trim();

/** A name that is one harmless path segment. */
export const fileName = ({ name = "", kind, mimeType }: MessageAttachment): string => {
  const extension = /^(?:image|audio|video)\/([a-z\d]+)$/.exec(mimeType ?? "")?.[1];
  const safe = name
    .replace(/[^\p{L}\p{N}._ -]/gu, "_")
    .slice(-80)
    .replace(/^[. -]+/, "")
    .trim();
  return safe || (extension ? `${kind}.${extension}` : kind);
};

/** A row of the message table. */
export interface Row {
  readonly guid: string;
  readonly chatGuid: string;
  readonly chatName?: string;
  readonly fromMe: boolean;
  readonly sender: string;
  readonly senderName?: string;
  /** The service, where it is known separately. From macOS 26 on, the chat's guid no longer shows it. */
  readonly service?: string;
  readonly text?: string;
  readonly timestamp: number;
  readonly attachments: ReadonlyArray<MessageAttachment>;
  /** The iMessage app that made it, such as Apple Cash or a game. */
  readonly app?: string;
  readonly quote?: MessageQuote;
  readonly reaction?: { readonly emoji: string; readonly to: string };
}

const names = (text: string, name: string): boolean => wholeWordPattern([name], "iu").test(text);

/** Messages keeps a link's preview as a file, and gives a voice message no type. */
export const filesOf = (files: ReadonlyArray<MessageAttachment>): ReadonlyArray<MessageAttachment> =>
  files
    .filter(({ name }) => !name?.endsWith(".pluginPayloadAttachment"))
    .map((file) => (file.name?.endsWith(".caf") ? { ...file, kind: "voice" } : file));

/** Rows from before `connectedAt`, the account's first connection, are history. */
export const toEvent = (row: Row, config: Config, connectedAt: number): InboundEvent => {
  const { guid: key, fromMe, reaction, quote } = row;
  const target = chatTarget(row.chatGuid);
  // A row can be read before it is linked to its chat, so this must not use its real dedupe key.
  if (target === undefined || (row.sender === "" && !fromMe)) return ignoredEvent(`${key}:stray`, "no chat or sender");
  if (!config.allowSms && [row.chatGuid, row.service].some((name) => name?.startsWith("SMS"))) {
    return ignoredEvent(key, "an SMS, and allowSms is off");
  }
  const text = reaction?.emoji ?? textOf(row.text);
  const attachments = filesOf(row.attachments);
  const isUnreadable = text === "" && attachments.length === 0 && row.app;
  return {
    kind: reaction ? "reaction" : "message",
    key,
    message: {
      id: reaction?.to ?? key,
      target: { ...target, label: row.chatName || undefined },
      sender: fromMe ? { id: "me", isSelf: true } : { id: row.sender.toLowerCase(), name: row.senderName },
      text,
      timestamp: row.timestamp,
      mentioned: quote?.sender?.isSelf === true || config.mentionNames.some((name) => names(text, name)),
      attachments,
      unreadable: isUnreadable ? `a message from an iMessage app (${row.app?.split(":").at(-1)})` : undefined,
      quote,
      history: row.timestamp < connectedAt,
    },
  };
};

export interface Position {
  /** Every row up to this one is stored. */
  readonly row: number;
  readonly connectedAt: number;
}

export const cursorOf = ({ row, connectedAt }: Position): string => `${row}@${connectedAt}`;

/** Reads the cursor, or stores the first one. Row ids restart in a rebuilt database, so it is capped at `newest`. */
export const resume = Effect.fnUntraced(function* (
  receiver: Receiver,
  newest: number,
): Effect.fn.Return<Position, StoreError> {
  const stored = yield* receiver.cursor;
  const [row = newest, connectedAt = yield* Clock.currentTimeMillis] = stored?.split("@").map(Number) ?? [];
  const position = { row: Math.min(row, newest), connectedAt };
  if (stored === undefined) yield* receiver.accept([], cursorOf(position));
  return position;
});

export const TAPBACKS: ReadonlyMap<string, string> = new Map([
  ["love", "❤️"],
  ["like", "👍"],
  ["dislike", "👎"],
  ["laugh", "😂"],
  ["emphasize", "‼️"],
  ["question", "❓"],
]);
