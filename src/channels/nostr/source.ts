import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { Filter } from "nostr-tools/filter";
import { type NostrEvent, verifyEvent } from "nostr-tools/pure";
import {
  type AdapterError,
  estimateBytes,
  type InboundEvent,
  type SourceContext,
  timestampOf,
} from "../../sdk/index.js";
import { announce, type RelayAccount } from "./announce.js";
import { BACKDATING_SECONDS, Kind, nowInSeconds } from "./envelope.js";
import type { FileAccess } from "./files.js";
import { toEvent } from "./inbound.js";
import { listFilter } from "./inboxes.js";
import type { Relay } from "./relay.js";

const HOUR = 60 * 60;
/** Dedupe keys last 14 days, so nothing older may be asked for. */
const LONGEST_CATCH_UP = 13 * 24 * HOUR;
const PAGE_SIZE = 500;
/** A backlog is put in order this much at a time. */
const MAX_BACKLOG_BYTES = 32 * 1024 * 1024;
const REMEMBERED_EVENTS = 50_000;
const QUIET_MS = 60_000;
const REJOIN_MS = 30_000;

export interface SourceOptions extends RelayAccount {
  readonly nip04: boolean;
  readonly files: FileAccess;
  readonly retryUnreached: Effect.Effect<never>;
}

/** Relays cap an answer as they like and give the newest first, so only an empty page is the last. */
const readBacklog = Effect.fnUntraced(function* (
  relay: Relay,
  filter: Filter,
  accept: (events: ReadonlyArray<NostrEvent>) => Effect.Effect<void, AdapterError>,
): Effect.fn.Return<void, AdapterError> {
  const found: Array<NostrEvent> = [];
  let bytes = 0;
  /** The events of the second `until`, which the next page may repeat. */
  let seen = new Set<string>();
  for (let until: number | undefined; ; ) {
    const page: Array<NostrEvent> = yield* relay.query({ ...filter, until, limit: PAGE_SIZE });
    const fresh = page.filter(({ id }) => !seen.has(id));
    found.push(...fresh);
    bytes += estimateBytes(fresh);
    // A page may end within a second, so that second is asked for again until it brings nothing new.
    const next = Math.min(...page.map((event) => event.created_at)) - (fresh.length === 0 ? 1 : 0);
    if (page.length === 0 || next < (filter.since ?? 0)) return yield* accept(found);
    if (next !== until) seen = new Set();
    for (const { id, created_at } of page) if (created_at === next) seen.add(id);
    until = next;
    if (bytes < MAX_BACKLOG_BYTES) continue;
    yield* accept(found.splice(0));
    bytes = 0;
  }
});

export const makeSource = (options: SourceOptions): ((context: SourceContext) => Effect.Effect<void, AdapterError>) => {
  const { signer, pool, state, relays, nip04, files } = options;
  /** Every relay and reconnection repeats the same gift wraps, and decrypting one is expensive. */
  const recorded = new Set<string>();

  return Effect.fnUntraced(function* (context) {
    const firstAt =
      (yield* state.get("firstAt", Schema.Number)) ??
      (yield* Effect.tap(nowInSeconds, (now) => state.set("firstAt", now)));
    const working = new Set(relays);

    const accept = Effect.fnUntraced(function* (
      events: ReadonlyArray<NostrEvent>,
      stored: boolean,
    ): Effect.fn.Return<void, AdapterError> {
      const fresh: Array<string> = [];
      const opened: Array<InboundEvent> = [];
      for (const event of events) {
        if (recorded.has(event.id) || !verifyEvent(event)) continue;
        const read = signer.open(event, (rumor, id) => toEvent(rumor, id, signer.pubkey, files));
        const isOld = stored && read.kind === "message" && timestampOf(read) < firstAt * 1000;
        opened.push(isOld ? { ...read, message: { ...read.message, history: true } } : read);
        // A long backlog must not hold up the rest of the gateway.
        if (fresh.push(event.id) % 10 === 0)
          yield* Effect.async<void>((resume) => void setImmediate(resume, Effect.void));
      }
      opened.sort((a, b) => timestampOf(a) - timestampOf(b));
      for (const batch of Arr.chunksOf(opened, PAGE_SIZE)) yield* (yield* context.accept(batch)).recorded;
      if (recorded.size > REMEMBERED_EVENTS) recorded.clear();
      for (const id of fresh) recorded.add(id);
    });

    const read = Effect.fnUntraced(function* (url: string, relay: Relay): Effect.fn.Return<never, AdapterError> {
      const heardKey = `heardAt:${url}`;
      let heardAt = yield* nowInSeconds;
      const from = ((yield* state.get(heardKey, Schema.Number)) ?? firstAt) - BACKDATING_SECONDS - HOUR;
      const filter = {
        kinds: nip04 ? [Kind.wrap, Kind.legacyMessage] : [Kind.wrap],
        "#p": [signer.pubkey],
        since: Math.max(0, from, heardAt - LONGEST_CATCH_UP),
      };
      const ping = relay.query(listFilter(signer.pubkey));
      // A round trip lets the relay's challenge arrive.
      yield* Effect.ignore(ping);
      yield* relay.authenticate;
      const next = yield* relay.follow(filter);
      yield* readBacklog(relay, filter, (events) => accept(events, true));
      yield* state.set(heardKey, heardAt);
      working.add(url);
      yield* context.ready;
      while (true) {
        const event = yield* Effect.timeoutOption(next, QUIET_MS);
        // A connection can die without closing.
        yield* Option.isSome(event) ? accept([event.value], false) : ping;
        const now = yield* nowInSeconds;
        if (now - heardAt < HOUR) continue;
        heardAt = now;
        yield* state.set(heardKey, now);
      }
    });

    /**
     * While any relay works, failed ones are reconnected here. When none works, the source fails and the core restarts
     * it.
     */
    const keepConnected = (url: string): Effect.Effect<never, AdapterError> =>
      Effect.scoped(Effect.flatMap(pool.hold(url), (relay) => Effect.raceFirst(read(url, relay), relay.closed))).pipe(
        Effect.catchAll((error): Effect.Effect<void, AdapterError> => {
          const wasWorking = working.delete(url);
          if (working.size === 0) return error;
          const notice = wasWorking
            ? Effect.logWarning(`A relay was lost, and will be tried again: ${error.message}`)
            : Effect.void;
          return Effect.zipRight(notice, Effect.sleep(REJOIN_MS));
        }),
        Effect.forever,
      );

    const loops = [announce(options), options.retryUnreached, ...relays.map(keepConnected)];
    yield* Effect.all(loops, { concurrency: "unbounded", discard: true });
  });
};
