// The platform behind the qa channel: its messages, and scripted faults.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  CardContent,
  DeliveryError,
  DeliveryFailure,
  MessagePoll,
  maybeSent,
  RenderedButton,
  RenderedSelect,
} from "../../sdk/index.js";
import { ChatFile } from "../web/protocol.js";

const { optional, String: Text, Boolean: Flag } = Schema;

export const QaMessage = Schema.Struct({
  id: Text,
  conversation: Text,
  threadId: optional(Text),
  sender: Text,
  fromBot: Flag,
  text: Text,
  /** The part key that it was sent with. */
  key: optional(Text),
  replyToId: optional(Text),
  file: optional(Schema.Struct({ name: optional(Text), size: optional(Schema.Number), url: optional(Text) })),
  /** The text as a Markdown tree, unless it is one plain paragraph. */
  data: optional(Schema.Unknown),
  draft: optional(Flag),
  /** The files that the chat page can download: a person's, or the bot's. */
  uploads: optional(Schema.Array(ChatFile)),
  card: optional(CardContent),
  buttons: optional(Schema.Array(RenderedButton)),
  selects: optional(Schema.Array(RenderedSelect)),
  chosen: optional(Text),
  poll: optional(MessagePoll),
  reactions: optional(Schema.Array(Text)),
  silent: optional(Flag),
  metadata: optional(Schema.Unknown),
  edits: optional(Schema.Number),
  deleted: optional(Flag),
  at: Schema.Number,
});
export type QaMessage = typeof QaMessage.Type;

export const QaFault = Schema.Struct({
  /** `send` unless said otherwise. */
  operation: optional(Schema.Literal("login", "send", "edit", "delete", "lookup", "stream", "typing")),
  /** Only requests whose text holds this. */
  matching: optional(Text),
  conversation: optional(Text),
  times: optional(Schema.Int.pipe(Schema.positive())),
  /** The request takes effect before the fault. */
  accepted: optional(Flag),
  answer: Schema.Union(Schema.Literal("reset", "hang"), DeliveryFailure).annotations({
    message: () => ({ message: "expected reset, hang, or a failure with kind, certainty and message", override: true }),
  }),
});
export type QaFault = typeof QaFault.Type;

export interface QaCall {
  readonly operation: NonNullable<QaFault["operation"]>;
  readonly conversation?: string;
  readonly text?: string;
}

export interface QaRoom {
  /** Adds a message, or replaces the one with its id. */
  readonly put: (message: QaMessage) => void;
  readonly remove: (id: string) => void;
  readonly nextId: () => string;
  readonly get: (id: string | undefined) => QaMessage | undefined;
  readonly withKey: (key: string) => QaMessage | undefined;
  /** All that is remembered, oldest first, deleted messages too. */
  readonly all: () => ReadonlyArray<QaMessage>;
  /** The account's messages, as people see them now. */
  readonly visible: (conversation?: string) => ReadonlyArray<QaMessage>;
  readonly texts: (conversation?: string) => ReadonlyArray<string>;
  readonly fail: (fault: QaFault) => void;
  /** Runs a request, under the first fault that matches it. */
  readonly serve: <A>(call: QaCall, request: Effect.Effect<A, DeliveryError>) => Effect.Effect<A, DeliveryError>;
  /** Told of each message as it is added or changed, and of each request. */
  readonly watchers: Set<(change: QaMessage | QaCall, replaced?: QaMessage) => void>;
}

/** Past this many, the oldest message is forgotten, and so is its key. */
const REMEMBERED = 20_000;

/** `keep` is given each message before anyone can see it. If it throws, the room is unchanged. */
export const makeQaRoom = (keep?: (message: QaMessage) => void): QaRoom => {
  const messages = new Map<string, QaMessage>();
  const idsByKey = new Map<string, string>();
  const oldest = messages.values();
  const watchers: QaRoom["watchers"] = new Set();
  let faults: ReadonlyArray<QaFault> = [];
  let lastId = 0;

  const all = (): ReadonlyArray<QaMessage> => [...messages.values()];
  const visible: QaRoom["visible"] = (conversation) =>
    all().filter((seen) => seen.fromBot && !seen.deleted && seen.conversation === (conversation ?? seen.conversation));

  const takeFault = ({ operation, conversation, text = "" }: QaCall): QaFault | undefined => {
    const fault = faults.find(
      (each) =>
        (each.operation ?? "send") === operation &&
        (each.conversation ?? conversation) === conversation &&
        text.includes(each.matching ?? ""),
    );
    const times = (fault?.times ?? 1) - 1;
    if (fault) faults = faults.flatMap((each) => (each !== fault ? each : times > 0 ? { ...each, times } : []));
    return fault;
  };

  return {
    all,
    visible,
    watchers,
    texts: (conversation) => visible(conversation).map(({ text }) => text),
    nextId: () => String(++lastId),
    remove: (id) => {
      idsByKey.delete(messages.get(id)?.key ?? "");
      messages.delete(id);
    },
    get: (id) => messages.get(id ?? ""),
    withKey: (key) => messages.get(idsByKey.get(key) ?? ""),
    put: (message) => {
      keep?.(message);
      const replaced = messages.get(message.id);
      messages.set(message.id, message);
      lastId = Math.max(lastId, /^\d{1,15}$/.test(message.id) ? Number(message.id) : 0);
      if (message.key !== undefined) idsByKey.set(message.key, message.id);
      const forgotten = messages.size > REMEMBERED ? oldest.next().value : undefined;
      if (forgotten) messages.delete(forgotten.id) && idsByKey.delete(forgotten.key ?? "");
      for (const watcher of watchers) watcher(message, replaced);
    },
    fail: (fault) => {
      faults = [...faults, fault];
    },
    serve: (call, request) =>
      Effect.suspend(() => {
        for (const watcher of watchers) watcher(call);
        const fault = takeFault(call);
        if (fault === undefined) return request;
        const { answer, accepted } = fault;
        const outcome =
          answer === "hang"
            ? Effect.never
            : Effect.fail(answer === "reset" ? maybeSent("The connection was reset") : new DeliveryError(answer));
        return accepted ? Effect.zipRight(request, outcome) : outcome;
      }),
  };
};
