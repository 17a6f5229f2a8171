// How a turn reaches another account, such as the one that holds the staff chat.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import { type DurableSendIntent, isFinished } from "../../../domain/intent/Intent.js";
import type { InvalidMessage, SendRequest } from "../../../domain/intent/SendRequest.js";
import type { MessageActor, MessageTarget } from "../../../domain/message/Message.js";
import type { AccountHandle } from "../../account/Accounts.js";
import type { ComposeOptions } from "../../outbound/Compose.js";
import type { SendQueue } from "../../outbound/SendQueue.js";
import type { Changes } from "../../ports/store/Change.js";
import { Inbox, type InboxService } from "../../ports/store/Inbox.js";
import { IntentStore } from "../../ports/store/IntentStore.js";
import { Sessions, type SessionsService } from "../../ports/store/Sessions.js";
import type { StoreError } from "../../ports/store/StoreError.js";
import { Values, type ValuesService } from "../../ports/store/Values.js";
import { Events, type EventsService } from "../../runtime/Events.js";

export type OtherAccount = AccountHandle & { readonly sendQueue: SendQueue };

export class AccountDirectory extends Context.Tag("waybill/AccountDirectory")<
  AccountDirectory,
  (id: string) => OtherAccount | undefined
>() {}

/** What questions and hand-offs need, whichever account they run on. */
export interface PeopleServices {
  readonly findAccount: (id: string) => OtherAccount | undefined;
  readonly inbox: InboxService;
  readonly intents: Context.Tag.Service<IntentStore>;
  readonly sessions: SessionsService;
  readonly values: ValuesService;
  readonly events: EventsService;
}

export type PeopleNeeds = AccountDirectory | Inbox | IntentStore | Sessions | Values | Events;

export const peopleServices: Effect.Effect<PeopleServices, never, PeopleNeeds> = Effect.map(
  Effect.context<PeopleNeeds>(),
  (context) => ({
    findAccount: Context.get(context, AccountDirectory),
    inbox: Context.get(context, Inbox),
    intents: Context.get(context, IntentStore),
    sessions: Context.get(context, Sessions),
    values: Context.get(context, Values),
    events: Context.get(context, Events),
  }),
);

export interface SendOnceOptions extends Pick<ComposeOptions, "plan" | "eventId"> {
  /** Stored only if the message is new. */
  readonly inSameCommit?: Changes;
  /** The earlier send whose message it edits or deletes. */
  readonly follows?: DurableSendIntent["follows"];
}

/** Stores a plain-text message under an idempotency key, or gives the intent that already has the key. */
export const sendOnce = Effect.fnUntraced(function* (
  { intents }: PeopleServices,
  sendQueue: SendQueue,
  key: string,
  request: Omit<SendRequest, "account">,
  { inSameCommit = [], follows, ...options }: SendOnceOptions = {},
): Effect.fn.Return<DurableSendIntent, StoreError | InvalidMessage> {
  const earlier = yield* intents.findByKey(key);
  if (earlier) return earlier;
  const composed = yield* sendQueue.compose(
    { ...request, account: sendQueue.account.id, format: request.format ?? "plain", priority: "high" },
    { ...options, storedKey: key, degrade: true },
  );
  const intent = follows && !isFinished(composed) ? { ...composed, follows } : composed;
  return yield* Effect.catchTag(sendQueue.enqueue(intent, inSameCommit), "Conflict", (conflict) =>
    Effect.flatMap(intents.findByKey(key), (winner) => (winner ? Effect.succeed(winner) : Effect.die(conflict))),
  );
});

const MAX_NAME_LENGTH = 64;

/** People choose their own names, so one is kept to a line. */
export const displayName = ({ name, username, id }: MessageActor): string =>
  (name ?? username ?? id)
    .replace(/[\s\p{Cc}\u202A-\u202E\u2066-\u2069]+/gu, " ")
    .trim()
    .slice(0, MAX_NAME_LENGTH) || id;

/** For staff: the id is what tells two customers of one name apart. */
export const nameAndId = (actor: MessageActor): string => {
  const name = displayName(actor);
  return name === actor.id ? name : `${name} (${actor.id})`;
};

/** Whether the message was written in this chat or in one of its threads. */
export const isInChat = ({ id, parentId }: MessageTarget, chatId: string): boolean =>
  id === chatId || parentId === chatId;
