// A button holds a limited number of bytes. A longer value is stored, and the button holds a reference to it.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { InboundEvent } from "../domain/inbox/Inbound.js";
import { type DeliveryError, notSent } from "../domain/message/Failure.js";
import type { KeyValues } from "../services/ports/AccountHost.js";
import type { StoreError } from "../services/ports/store/StoreError.js";
import { ignoredEvent } from "./decode.js";
import { shortKey } from "./keys.js";

const KEPT_MS = 90 * 24 * 60 * 60_000;
const KEY_PREFIX = "waybill-button:";

/** What to put in a button that holds `maxBytes`, which must be 55 or more. */
export const buttonData = (value: string, maxBytes: number, state: KeyValues): Effect.Effect<string, DeliveryError> => {
  if (Buffer.byteLength(value) <= maxBytes && !value.startsWith(KEY_PREFIX)) return Effect.succeed(value);
  const key = KEY_PREFIX + shortKey(value, 40);
  return Effect.mapBoth(state.set(key, value, KEPT_MS), {
    onFailure: () => notSent("transient", "A button's value could not be stored"),
    onSuccess: () => key,
  });
};

/** Turns the `buttonData` in a press back into the button's value. Other events pass unchanged. */
export const withButtonValue = (event: InboundEvent, state: KeyValues): Effect.Effect<InboundEvent, StoreError> => {
  if (event.kind !== "interaction") return Effect.succeed(event);
  const { press, text: reported } = event.message;
  const data = press?.token ?? reported;
  if (!data.startsWith(KEY_PREFIX)) return Effect.succeed(event);
  return Effect.map(state.get(data, Schema.String), (text) =>
    text === undefined
      ? ignoredEvent(event.key, "a button that has expired")
      : { ...event, message: { ...event.message, text, press: press && { ...press, token: text } } },
  );
};
