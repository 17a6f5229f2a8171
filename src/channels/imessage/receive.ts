import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as Scope from "effect/Scope";
import {
  AppleMessages,
  attachmentKind,
  type CurrentConnection,
  type DeliveryError,
  decodeEvent,
  type InboundEvent,
  ignoredEvent,
  type JsonRpc,
  Md,
  type MessageQuote,
  type MessageReceiveAdapter,
  notSent,
  type OwnMessages,
  withPings,
} from "../../sdk/index.js";
import type { IMessageConfig } from "./config.js";
import { readAttachment } from "./files.js";
import { listChats, Message, readHistory, serviceOf } from "./rpc.js";

const PING_MS = 60_000;

const Numbered = Schema.Struct({ id: Schema.Int });
const hasRow = Schema.is(Schema.Struct({ message: Numbered }));
const isOverflow = Schema.is(Schema.Struct({ resume_after_rowid: Schema.Int }));
/** From macOS 26 on, one chat holds a person's iMessages and their SMS. */
const isInMixedChat = Schema.is(
  Schema.Struct({
    guid: Schema.String,
    is_from_me: Schema.Literal(false),
    chat_guid: Schema.String.pipe(Schema.startsWith("any;")),
  }),
);

/** imsg reads 0 as "from now on", which would skip the first messages of an empty database. */
const BEFORE_ALL_ROWS = -1;

const newestRow = Effect.fnUntraced(function* (rpc: JsonRpc): Effect.fn.Return<number, DeliveryError> {
  const [chat] = yield* listChats(rpc, 1);
  const [row] = chat ? yield* readHistory(rpc, { chat_id: chat.id, limit: 1 }, Numbered) : [];
  return row?.id ?? BEFORE_ALL_ROWS;
});

/**
 * In a group, the account's own messages have its own handle or none. In a direct chat they have the other person's.
 */
const quoteOf = (message: Message): MessageQuote | undefined => {
  const { thread_originator_guid: messageId, reply_to_text: text, reply_to_sender: author } = message;
  if (!messageId) return undefined;
  if (text === undefined) return { messageId, text: "" };
  const sender =
    author && author !== message.destination_caller_id ? { id: author.toLowerCase() } : { id: "me", isSelf: true };
  return { messageId, text: AppleMessages.textOf(text), sender, isExcerpt: true };
};

const toEvent = (
  message: Message,
  service: string | undefined,
  config: IMessageConfig,
  connectedAt: number,
): InboundEvent => {
  const { guid, reaction_emoji: emoji, reacted_to_guid: to } = message;
  const reaction = message.is_reaction_add && emoji && to ? { emoji, to } : undefined;
  if (message.is_reaction && reaction === undefined) return ignoredEvent(guid, "a reaction that was removed");
  const { poll } = message;
  if (poll?.kind === "vote") return ignoredEvent(guid, "a vote in a poll");
  const row = {
    guid,
    chatGuid: message.chat_guid ?? "",
    chatName: message.chat_name,
    fromMe: message.is_from_me,
    sender: message.sender ?? "",
    senderName: message.sender_name,
    service,
    text: poll?.options
      ? Md.poll(
          poll.question,
          poll.options.map(({ text }) => text),
        )
      : message.text,
    app: message.balloon_bundle_id,
    timestamp: message.created_at.getTime(),
    attachments: (message.attachments ?? []).map((file) => ({
      kind: attachmentKind(file.mime_type),
      name: file.transfer_name,
      mimeType: file.mime_type || undefined,
      size: file.total_bytes,
      ref: file.original_path ?? file.path,
    })),
    quote: quoteOf(message),
    reaction,
  };
  return AppleMessages.toEvent(row, config, connectedAt);
};

export const makeReceive = (
  config: IMessageConfig,
  open: Effect.Effect<JsonRpc, DeliveryError, Scope.Scope>,
  current: CurrentConnection<JsonRpc>,
  own: OwnMessages,
): MessageReceiveAdapter => ({
  stallAfterMs: 5 * PING_MS,
  download: (attachment) => readAttachment(config.chatDb, attachment),
  source: Effect.fnUntraced(function* (context) {
    const rpc = yield* open;
    const { row, connectedAt } = yield* AppleMessages.resume(context, yield* newestRow(rpc));
    const watch = (after: number): Effect.Effect<unknown, DeliveryError> =>
      rpc.call("watch.subscribe", { since_rowid: after, attachments: true, include_reactions: true }, Schema.Unknown);
    yield* watch(row);
    yield* current.hold(rpc);
    yield* context.ready;

    // A second copy of the program, because this one's answers queue behind the notifications that wait for them.
    const lookups = yield* Effect.cached(Scope.extend(open, yield* Effect.scope));
    const read = (message: { readonly id: number }): Effect.Effect<InboundEvent, DeliveryError> => {
      const decode = (service?: string): InboundEvent =>
        own.flagEcho(
          decodeEvent(Message, `row:${message.id}`, message, (it) => toEvent(it, service, config, connectedAt)),
        );
      if (config.allowSms || !isInMixedChat(message)) return Effect.sync(() => decode());
      return Effect.map(
        Effect.flatMap(lookups, (second) => serviceOf(second, message.guid)),
        (service) => (service ? decode(service) : ignoredEvent(message.guid, "it may be an SMS, and allowSms is off")),
      );
    };
    const readBatch = Effect.gen(function* () {
      const batch = yield* rpc.notifications;
      const rows = batch.flatMap(({ method, params }) =>
        method === "message" && hasRow(params) ? params.message : [],
      );
      const last = rows.at(-1);
      if (last)
        yield* context.accept(yield* Effect.forEach(rows, read), AppleMessages.cursorOf({ row: last.id, connectedAt }));
      // imsg ends a subscription whose reader falls behind, as it does on a long backlog.
      const overflow = batch.find(({ method }) => method === "watch.overflow")?.params;
      if (isOverflow(overflow)) yield* watch(overflow.resume_after_rowid || BEFORE_ALL_ROWS);
      if (batch.some(({ method }) => method === "error")) {
        return yield* notSent("transient", "imsg stopped watching the Messages database");
      }
    });
    return yield* withPings(PING_MS, Effect.zipRight(listChats(rpc, 1), context.alive), Effect.forever(readBatch));
  }),
});
