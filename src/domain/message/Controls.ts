// The buttons and selects of a message, as adapters get them. Each choice has a token, which is all that a platform
// holds and reports. So a value of any length works, and a person can choose only what was offered to them.
import * as Schema from "effect/Schema";
import { ButtonStyle, optionValue } from "./Card.js";
import type { ChannelMessage } from "./Message.js";

const { optional } = Schema;

export const RenderedChoice = Schema.Struct({
  label: Schema.String,
  value: Schema.String,
  /** At most 64 ASCII characters. Give it to the platform as callback data, and report it as `press.token`. */
  token: optional(Schema.String),
  /** The `id` of the button, select or form. */
  id: optional(Schema.String),
  style: optional(ButtonStyle),
  /** Pressing it opens the message's form. */
  opensForm: optional(Schema.Boolean),
});
export type RenderedChoice = typeof RenderedChoice.Type;

export const RenderedButton = Schema.Union(RenderedChoice, Schema.Struct({ label: Schema.String, url: Schema.String }));
export type RenderedButton = typeof RenderedButton.Type;

export const RenderedSelect = Schema.Struct({ label: Schema.String, options: Schema.Array(RenderedChoice) });
export type RenderedSelect = typeof RenderedSelect.Type;

export interface Controls {
  readonly buttons?: ReadonlyArray<RenderedButton>;
  readonly selects?: ReadonlyArray<RenderedSelect>;
}

export const isChoice = (button: RenderedButton): button is RenderedChoice => !("url" in button);

/** What a platform holds for a choice. A part stored by an older version has no token, and holds its value. */
export const callbackData = ({ token, value }: RenderedChoice): string => token ?? value;

export const hasControls = ({ body }: ChannelMessage): boolean =>
  Boolean(body.buttons?.length || body.card?.buttons?.length || body.card?.selects?.length || body.form);

const TOKEN = /^wb\.([\w-]+)\.[\w-]+\.\d+$/;

/** The id of the intent that issued a token, or nothing if this is no token. */
export const intentOfToken = (token: string): string | undefined => TOKEN.exec(token)?.[1];

/** All of a message's controls. Choices are numbered in the order of `choicesOf`. */
export const controlsOf = ({
  id,
  controlNonce = "0",
  body: { buttons = [], card, form },
}: ChannelMessage): Required<Controls> => {
  let count = 0;
  const token = (): string => `wb.${id}.${controlNonce}.${count++}`;
  const selects = (card?.selects ?? []).map(({ id, label, options }) => ({
    label,
    options: options.map((option) => ({ id, label: option.label, value: optionValue(option), token: token() })),
  }));
  const declared = [...(card?.buttons ?? []), ...buttons].map((button) =>
    "url" in button ? button : { ...button, token: token() },
  );
  if (form === undefined) return { selects, buttons: declared };
  const label = form.button ?? form.title;
  const opener = { id: form.id, label, value: label, token: token(), style: "primary", opensForm: true } as const;
  return { selects, buttons: [...declared, opener] };
};

/** Everything that can be chosen, in the order in which it is numbered when it is said in words. */
export const choicesOf = ({ selects = [], buttons = [] }: Controls): ReadonlyArray<RenderedChoice> => [
  ...selects.flatMap(({ options }) => options),
  ...buttons.filter(isChoice),
];
