import * as Effect from "effect/Effect";
import { buttonData, callbackData, type DeliveryError, type KeyValues, type RenderedButton } from "../../sdk/index.js";
import type { Params } from "./api.js";

const MAX_DATA_BYTES = 64;

const toButton = (button: RenderedButton, state: KeyValues): Effect.Effect<Params, DeliveryError> =>
  "url" in button
    ? Effect.succeed({ text: button.label, url: button.url })
    : Effect.map(buttonData(callbackData(button), MAX_DATA_BYTES, state), (data) => ({
        text: button.label,
        callback_data: data,
        style: button.style,
      }));

/** One button to a row, so that no label is cut short. */
export const keyboard = (
  buttons: ReadonlyArray<RenderedButton> | undefined,
  state: KeyValues,
): Effect.Effect<Params | undefined, DeliveryError> =>
  buttons?.length
    ? Effect.map(
        Effect.forEach(buttons, (button) => toButton(button, state)),
        (row) => ({ inline_keyboard: row.map((button) => [button]) }),
      )
    : Effect.succeed(undefined);
