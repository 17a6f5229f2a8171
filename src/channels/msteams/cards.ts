// Cards, controls and forms as Adaptive Cards. Text goes in TextRuns, which are not parsed as markup.
import {
  type Block,
  type CardContent,
  callbackData,
  controlsFit,
  escapeMarkdown,
  type MarkdownDocument,
  type MessagePoll,
  type PartPayload,
  parseMarkdown,
  type RenderedButton,
  type RenderedField,
  type RenderedForm,
  type RenderedSelect,
  type StyledSpan,
  tableAsBlock,
  toStyledText,
} from "../../sdk/index.js";

export type Element = Readonly<Record<string, unknown>>;

/** A whole activity may be 100 KB as UTF-16. */
const MAX_CARD_LENGTH = 40_000;
/** Teams shows only this many of a card's actions, so further ones go in ActionSets. */
const ACTIONS_PER_SET = 6;
const CONTAINER_STYLES: Readonly<Record<string, string>> = {
  info: "accent",
  success: "good",
  warning: "warning",
  danger: "attention",
};

export const isWithinSize = (value: unknown): boolean => JSON.stringify(value).length <= MAX_CARD_LENGTH;

const runOf = (text: string, around: ReadonlyArray<StyledSpan>): Element => {
  const has = (...styles: ReadonlyArray<StyledSpan["style"]>): true | undefined =>
    around.some(({ style }) => styles.includes(style)) || undefined;
  const url = around.find((span) => span.url !== undefined)?.url;
  return {
    type: "TextRun",
    text,
    weight: has("bold") && "Bolder",
    italic: has("italic", "quote"),
    strikethrough: has("strike"),
    fontType: has("code", "pre") && "Monospace",
    selectAction: url && { type: "Action.OpenUrl", url },
  };
};

export const literal = (text: string, style?: Element): Element => ({
  type: "RichTextBlock",
  inlines: [{ type: "TextRun", text, ...style }],
});

const richText = (document: MarkdownDocument): ReadonlyArray<Element> => {
  const { text, spans } = toStyledText(document);
  const cuts = [...new Set([0, text.length, ...spans.flatMap(({ offset, length }) => [offset, offset + length])])].sort(
    (a, b) => a - b,
  );
  const inlines = cuts.slice(0, -1).map((start, index) =>
    runOf(
      text.slice(start, cuts[index + 1]),
      spans.filter(({ offset, length }) => offset <= start && start < offset + length),
    ),
  );
  return inlines.length === 0 ? [] : [{ type: "RichTextBlock", inlines }];
};

const tableOf = ({ header, rows }: Extract<Block, { readonly type: "table" }>): Element => ({
  type: "Table",
  columns: header.map(() => ({ width: 1 })),
  rows: [header, ...rows].map((row) => ({
    type: "TableRow",
    cells: row.map((children) => ({ type: "TableCell", items: richText([{ type: "paragraph", children }]) })),
  })),
});

export const elementsOf = (document: MarkdownDocument): ReadonlyArray<Element> => {
  const at = document.findIndex(({ type }) => type === "table");
  const table = document[at];
  return table?.type === "table"
    ? [...richText(document.slice(0, at)), tableOf(table), ...elementsOf(document.slice(at + 1))]
    : richText(document);
};

const cardElements = ({ title, text = "", fields = [], table, image, color }: CardContent): ReadonlyArray<Element> => {
  const facts = fields.map(({ label, value }) => ({
    title: escapeMarkdown(label),
    value: escapeMarkdown(value, { lineBreak: "\n\n" }),
  }));
  const items = [
    ...(title ? [literal(title, { weight: "Bolder", size: "Medium" })] : []),
    ...elementsOf(parseMarkdown(text)),
    ...(facts.length > 0 ? [{ type: "FactSet", facts }] : []),
    ...elementsOf(table ? [tableAsBlock(table)] : []),
    ...(image ? [{ type: "Image", url: image.url, altText: image.alt }] : []),
  ];
  // A card has no free colours, only a few styles.
  return color ? [{ type: "Container", style: CONTAINER_STYLES[color] ?? "emphasis", bleed: true, items }] : items;
};

const actionOf = (button: RenderedButton): Element => {
  if ("url" in button) return { type: "Action.OpenUrl", title: button.label, url: button.url };
  const data = { choice: callbackData(button), msteams: button.opensForm && { type: "task/fetch" } };
  const style = button.style && (button.style === "danger" ? "destructive" : "positive");
  return { type: "Action.Submit", title: button.label, style, associatedInputs: "none", data };
};

/** A card reports nothing until an action is used, so each select has one that names it. */
const selectElements = ({ label, options }: RenderedSelect, index: number): ReadonlyArray<Element> => {
  const id = `select${index}`;
  const choices = options.map((option) => ({ title: option.label, value: callbackData(option) }));
  return [
    { type: "Input.ChoiceSet", id, label: escapeMarkdown(label), choices },
    { type: "ActionSet", actions: [{ type: "Action.Submit", title: "✓", tooltip: label, data: { select: id } }] },
  ];
};

const attachmentOf = (
  body: ReadonlyArray<Element>,
  actions: ReadonlyArray<Element>,
  entities?: ReadonlyArray<object>,
): object => {
  const overflow = Array.from({ length: Math.ceil(actions.length / ACTIONS_PER_SET) }, (_, index) => ({
    type: "ActionSet",
    actions: actions.slice(index * ACTIONS_PER_SET, (index + 1) * ACTIONS_PER_SET),
  }));
  const content = overflow.length > 1 ? { body: [...body, ...overflow] } : { body, actions };
  return {
    contentType: "application/vnd.microsoft.card.adaptive",
    content: { type: "AdaptiveCard", version: "1.5", ...content, msteams: entities && { entities } },
  };
};

/** `words` are the elements of the part's own text. */
export const cardAttachment = (
  { card, selects = [], buttons = [] }: PartPayload,
  words: ReadonlyArray<Element>,
  entities?: ReadonlyArray<object>,
): object =>
  attachmentOf(
    [...words, ...(card ? cardElements(card) : []), ...selects.flatMap(selectElements)],
    buttons.map(actionOf),
    entities,
  );

export const controlsWithinLimits = (payload: PartPayload): boolean =>
  controlsFit(payload, { buttons: 30, buttonLabel: 150, options: 100 }) &&
  payload.card?.image?.url.startsWith("http:") !== true;

export const pollAttachment = ({ question, options, multiple }: MessagePoll): object => {
  const choices = options.map((option) => ({ title: option, value: option }));
  const input = { type: "Input.ChoiceSet", id: "vote", style: "expanded", isMultiSelect: multiple, choices };
  return attachmentOf([literal(question), input], [{ type: "Action.Submit", title: "Vote" }]);
};

/** The inputs of a form share their submission with its token, so their ids have a prefix. */
export const FIELD_PREFIX = "field:";

const inputOf = ({
  id,
  label,
  required,
  placeholder,
  options,
  number,
  multiline,
  maxLength,
}: RenderedField): Element => {
  const common = {
    id: FIELD_PREFIX + id,
    label: escapeMarkdown(label),
    isRequired: required,
    errorMessage: label,
    placeholder,
  };
  if (options)
    return {
      type: "Input.ChoiceSet",
      ...common,
      choices: options.map(({ label, key }) => ({ title: label, value: key })),
    };
  return number
    ? { type: "Input.Number", ...common, ...number }
    : { type: "Input.Text", ...common, isMultiline: multiline, maxLength };
};

export const formAttachment = ({ token, submitLabel, fields }: RenderedForm): object =>
  attachmentOf(fields.map(inputOf), [{ type: "Action.Submit", title: submitLabel, data: { form: token } }]);
