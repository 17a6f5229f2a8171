// A second edit names the first, and not the message. This keeps the way back to the message across restarts.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundEvent, KeyValues } from "../../sdk/index.js";

/** Signal's apps allow an edit or a deletion for a day, and it may wait at Signal while the gateway is down. */
const KEPT_MS = 7 * 24 * 60 * 60_000;

/** The store may be down, and signal-cli never delivers an event twice, so a failure here must not stop it. */
export const withOriginalIds = (state: KeyValues, event: InboundEvent): Effect.Effect<InboundEvent> => {
  const originalOf = (id: string): Effect.Effect<string> =>
    Effect.match(state.get(`revision:${id}`, Schema.String), {
      onSuccess: (found) => found ?? id,
      onFailure: () => id,
    });
  if (event.kind === "delete")
    return Effect.map(Effect.forEach(event.messageIds, originalOf), (messageIds) => ({ ...event, messageIds }));
  if (event.kind !== "edit") return Effect.succeed(event);
  return originalOf(event.message.id).pipe(
    Effect.tap((id) => Effect.ignore(state.set(`revision:${event.key}`, id, KEPT_MS))),
    Effect.map((id) => ({ ...event, message: { ...event.message, id } })),
  );
};
