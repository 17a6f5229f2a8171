// Cards as embeds, controls as components, and forms as modals.
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import {
  buttonData,
  type CardContent,
  callbackData,
  controlsFit,
  type DeliveryError,
  escapeMarkdown,
  hexColor,
  type KeyValues,
  type PartPayload,
  parseMarkdown,
  type RenderedButton,
  type RenderedField,
  type RenderedForm,
  type RenderedSelect,
  tableAsBlock,
} from "../../sdk/index.js";
import { toDiscordMarkdown } from "./markdown.js";

const [ACTION_ROW, BUTTON, STRING_SELECT, TEXT_INPUT, LABEL] = [1, 2, 3, 4, 18];
const STYLES = { primary: 1, secondary: 2, danger: 4, link: 5 };
const [SHORT, PARAGRAPH] = [1, 2];
const PER_ROW = 5;
const MAX_ROWS = 5;
const MAX_OPTIONS = 25;
/** A `custom_id` holds 100 characters. Ours starts with the button's position, because each must be unique. */
const MAX_DATA_BYTES = 96;

export const dataIn = (customId: string): string => customId.replace(/^\d+:/, "");

interface Embed {
  readonly title?: string;
  readonly description?: string;
  readonly color?: number;
  readonly fields?: ReadonlyArray<{ readonly name: string; readonly value: string; readonly inline?: boolean }>;
  readonly image?: { readonly url: string };
  readonly footer?: { readonly text: string };
}

export const embedOf = ({ title, text = "", fields, table, image, color }: CardContent): Embed => ({
  title: title && escapeMarkdown(title),
  description: toDiscordMarkdown([...parseMarkdown(text), ...(table ? [tableAsBlock(table)] : [])]) || undefined,
  color: color === undefined ? undefined : Number.parseInt(hexColor(color).slice(1), 16),
  fields: fields?.map(({ label, value, inline }) => ({
    name: escapeMarkdown(label),
    value: escapeMarkdown(value),
    inline,
  })),
  image: image && { url: image.url },
  footer: image?.alt === undefined ? undefined : { text: image.alt },
});

const embedFits = ({ title = "", description = "", fields = [], footer }: Embed): boolean =>
  title.length <= 256 &&
  description.length <= 4096 &&
  fields.length <= 25 &&
  fields.every(({ name, value }) => name.length <= 256 && value.length <= 1024) &&
  [title, description, footer?.text ?? "", ...fields.flatMap(({ name, value }) => [name, value])].join("").length <=
    6000;

export const fits = (payload: PartPayload): boolean => {
  const { card, buttons = [], selects = [] } = payload;
  return (
    selects.length + Math.ceil(buttons.length / PER_ROW) <= MAX_ROWS &&
    controlsFit(payload, { buttons: 25, buttonLabel: 80, options: MAX_OPTIONS, optionLabel: 100, url: 512 }) &&
    (card === undefined || embedFits(embedOf(card)))
  );
};

const buttonOf = (button: RenderedButton, index: number, state: KeyValues): Effect.Effect<object, DeliveryError> => {
  const common = { type: BUTTON, label: button.label };
  if ("url" in button) return Effect.succeed({ ...common, style: STYLES.link, url: button.url });
  return Effect.map(buttonData(callbackData(button), MAX_DATA_BYTES, state), (data) => ({
    ...common,
    style: STYLES[button.style ?? "secondary"],
    custom_id: `${index}:${data}`,
  }));
};

const selectOf = ({ label, options }: RenderedSelect, index: number): object => ({
  type: STRING_SELECT,
  custom_id: `select:${index}`,
  placeholder: label,
  options: options.map((option) => ({ label: option.label, value: callbackData(option) })),
});

export const componentsOf = (
  { buttons = [], selects = [] }: PartPayload,
  state: KeyValues,
): Effect.Effect<ReadonlyArray<object>, DeliveryError> =>
  Effect.map(
    Effect.forEach(buttons, (button, index) => buttonOf(button, index, state)),
    (all) =>
      [...selects.map((select, index) => [selectOf(select, index)]), ...Arr.chunksOf(all, PER_ROW)].map(
        (components) => ({
          type: ACTION_ROW,
          components,
        }),
      ),
  );

export const fitsForm = ({ fields }: RenderedForm): boolean =>
  fields.length <= MAX_ROWS &&
  fields.every(
    ({ label, options = [] }) =>
      label.length <= 45 && options.length <= MAX_OPTIONS && options.every((option) => option.label.length <= 100),
  );

const inputOf = ({ id, required, placeholder, options, multiline, maxLength }: RenderedField): object => {
  const common = { custom_id: id, required, placeholder };
  return options
    ? {
        ...common,
        type: STRING_SELECT,
        min_values: required ? 1 : 0,
        options: options.map(({ label, key }) => ({ label, value: key })),
      }
    : { ...common, type: TEXT_INPUT, style: multiline ? PARAGRAPH : SHORT, max_length: maxLength };
};

export const modalOf = ({ token, title, fields }: RenderedForm): object => ({
  custom_id: token,
  title,
  components: fields.map((field) => ({ type: LABEL, label: field.label, component: inputOf(field) })),
});
