import * as Arr from "effect/Array";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type * as Scope from "effect/Scope";
import {
  type AdapterError,
  type InboundEvent,
  ignoredEvent,
  isFinal,
  type KeyValues,
  type SourceContext,
  shortKey,
} from "../../sdk/index.js";
import type { MatrixConfig } from "./config.js";
import { isRoomEvent } from "./events.js";
import { makeReadEvent } from "./inbound.js";
import { loadInvites } from "./invites.js";
import type { Rooms } from "./rooms.js";
import type { Session } from "./session.js";
import { countHistory, eventsSince, type JoinedRoom, SYNC_FILTER, Sync } from "./timeline.js";
import { loadWaiting } from "./waiting.js";

const POLL_MS = 30_000;
/** A first sync of an account in many rooms is slow and large. */
const FIRST_TIMEOUT_MS = 5 * 60_000;
const MAX_SYNC_BYTES = 256 * 1024 * 1024;
/** The least time between empty syncs, for a server that does not long-poll. */
const IDLE_POLL_MS = 500;
const EVENTS_PER_COMMIT = 200;

const forgetChanged = (rooms: Rooms, sync: Sync): void => {
  for (const room of Object.keys(sync.rooms?.leave ?? {})) rooms.forget(room);
  for (const [room, { state, timeline }] of Object.entries(sync.rooms?.join ?? {})) {
    if (timeline?.limited) rooms.forget(room);
    for (const event of [...(state?.events ?? []), ...(timeline?.events ?? [])]) {
      if (Predicate.hasProperty(event, "type")) rooms.forget(room, String(event.type));
    }
  }
};

/** The next sync acknowledges the to-device keys in this one, so the sync token is stored last. */
export const runSync = Effect.fnUntraced(function* (
  config: MatrixConfig,
  session: Session,
  state: KeyValues,
  context: SourceContext,
): Effect.fn.Return<never, AdapterError, Scope.Scope> {
  const { api, self, rooms, cipher } = session;
  let since = yield* context.cursor;
  const read = makeReadEvent(session, config.bots);
  const answerInvites = yield* loadInvites(session, state, config.acceptInvitesFrom);
  const waiting = yield* loadWaiting(state, api, read, (events) => context.accept(events, since));

  const toEvent = Effect.fnUntraced(function* (
    room: string,
    event: unknown,
    old: boolean,
  ): Effect.fn.Return<InboundEvent | undefined, AdapterError> {
    if (!isRoomEvent(event)) return ignoredEvent(shortKey(JSON.stringify([room, event]), 32), "unreadable");
    if (event.state_key !== undefined || event.sender === self.userId) return undefined;
    if (old) return ignoredEvent(event.event_id, "history");
    return (yield* read(room, event)) ?? (yield* waiting.add(room, event.event_id));
  });

  const whatHappened = (room: string, joined: JoinedRoom): Effect.Effect<ReadonlyArray<unknown>, AdapterError> => {
    const latest = joined.timeline?.events ?? [];
    if (since === undefined) return Effect.succeed(latest);
    return Effect.catchIf(eventsSince(api, room, joined, since), isFinal, ({ message }) =>
      Effect.as(Effect.logWarning(`Earlier messages in ${room} could not be fetched: ${message}`), latest),
    );
  };

  const record = Effect.fnUntraced(function* (sync: Sync): Effect.fn.Return<void, AdapterError> {
    const found: Array<InboundEvent> = [];
    for (const [room, joined] of Object.entries(sync.rooms?.join ?? {})) {
      const events = yield* whatHappened(room, joined);
      const history = since === undefined ? events.length : countHistory(events, self.userId);
      for (const [index, raw] of events.entries()) {
        const event = yield* toEvent(room, raw, index < history);
        if (event) found.push(event);
      }
    }
    const commits = Arr.chunksOf(found, EVENTS_PER_COMMIT);
    for (const events of commits.slice(0, -1)) yield* context.accept(events, since);
    if (found.length > 0 || sync.next_batch !== since) yield* context.accept(commits.at(-1) ?? [], sync.next_batch);
  });

  // The first sync returns at once, so that nothing is sent before rooms and devices are up to date.
  for (let timeout = 0; ; timeout = POLL_MS) {
    const askedAt = yield* Clock.currentTimeMillis;
    const query = { since, timeout, filter: SYNC_FILTER };
    const timeoutMs = timeout === 0 ? FIRST_TIMEOUT_MS : 2 * POLL_MS;
    const sync = yield* api.call({ method: "GET", path: "/sync", query, timeoutMs, maxBytes: MAX_SYNC_BYTES }, Sync);
    forgetChanged(rooms, sync);
    if (typeof cipher !== "string") yield* cipher.absorb(sync);
    yield* waiting.settle(timeout === 0 || Boolean(sync.to_device?.events?.length));
    yield* answerInvites(sync);
    yield* record(sync);
    if (timeout === 0) yield* context.ready;
    const hurried = (yield* Clock.currentTimeMillis) - askedAt < IDLE_POLL_MS;
    if (timeout > 0 && sync.next_batch === since && hurried) yield* Effect.sleep(IDLE_POLL_MS);
    since = sync.next_batch;
  }
});
