// A member whose relays are down must not hold up a group. Their copy of a message waits here, and is published later.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type NostrEvent, validateEvent } from "nostr-tools/pure";
import {
  type AdapterError,
  type ChannelMessage,
  type DeliveryError,
  isFinal,
  type KeyValues,
  makeMutex,
  notSent,
} from "../../sdk/index.js";

const LIST_KEY = "unreached";
const KEPT_MS = 7 * 24 * 60 * 60_000;
const RETRY_EVERY = "1 minute";
/** The list is rewritten whole. Past this length, the core keeps retrying the send itself. */
const MAX_WAITING = 10_000;

/** The ids of the waiting events, oldest first. */
const Waiting = Schema.Array(Schema.String);
const Copy = Schema.Struct({
  member: Schema.String,
  event: Schema.declare((value): value is NostrEvent => validateEvent(value)),
});

export type Publish = (member: string, event: NostrEvent) => Effect.Effect<void, DeliveryError>;

export interface Unreached {
  readonly add: (member: string, event: NostrEvent, of: ChannelMessage) => Effect.Effect<void, AdapterError>;
  /** Tries each waiting copy once a minute, until it is published or a week old. */
  readonly retry: Effect.Effect<never>;
}

export const makeUnreached = (state: KeyValues, publish: Publish): Unreached => {
  const oneAtATime = makeMutex();
  const keyOf = (id: string): string => `${LIST_KEY}:${id}`;
  const waiting = Effect.map(state.get(LIST_KEY, Waiting), (ids) => ids ?? []);

  const retryOnce = Effect.gen(function* () {
    const [done, stillDown] = [new Set<string>(), new Set<string>()];
    for (const id of yield* waiting) {
      const copy = yield* state.get(keyOf(id), Copy);
      if (copy && stillDown.has(copy.member)) continue;
      const failure = copy && (yield* Effect.merge(Effect.as(publish(copy.member, copy.event), undefined)));
      if (copy && failure && !isFinal(failure)) {
        stillDown.add(copy.member);
        continue;
      }
      if (failure || !copy)
        yield* Effect.logWarning(
          `A group message never reached a member: ${failure?.message ?? "it is no longer kept"}`,
        );
      yield* state.remove(keyOf(id));
      done.add(id);
    }
    if (done.size === 0) return;
    yield* oneAtATime(
      Effect.flatMap(waiting, (ids) =>
        state.set(
          LIST_KEY,
          ids.filter((id) => !done.has(id)),
        ),
      ),
    );
  });

  return {
    add: Effect.fnUntraced(
      function* (member, event, of): Effect.fn.Return<void, AdapterError> {
        const ids = yield* waiting;
        if (ids.includes(event.id)) return;
        if (ids.length >= MAX_WAITING)
          return yield* notSent("transient", "Too many group messages wait for their members");
        yield* state.set(keyOf(event.id), { member, event }, KEPT_MS, of);
        yield* state.set(LIST_KEY, [...ids, event.id]);
      },
      (adding) => oneAtATime(adding),
    ),
    retry: Effect.forever(Effect.delay(Effect.ignore(retryOnce), RETRY_EVERY)),
  };
};
