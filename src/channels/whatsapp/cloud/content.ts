// The part of a request that says what the message is.
import type { MessageTemplate } from "../../../sdk/index.js";
import type { CloudConfig } from "../config.js";

export type Content = Readonly<Record<string, unknown>>;

/** A template's whole body is 1,024 characters at most, and its own words need some of them. */
const MAX_TEMPLATE_TEXT = 900;
const TEXT_PLACEHOLDER = "{text}";

export const asText = (body: string): Content => ({ type: "text", text: { body, preview_url: false } });

/** A variable can hold no line break, tab or run of spaces. */
const oneLine = (value: string | number): string => String(value).replace(/\s+/g, " ").trim();

const parametersOf = (variables: MessageTemplate["variables"] = []): ReadonlyArray<object> =>
  Object.entries(variables).map(([name, value]) => ({
    type: "text",
    parameter_name: Array.isArray(variables) ? undefined : name,
    text: oneLine(value),
  }));

const BUTTON_PARAMETERS = { url: "text", quick_reply: "payload", copy_code: "coupon_code" } as const;

export const asTemplate = ({ name, language, variables, header, buttons = [] }: MessageTemplate): Content => {
  const media = (["image", "video", "document"] as const).flatMap((type) =>
    header?.[type] ? { type, [type]: { link: header[type] } } : [],
  );
  const components = [
    { type: "header", parameters: [...parametersOf(header?.variables), ...media] },
    { type: "body", parameters: parametersOf(variables) },
    ...buttons.map(({ index, type, value }) => ({
      type: "button",
      sub_type: type,
      index: String(index),
      parameters: [{ type: BUTTON_PARAMETERS[type], [BUTTON_PARAMETERS[type]]: value }],
    })),
  ].filter(({ parameters }) => parameters.length > 0);
  return { type: "template", template: { name, language: { policy: "deterministic", code: language }, components } };
};

/** The account's own template, with a text in it. Undefined if the text is too long. */
export const inAccountTemplate = (
  words: string,
  { name, language, variables = [TEXT_PLACEHOLDER] }: NonNullable<CloudConfig["template"]>,
): Content | undefined => {
  if (oneLine(words).length > MAX_TEMPLATE_TEXT) return undefined;
  const filled = Object.entries(variables).map(
    ([key, value]) => [key, value.replaceAll(TEXT_PLACEHOLDER, () => words)] as const,
  );
  return asTemplate({
    name,
    language,
    variables: Array.isArray(variables) ? filled.map(([, value]) => value) : Object.fromEntries(filled),
  });
};
