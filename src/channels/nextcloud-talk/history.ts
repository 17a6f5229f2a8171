// With a room member's login, history can be read, to resolve ambiguous sends and to backfill.
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import * as Schema from "effect/Schema";
import {
  type ApiResponse,
  type DeliveryError,
  type Http,
  makeApiClient,
  makeServerClock,
  notSent,
  type OutboundPart,
  path,
  type Reconciliation,
} from "../../sdk/index.js";
import { referenceOf } from "./bot.js";
import { OCS_HEADERS, type TalkConfig } from "./config.js";

const PAGE_SIZE = 200;
const MAX_LOOKUP_PAGES = 25;

const ocs = <A, I>(data: Schema.Schema<A, I>): Schema.Schema<{ ocs: { data: A } }, { ocs: { data: I } }> =>
  Schema.Struct({ ocs: Schema.Struct({ data }) });

export const Chat = Schema.Struct({
  id: Schema.Int,
  actorType: Schema.String,
  actorId: Schema.String,
  actorDisplayName: Schema.optional(Schema.String),
  timestamp: Schema.Number,
  messageType: Schema.String,
  systemMessage: Schema.optional(Schema.String),
  message: Schema.String,
  messageParameters: Schema.Unknown,
  referenceId: Schema.optional(Schema.NullOr(Schema.String)),
  parent: Schema.optional(Schema.Unknown),
  /** Every chain of replies has an id. It is a thread only with `isThread`. */
  threadId: Schema.optional(Schema.Int),
  isThread: Schema.optional(Schema.Boolean),
});
export type Chat = typeof Chat.Type;

const Room = Schema.Struct({
  token: Schema.String,
  displayName: Schema.optional(Schema.String),
  lastMessage: Schema.optional(Schema.Unknown),
});
export type Room = typeof Room.Type;

interface Page {
  readonly chats: ReadonlyArray<Chat>;
  /** Where the next page starts, unless this was the end. A page can be empty before the end. */
  readonly next: number | undefined;
}

export interface TalkHistory {
  readonly probe: Effect.Effect<unknown, DeliveryError>;
  readonly rooms: Effect.Effect<ReadonlyArray<Room>, DeliveryError>;
  readonly page: (room: string, way: "older" | "newer", from?: number) => Effect.Effect<Page, DeliveryError>;
  /** A thread's first message, then up to `limit` of those before `before`, oldest first. */
  readonly thread: (
    room: string,
    id: number,
    before: number,
    limit: number,
  ) => Effect.Effect<ReadonlyArray<Chat>, DeliveryError>;
  readonly find: (part: OutboundPart) => Effect.Effect<Reconciliation, DeliveryError>;
}

const classify = ({ status }: ApiResponse): DeliveryError | undefined => {
  if (status === 401) return notSent("auth", "Nextcloud refused the login: check user and appPassword");
  return status === 404
    ? notSent("not_found", "Nextcloud answered HTTP 404: is the user in the conversation?")
    : undefined;
};

export const makeHistory = Effect.fnUntraced(function* (
  { apiUrl, ca }: TalkConfig,
  user: string,
  password: Redacted.Redacted<string>,
): Effect.fn.Return<TalkHistory, never, Http> {
  const authorization = `Basic ${Buffer.from(`${user}:${Redacted.value(password)}`).toString("base64")}`;
  const headers = { ...OCS_HEADERS, authorization };
  const clock = yield* makeServerClock;
  const client = yield* makeApiClient({ label: "Nextcloud", baseUrl: `${apiUrl}/ocs/v2.php`, headers, classify, ca });

  const page = Effect.fnUntraced(function* (
    room: string,
    way: "older" | "newer",
    from?: number,
    narrowed?: { readonly limit: number; readonly threadId?: number; readonly includeLastKnown?: 1 },
  ): Effect.fn.Return<Page, DeliveryError> {
    let last: ApiResponse | undefined;
    const body = yield* client(
      {
        method: "GET",
        path: path`/apps/spreed/api/v1/chat/${room}`,
        query: {
          lookIntoFuture: way === "newer" ? 1 : 0,
          lastKnownMessageId: from,
          limit: PAGE_SIZE,
          timeout: 0,
          // The user's own unread marks, notifications and presence stay as they are.
          setReadMarker: 0,
          markNotificationsAsRead: 0,
          noStatusUpdate: 1,
          ...narrowed,
        },
        accept: (answer) => {
          last = answer;
          clock.observe(answer);
          return answer.status === 304;
        },
      },
      Schema.UndefinedOr(ocs(Schema.Array(Chat))),
    );
    if (last?.status === 304) return { chats: [], next: undefined };
    if (body === undefined) return yield* notSent("transient", "Nextcloud's history could not be read");
    const next = Number(last?.headers["x-chat-last-given"]) || body.ocs.data.at(-1)?.id;
    return { chats: body.ocs.data, next: next === from ? undefined : next };
  });

  return {
    page,
    thread: (room, threadId, before, limit) =>
      Effect.zipWith(
        page(room, "older", threadId, { limit: 1, includeLastKnown: 1 }),
        page(room, "older", before, { limit, threadId }),
        (first, latest) => [
          ...first.chats.filter(({ id }) => id === threadId),
          ...latest.chats.filter((chat) => chat.threadId === threadId && chat.id !== threadId).reverse(),
        ],
        { concurrent: true },
      ),
    probe: client({ method: "GET", path: "/cloud/user" }, ocs(Schema.Object)),
    rooms: Effect.map(
      client(
        { method: "GET", path: "/apps/spreed/api/v4/room", query: { noStatusUpdate: 1 } },
        ocs(Schema.Array(Room)),
      ),
      (body) => body.ocs.data,
    ),
    find: Effect.fnUntraced(function* (part) {
      const reference = referenceOf(part);
      let from: number | undefined;
      for (let pages = 0; pages < MAX_LOOKUP_PAGES; pages++) {
        const { chats, next }: Page = yield* page(part.target.id, "older", from);
        const found = chats.find((chat) => chat.referenceId === reference && chat.actorType === "bots");
        if (found)
          return {
            status: "sent",
            receipt: { platformMessageId: String(found.id), replyToId: part.replyToId, threadId: part.target.threadId },
          };
        const passed = chats.some((chat) => chat.timestamp * 1000 < clock.before(part.firstAttemptAt));
        if (passed || next === undefined) return { status: "not_sent" };
        from = next;
      }
      return { status: "unresolved" };
    }),
  };
});
