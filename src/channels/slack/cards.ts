// Cards and controls as blocks, and forms as modals. Only plain text and rich text are used, so nothing is parsed.
import * as Arr from "effect/Array";
import {
  type CardContent,
  type CardField,
  callbackData,
  cardAsDocument,
  clip,
  controlsFit,
  type MarkdownDocument,
  type PartPayload,
  parseMarkdown,
  type RenderedButton,
  type RenderedField,
  type RenderedForm,
  type RenderedSelect,
  tableAsBlock,
} from "../../sdk/index.js";
import type { Params } from "./api.js";
import { blocksWithTable, textBlocks } from "./richText.js";

const MAX_LABEL = 75;
const MAX_HEADER = 150;
const MAX_MODAL_TITLE = 24;
const MAX_BLOCKS = 50;
/** Slack refuses blocks whose text adds up to about 13,000 characters. */
const MAX_CARD_LENGTH = 12_000;

const plain = (text: string): Params => ({ type: "plain_text", text, emoji: false });

/** Short inline fields stand in two columns. The others are lines of text. */
const fieldBlocks = (fields: ReadonlyArray<CardField>): Array<Params> => {
  const inColumns = ({ inline, label, value }: CardField): boolean =>
    inline === true && label.length + value.length < 2000;
  const runs = Arr.isNonEmptyReadonlyArray(fields)
    ? Arr.groupWith(fields, (a, b) => inColumns(a) === inColumns(b))
    : [];
  return runs.flatMap((run) =>
    inColumns(run[0])
      ? Arr.chunksOf(run, 10).map((some) => ({
          type: "section",
          fields: some.map(({ label, value }) => plain(`${label}\n${value}`)),
        }))
      : textBlocks(cardAsDocument({ fields: run })),
  );
};

export const cardBlocks = ({ title = "", text = "", fields = [], table, image }: CardContent): Array<Params> => {
  const header =
    title.length > MAX_HEADER ? textBlocks(cardAsDocument({ title })) : [{ type: "header", text: plain(title) }];
  const body = parseMarkdown(text);
  const grid: MarkdownDocument = table ? [tableAsBlock(table)] : [];
  return [
    ...(title ? header : []),
    ...((table ? undefined : blocksWithTable(body)) ?? textBlocks(body)),
    ...fieldBlocks(fields),
    ...(blocksWithTable(grid) ?? textBlocks(grid)),
    ...(image ? [{ type: "image", image_url: image.url, alt_text: image.alt ?? (title || image.url) }] : []),
  ];
};

const buttonOf = (button: RenderedButton, index: number): Params => ({
  type: "button",
  action_id: `waybill-${index}`,
  text: plain(button.label),
  ...("url" in button ? { url: button.url } : { value: callbackData(button), style: button.style }),
});

const selectOf = ({ label, options }: RenderedSelect, index: number): Params => ({
  type: "static_select",
  action_id: `waybill-select-${index}`,
  placeholder: plain(label),
  options: options.map((option) => ({ text: plain(option.label), value: callbackData(option) })),
});

export const controlBlocks = ({ buttons = [], selects = [] }: PartPayload): Array<Params> =>
  Arr.chunksOf([...selects.map(selectOf), ...buttons.map(buttonOf)], 25).map((elements) => ({
    type: "actions",
    elements,
  }));

export const fits = (payload: PartPayload): boolean => {
  const { card, text } = payload;
  return (
    controlsFit(payload, { buttons: 25, buttonLabel: MAX_LABEL, options: 100, url: 3000 }) &&
    (card === undefined ||
      (text.length + JSON.stringify(card).length <= MAX_CARD_LENGTH && cardBlocks(card).length <= MAX_BLOCKS - 5))
  );
};

export const fitsForm = ({ fields }: RenderedForm): boolean =>
  fields.every(({ options = [] }) => options.every(({ label }) => label.length <= MAX_LABEL));

const inputOf = ({ id, placeholder, options, number, multiline, maxLength }: RenderedField): Params => {
  const common = { action_id: id, placeholder: placeholder && plain(placeholder) };
  if (options)
    return {
      ...common,
      type: "static_select",
      options: options.map(({ label, key }) => ({ text: plain(label), value: key })),
    };
  if (number === undefined) return { ...common, type: "plain_text_input", multiline, max_length: maxLength };
  return {
    ...common,
    type: "number_input",
    is_decimal_allowed: true,
    min_value: number.min?.toString(),
    max_value: number.max?.toString(),
  };
};

/** `metadata` comes back with the submission. */
export const modalOf = ({ token, title, submitLabel, fields }: RenderedForm, metadata: string): Params => ({
  type: "modal",
  callback_id: token,
  private_metadata: metadata,
  title: plain(clip(title, MAX_MODAL_TITLE)),
  submit: plain(clip(submitLabel, MAX_MODAL_TITLE)),
  blocks: [
    ...(title.length > MAX_MODAL_TITLE ? [{ type: "header", text: plain(title) }] : []),
    ...fields.map((field) => ({
      type: "input",
      block_id: field.id,
      label: plain(field.label),
      optional: !field.required,
      element: inputOf(field),
    })),
  ],
});

export const noticeBlocks = (text: string): Array<Params> => [{ type: "section", text: plain(clip(text, 3000)) }];

export const noticeModal = (title: string, text: string): Params => ({
  type: "modal",
  title: plain(title),
  blocks: noticeBlocks(text),
});
