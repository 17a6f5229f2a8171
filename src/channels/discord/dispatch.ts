// Stores each gateway event with the position to resume from, and backfills from history what was missed between
// sessions.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import {
  type AckPoints,
  type AdapterError,
  asEdit,
  type DeliveryError,
  decodeQuietly,
  deletionEvent,
  type InboundEvent,
  ignoredEvent,
  isFinal,
  type KeyValues,
  memoizeByKey,
  notSent,
  path,
  type SourceContext,
  withButtonValue,
} from "../../sdk/index.js";
import { PAGE_SIZE, type Rest, WithId } from "./api.js";
import { type ChannelCache, MAX_DIRECT } from "./channelCache.js";
import type { DiscordConfig } from "./config.js";
import { isInaccessible } from "./errors.js";
import { channelsToCompareFirst, compareRemaining, compareWithHistory, type StoredInChannel } from "./gapChanges.js";
import { fromMessage, fromReaction } from "./inbound.js";
import { acknowledge, fromInteraction, Interaction } from "./interactions.js";
import { noteGap, readOlderChats, unreadSince } from "./olderChats.js";
import { Deletion, type Frame, Guild, Member, Message, Reaction, Ready, Role } from "./payloads.js";
import { idBefore, timeOf } from "./snowflake.js";
import { inNewThread } from "./threads.js";

const Session = Schema.Struct({ id: Schema.String, url: Schema.String, seq: Schema.Number });
type Session = typeof Session.Type;

const Position = Schema.Struct({
  session: Schema.optional(Session),
  /** Every message from before this time is stored, except those in `gap`. */
  caughtUpTo: Schema.Number,
  /** `owed` lists the servers that still need a backfill. The field names are stored in the cursor. */
  gap: Schema.optional(Schema.Struct({ since: Schema.Number, owed: Schema.Array(Schema.String) })),
});
type Position = typeof Position.Type;

const decodePosition = Schema.decodeUnknownOption(Schema.parseJson(Position));

const Edited = Schema.Struct({ edited_timestamp: Schema.String, author: WithId });
const isEdited = Schema.is(Edited);

/** Stands for the direct channels in the list of servers that still need a backfill. */
const DIRECT = "@me";
/** Different servers' messages do not come in the order of their ids. */
const OVERLAP_MS = 60_000;
const LONGEST_GAP_MS = 24 * 60 * 60_000;

export interface Dispatcher {
  readonly session: () => Session | undefined;
  readonly forgetSession: Effect.Effect<void, AdapterError>;
  /** Runs beside `handle`: once the session is ready, it reads the part of a gap that live events did not wait for. */
  readonly finishGapInBackground: Effect.Effect<never, AdapterError>;
  readonly handle: (frame: Frame) => Effect.Effect<void, AdapterError>;
}

export interface DispatcherParts {
  readonly config: DiscordConfig;
  readonly rest: Rest;
  readonly state: KeyValues;
  readonly channelCache: ChannelCache;
  /** How far each channel of an unfinished backfill has been read, so that a rate limit does not start it afresh. */
  readonly backfilled: Map<string, string>;
  /** Runs a request that nothing waits for, and that outlives the connection. */
  readonly inBackground: (request: Effect.Effect<unknown, DeliveryError>) => Effect.Effect<unknown>;
}

export const makeDispatcher = Effect.fnUntraced(function* (
  { config, rest, state, channelCache, backfilled, inBackground }: DispatcherParts,
  context: SourceContext,
): Effect.fn.Return<Dispatcher, AdapterError> {
  const self = context.identity;
  const startedAt = yield* Clock.currentTimeMillis;
  let position: Position | undefined = Option.getOrUndefined(decodePosition(yield* context.cursor));

  const commit = (
    events: ReadonlyArray<InboundEvent>,
    change: Partial<Position>,
  ): Effect.Effect<AckPoints, AdapterError> => {
    const next = { caughtUpTo: startedAt, ...position, ...change };
    return Effect.tap(context.accept(events, JSON.stringify(next)), () => {
      position = next;
    });
  };

  const memberAt = memoizeByKey((route) =>
    Effect.catchIf(rest.call({ method: "GET", path: route }, Member), isInaccessible, () => Effect.succeed(undefined)),
  );

  /** Keyed by the role too, so that a role made since the last request is found. */
  const roleAt = memoizeByKey((key) => {
    const [guild = "", id] = key.split("/");
    return rest.call({ method: "GET", path: path`/guilds/${guild}/roles` }, Schema.Array(Role)).pipe(
      Effect.map((roles) => roles.filter((role) => role.id === id)),
      Effect.catchIf(isFinal, () => Effect.succeed([])),
    );
  });

  /** A message from history names neither its server nor its author's roles, which an allowlist may need. */
  const eventOf = Effect.fnUntraced(function* (
    raw: WithId,
    historyOf?: string,
  ): Effect.fn.Return<InboundEvent, AdapterError> {
    const decoded = decodeQuietly(Message, raw);
    if (Either.isLeft(decoded)) return ignoredEvent(raw.id, `unreadable: ${decoded.left}`);
    const message = decoded.right;
    const target = yield* channelCache.targetOf(message.channel_id, historyOf ?? message.guild_id);
    if (target.kind === "direct") yield* channelCache.noteDirect(target.id);
    const asks = historyOf !== undefined && !message.webhook_id && message.author.id !== self;
    const member = asks ? yield* memberAt(path`/guilds/${historyOf}/members/${message.author.id}`) : message.member;
    const roles = yield* Effect.forEach(message.mention_roles ?? [], (id) => roleAt(`${target.spaceId}/${id}`));
    const event = fromMessage({ ...message, member }, target, self, roles.flat());
    return config.replyInThread && (yield* channelCache.takesThreads(target)) ? inNewThread(event) : event;
  });

  const backfill = Effect.fnUntraced(function* (
    channel: string,
    guild: string | undefined,
    since: number,
    readTo = backfilled,
  ): Effect.fn.Return<void, AdapterError> {
    for (let full = true; full; ) {
      const after = readTo.get(channel) ?? idBefore(since);
      const page = yield* Effect.catchIf(rest.messagesAfter(channel, after), isInaccessible, () => Effect.succeed([]));
      yield* context.accept(yield* Effect.forEach(page, (raw) => eventOf(raw, guild)));
      readTo.set(channel, page.at(-1)?.id ?? after);
      full = page.length === PAGE_SIZE;
    }
  });

  const editOf = (raw: typeof Edited.Type & WithId, historyOf?: string): Effect.Effect<InboundEvent, AdapterError> =>
    Effect.map(eventOf(raw, historyOf), (event) => asEdit(event, `${raw.id}:${raw.edited_timestamp}`));

  const acceptChanges = Effect.fnUntraced(function* (
    channel: string,
    { guild, ids }: StoredInChannel,
  ): Effect.fn.Return<void, AdapterError> {
    const { present, deleted } = yield* compareWithHistory(rest, channel, ids);
    const edits = yield* Effect.forEach(
      present.flatMap((raw) => (isEdited(raw) ? [raw] : [])),
      (raw) => editOf(raw, guild),
    );
    yield* context.accept([...edits, ...deleted.map((id) => deletionEvent([id]))]);
  });

  /** Read once for each gap, since every server needs it. */
  let storedBeforeGap: ReadonlyMap<string, StoredInChannel> | undefined;

  const recoverChanges = Effect.fnUntraced(function* (
    owner: string,
    since: number,
  ): Effect.fn.Return<void, AdapterError> {
    storedBeforeGap ??= yield* channelsToCompareFirst(context, channelCache, state, since);
    for (const [channel, stored] of storedBeforeGap) {
      if ((stored.guild ?? DIRECT) !== owner || backfilled.has(`${channel}:compared`)) continue;
      yield* acceptChanges(channel, stored);
      backfilled.set(`${channel}:compared`, "");
    }
  });

  /** Backfills one server, or the direct channels. */
  const backfillGuild = Effect.fnUntraced(function* (
    owner: string,
    channels: (since: number) => Effect.Effect<ReadonlyArray<string>, AdapterError>,
  ): Effect.fn.Return<void, AdapterError> {
    const gap = position?.gap;
    if (!gap?.owed.includes(owner)) return;
    // These come first, so that what was missed is answered from the corrected transcript.
    yield* recoverChanges(owner, gap.since);
    for (const channel of yield* channels(gap.since)) {
      yield* backfill(channel, owner === DIRECT ? undefined : owner, gap.since);
    }
    const owed = gap.owed.filter((other) => other !== owner);
    yield* commit([], { gap: owed.length === 0 ? undefined : { since: gap.since, owed } });
    backfilled.clear();
  });

  const recentChatsRead = yield* Effect.makeLatch();
  const recentChats = (since: number): Effect.Effect<ReadonlyArray<string>, AdapterError> =>
    Effect.tap(channelCache.directChannels, ({ length }) =>
      length < MAX_DIRECT ? Effect.void : noteGap(state, since),
    );
  const backfillOlder = (channel: string, since: number): Effect.Effect<void, AdapterError> =>
    backfill(channel, undefined, Math.max(since, startedAt - LONGEST_GAP_MS), new Map());

  /** Direct chats that were backfilled early because someone wrote in them. Undefined once all older chats are read. */
  let readEarly: Set<string> | undefined = new Set();

  /** What someone wrote during the gap must be admitted before what they write now. */
  const readGapBefore = Effect.fnUntraced(function* (event: InboundEvent): Effect.fn.Return<void, AdapterError> {
    if (event.kind !== "message" || event.message.target.kind !== "direct") return;
    const chat = event.message.target.id;
    const since = readEarly?.has(chat) === false ? yield* unreadSince(state) : undefined;
    if (since === undefined) return;
    yield* backfillOlder(chat, since);
    readEarly?.add(chat);
  });

  const finishGap = Effect.gen(function* () {
    yield* readOlderChats(state, backfillOlder);
    readEarly = undefined;
    yield* compareRemaining(context, channelCache, state, acceptChanges);
  });

  const onReady = (data: unknown, seq: number): Effect.Effect<void, AdapterError> => {
    if (!Schema.is(Ready)(data)) return notSent("transient", "Discord's READY could not be read");
    storedBeforeGap = undefined;
    const session = { id: data.session_id, url: data.resume_gateway_url, seq };
    // A first connection has no backfill: older messages start no turns.
    const gap = position && {
      since: Math.max(position.gap?.since ?? position.caughtUpTo, startedAt - LONGEST_GAP_MS),
      owed: [DIRECT, ...data.guilds.map(({ id }) => id)],
    };
    return commit([], { session, gap });
  };

  const onGuild = ({ id, channels, threads = [] }: Guild): Effect.Effect<void, AdapterError> =>
    backfillGuild(id, (since) =>
      Effect.succeed(
        [...channels, ...threads]
          .filter(({ last_message_id: last }) => last && timeOf(last) >= since)
          .map((channel) => channel.id),
      ),
    );

  const onMessage = (raw: WithId, session: Session | undefined): Effect.Effect<void, AdapterError> =>
    Effect.flatMap(Effect.tap(eventOf(raw), readGapBefore), (event) =>
      commit([event], { session, caughtUpTo: Math.max(position?.caughtUpTo ?? 0, timeOf(raw.id) - OVERLAP_MS) }),
    );

  /** Discord also reports an update when it adds a link's preview, and for each edit of the bot's own drafts. */
  const onUpdate = (raw: WithId, session: Session | undefined): Effect.Effect<void, AdapterError> =>
    isEdited(raw) && raw.author.id !== self
      ? Effect.flatMap(editOf(raw), (edit) => commit([edit], { session }))
      : Effect.void;

  const onDeletion = (
    { id, ids }: typeof Deletion.Type,
    session: Session | undefined,
  ): Effect.Effect<void, AdapterError> => commit([deletionEvent(ids ?? (id ? [id] : []))], { session });

  const onInteraction = Effect.fnUntraced(function* (
    interaction: Interaction,
    session: Session | undefined,
  ): Effect.fn.Return<void, AdapterError> {
    const target = yield* channelCache.targetOf(interaction.channel_id, interaction.guild_id);
    const about = { self, now: yield* Clock.currentTimeMillis, secret: config.token };
    const event = yield* withButtonValue(fromInteraction(interaction, target, about), state);
    const { responses } = yield* commit([event], { session });
    yield* inBackground(acknowledge(rest, interaction, responses?.get(event.key)));
  });

  /** A reaction has no id, and can be removed and added again. Its place in the session is the same when it is replayed. */
  const onReaction = (reaction: Reaction, session: Session | undefined): Effect.Effect<unknown, AdapterError> =>
    Effect.flatMap(channelCache.targetOf(reaction.channel_id, reaction.guild_id), (target) =>
      commit([fromReaction(reaction, `${reaction.message_id}:reaction:${session?.id}:${session?.seq}`, target, self)], {
        session,
      }),
    );

  return {
    session: () => position?.session,
    forgetSession: Effect.suspend(() => (position?.session ? commit([], { session: undefined }) : Effect.void)),
    finishGapInBackground: recentChatsRead.whenOpen(finishGap).pipe(
      Effect.retry({
        while: (error) => error._tag === "StoreError" || !isFinal(error),
        schedule: Schedule.spaced("30 seconds"),
      }),
      Effect.zipRight(Effect.never),
    ),
    handle: Effect.fnUntraced(function* ({ t: type, d: data, s }) {
      const seq = s ?? position?.session?.seq ?? 0;
      if (type === "READY") yield* onReady(data, seq);
      if (type === "READY" || type === "RESUMED") yield* context.ready;
      yield* backfillGuild(DIRECT, recentChats);
      recentChatsRead.unsafeOpen();
      const session = position?.session && { ...position.session, seq };
      if (type === "MESSAGE_CREATE" && Schema.is(WithId)(data)) return yield* onMessage(data, session);
      if (type === "INTERACTION_CREATE" && Schema.is(Interaction)(data)) return yield* onInteraction(data, session);
      if (type === "MESSAGE_REACTION_ADD" && Schema.is(Reaction)(data)) yield* onReaction(data, session);
      if (type === "MESSAGE_UPDATE" && Schema.is(WithId)(data)) yield* onUpdate(data, session);
      if (type?.startsWith("MESSAGE_DELETE") && Schema.is(Deletion)(data)) return yield* onDeletion(data, session);
      if (type === "GUILD_CREATE" && Schema.is(Guild)(data)) yield* onGuild(data);
      // Other events are harmless to replay, so their sequence number is stored with the next commit.
      position &&= { ...position, session };
    }),
  };
});
