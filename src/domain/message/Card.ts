// A card is structured content with controls, described once and rendered by each channel.
import * as Schema from "effect/Schema";

const { optional } = Schema;

/** Text that is not blank and has at most `max` UTF-16 units. */
export const boundedText = (max: number): Schema.Schema<string> =>
  Schema.String.pipe(
    Schema.pattern(/\S/, { message: () => "is empty" }),
    Schema.maxLength(max, { message: () => `is longer than ${max.toLocaleString("en")} characters` }),
  );

export const boundedList = <A>(item: Schema.Schema<A>, min: number, max: number): Schema.Schema<ReadonlyArray<A>> =>
  Schema.Array(item).pipe(
    Schema.filter((items) => items.length >= min || "is empty", { jsonSchema: { minItems: min } }),
    Schema.maxItems(max, { message: () => `has more than ${max} items` }),
  );

const WebUrl = Schema.String.pipe(
  Schema.pattern(/^https?:\/\/\S+$/, { message: () => "expected an http or https URL" }),
);

/** The sender's own name for a control. It comes back with a choice. */
export const ControlId = boundedText(100);
const Label = boundedText(150);
const Value = boundedText(4000);

export const ButtonStyle = Schema.Literal("primary", "danger");

const buttonOf = <S extends Schema.Schema<string>>(label: S, value: S) =>
  Schema.Union(
    Schema.Struct({ label, value, id: optional(ControlId), style: optional(ButtonStyle) }),
    Schema.Struct({ label, url: WebUrl }),
  );

export const MessageButton = buttonOf(Schema.NonEmptyString, Schema.NonEmptyString);
export type MessageButton = typeof MessageButton.Type;

/** Without a `value`, the label is the value. */
const SelectOption = Schema.Struct({ label: Label, value: optional(Value) });
export type SelectOption = typeof SelectOption.Type;

export const optionValue = ({ label, value }: SelectOption): string => value ?? label;

export const SelectOptions = boundedList(SelectOption, 1, 100).pipe(
  Schema.filter((options) => new Set(options.map(optionValue)).size === options.length || "has the same value twice", {
    jsonSchema: {},
  }),
);

const CardSelect = Schema.Struct({ id: optional(ControlId), label: Label, options: SelectOptions });
export type CardSelect = typeof CardSelect.Type;

export const CardField = Schema.Struct({
  label: boundedText(256),
  value: boundedText(4000),
  /** It may stand beside its neighbours. */
  inline: optional(Schema.Boolean),
});
export type CardField = typeof CardField.Type;

const Cell = Schema.String.pipe(Schema.maxLength(1000, { message: () => "is longer than 1,000 characters" }));

export const CardTable = Schema.Struct({
  header: boundedList(Cell, 1, 20),
  rows: boundedList(Schema.Array(Cell), 0, 200),
}).pipe(
  Schema.filter(
    ({ header, rows }) => {
      const index = rows.findIndex((row) => row.length !== header.length);
      return index === -1 || { path: ["rows", index], message: `must have ${header.length} cells, as the header has` };
    },
    { jsonSchema: {} },
  ),
);
export type CardTable = typeof CardTable.Type;

const NAMED_COLORS = { info: "#2f81f7", success: "#2da44e", warning: "#d4a72c", danger: "#cf222e" } as const;

const CardColor = Schema.String.pipe(
  Schema.pattern(/^(?:info|success|warning|danger|#[0-9a-fA-F]{6})$/, {
    message: () => "expected info, success, warning, danger or #rrggbb",
  }),
);

/** What a card shows, without its controls. Only `text` is Markdown. */
export const CardContent = Schema.Struct({
  title: optional(boundedText(256)),
  text: optional(boundedText(20_000)),
  fields: optional(boundedList(CardField, 0, 50)),
  /** The URL goes to the platform, or out as a link. Waybill never fetches it. */
  image: optional(Schema.Struct({ url: WebUrl.pipe(Schema.maxLength(2000)), alt: optional(boundedText(256)) })),
  table: optional(CardTable),
  color: optional(CardColor),
});
export type CardContent = typeof CardContent.Type;

/** Wherever it is decoded: a misspelt key in an agent's answer would otherwise be content that is silently lost. */
export const NO_UNKNOWN_KEYS = { parseOptions: { onExcessProperty: "error" } } as const;

const MAX_CARD_LENGTH = 100_000;

export const showsSomething = ({ title, text, fields, image, table }: CardContent): boolean =>
  Boolean(title ?? text ?? image ?? table ?? fields?.length);

export const Card = Schema.Struct({
  ...CardContent.fields,
  buttons: optional(boundedList(buttonOf(Label, Value), 0, 25)),
  selects: optional(boundedList(CardSelect, 0, 5)),
})
  .annotations(NO_UNKNOWN_KEYS)
  .pipe(
    Schema.filter(
      (card) => {
        if (!showsSomething(card) && !card.selects?.length)
          return "needs a title, text, fields, an image, a table or a select";
        return JSON.stringify(card).length <= MAX_CARD_LENGTH || "is longer than 100,000 characters as JSON";
      },
      { jsonSchema: {} },
    ),
  );
export type Card = typeof Card.Type;

/** A card's colour as `#rrggbb`. */
export const hexColor = (color: string): string => NAMED_COLORS[color as keyof typeof NAMED_COLORS] ?? color;
