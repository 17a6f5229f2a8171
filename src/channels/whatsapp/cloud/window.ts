// Meta delivers free text only within 24 hours of a person's last message. It accepts a later send, and reports the
// failure afterwards. An account with a template tracks the window, and sends the template once it has closed.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundEvent, KeyValues, StoreError } from "../../../sdk/index.js";

/** A minute short, so that a send does not arrive just after the end. */
const WINDOW_MS = 24 * 60 * 60_000 - 60_000;

const keyOf = (person: string): string => `window:${person}`;

export const openWindows = Effect.fnUntraced(function* (
  state: KeyValues,
  events: ReadonlyArray<InboundEvent>,
): Effect.fn.Return<void, StoreError> {
  const now = yield* Clock.currentTimeMillis;
  for (const event of events) {
    if (event.kind !== "message" && event.kind !== "interaction") continue;
    const key = keyOf(event.message.target.id);
    const endsAt = Math.min(event.message.timestamp ?? now, now) + WINDOW_MS;
    // An old message can be redelivered after a newer one.
    if (endsAt > ((yield* state.get(key, Schema.Number)) ?? now)) yield* state.set(key, endsAt, endsAt - now);
  }
});

export const windowIsOpen = (state: KeyValues, person: string): Effect.Effect<boolean, StoreError> =>
  Effect.zipWith(state.get(keyOf(person), Schema.Number), Clock.currentTimeMillis, (endsAt = 0, now) => now < endsAt);
