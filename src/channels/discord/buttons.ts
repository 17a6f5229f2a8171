import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import { buttonData, type DeliveryError, type KeyValues, type MessageButton } from "../../sdk/index.js";

const ACTION_ROW = 1;
const BUTTON = 2;
const PRIMARY = 1;
const LINK = 5;
const PER_ROW = 5;
/** A `custom_id` holds 100 characters. Ours starts with the button's position, because each must be unique. */
const MAX_DATA_BYTES = 96;

export const dataIn = (customId: string): string => customId.replace(/^\d+:/, "");

export const componentsOf = (
  buttons: ReadonlyArray<MessageButton> | undefined,
  state: KeyValues,
): Effect.Effect<ReadonlyArray<object>, DeliveryError> =>
  Effect.forEach(buttons ?? [], (button, index): Effect.Effect<object, DeliveryError> => {
    const common = { type: BUTTON, label: button.label };
    if ("url" in button) return Effect.succeed({ ...common, style: LINK, url: button.url });
    return Effect.map(buttonData(button.value, MAX_DATA_BYTES, state), (data) => ({
      ...common,
      style: PRIMARY,
      custom_id: `${index}:${data}`,
    }));
  }).pipe(Effect.map((all) => Arr.chunksOf(all, PER_ROW).map((components) => ({ type: ACTION_ROW, components }))));
