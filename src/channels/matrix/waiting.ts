// A room key can arrive after the message that it decrypts. Such messages wait here, by id, across restarts.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type AdapterError,
  type InboundEvent,
  ignoredEvent,
  type KeyValues,
  type StoreError,
} from "../../sdk/index.js";
import type { MatrixApi } from "./api.js";
import { undefinedIfRefused } from "./errors.js";
import type { ReadEvent } from "./inbound.js";

export interface Waiting {
  /** If the list is full, returns an event that records the message as undecryptable. */
  readonly add: (room: string, eventId: string) => Effect.Effect<InboundEvent | undefined, StoreError>;
  /** Passes on the messages that can now be decrypted, and those that have waited too long. */
  readonly settle: (keysCame: boolean) => Effect.Effect<void, AdapterError>;
}

const STATE_KEY = "awaiting keys";
const Entries = Schema.Array(Schema.Struct({ room: Schema.String, eventId: Schema.String, since: Schema.Number }));
const WAIT_MS = 60 * 60_000;
const MAX_PER_ROOM = 100;

const givenUp = (eventId: string): InboundEvent =>
  ignoredEvent(eventId, "it could not be decrypted: its sender has not shared the key with this device");

export const loadWaiting = (
  state: KeyValues,
  api: MatrixApi,
  read: ReadEvent,
  accept: (events: ReadonlyArray<InboundEvent>) => Effect.Effect<unknown, StoreError>,
): Effect.Effect<Waiting, StoreError> =>
  Effect.map(state.get(STATE_KEY, Entries), (stored = []): Waiting => {
    let entries = stored;
    const keep = (kept: typeof entries): Effect.Effect<void, StoreError> => {
      entries = kept;
      return state.set(STATE_KEY, kept);
    };
    return {
      add: Effect.fnUntraced(function* (room, eventId) {
        const others = entries.filter((entry) => entry.room === room);
        if (others.some((entry) => entry.eventId === eventId)) return undefined;
        if (others.length >= MAX_PER_ROOM) return givenUp(eventId);
        if (others.length === 0) yield* Effect.logWarning(`A message in ${room} is waiting for its key`);
        yield* keep([...entries, { room, eventId, since: yield* Clock.currentTimeMillis }]);
        return undefined;
      }),
      settle: Effect.fnUntraced(function* (keysCame) {
        const now = yield* Clock.currentTimeMillis;
        const settled = new Map<string, InboundEvent>();
        for (const { room, eventId, since } of entries) {
          const event = keysCame ? yield* undefinedIfRefused(api.event(room, eventId)) : undefined;
          const outcome = (event && (yield* read(room, event))) ?? (now - since > WAIT_MS && givenUp(eventId));
          if (outcome) settled.set(eventId, outcome);
        }
        if (settled.size === 0) return;
        yield* accept([...settled.values()]);
        yield* keep(entries.filter(({ eventId }) => !settled.has(eventId)));
      }),
    };
  });
