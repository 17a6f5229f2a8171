// Cards and controls as interactive messages: up to three reply buttons, a list of up to ten, or one link.
import {
  callbackData,
  cardAsDocument,
  isChoice,
  literalDocument,
  type PartPayload,
  type RenderedChoice,
} from "../../../sdk/index.js";
import { toWhatsAppText } from "../render.js";
import { asText, type Content } from "./content.js";

const MAX_BODY = 1024;
const MAX_HEADER = 60;
const MAX_BUTTON = 20;
const MAX_ROW = 24;
const MAX_ROWS = 10;

const replyOf = (choice: RenderedChoice): object => ({ id: callbackData(choice), title: choice.label });

const areWithin = (choices: ReadonlyArray<RenderedChoice>, count: number, length: number): boolean =>
  choices.length <= count &&
  choices.every((choice) => choice.label.length <= length && callbackData(choice).length <= 200);

const actionOf = ({
  card,
  buttons = [],
  selects = [],
}: PartPayload): { readonly type: string; readonly action: object } | undefined => {
  const choices = buttons.filter(isChoice);
  const [link] = buttons;
  if (card && link && !isChoice(link) && buttons.length + selects.length === 1 && link.label.length <= MAX_BUTTON)
    return { type: "cta_url", action: { name: "cta_url", parameters: { display_text: link.label, url: link.url } } };
  const groups = [...selects, ...(choices.length > 0 ? [{ label: "…", options: choices }] : [])];
  const all = groups.flatMap(({ options }) => options);
  if (all.length === 0) return undefined;
  if (
    selects.length === 0 &&
    areWithin(all, 3, MAX_BUTTON) &&
    new Set(all.map(({ label }) => label)).size === all.length
  )
    return { type: "button", action: { buttons: all.map((choice) => ({ type: "reply", reply: replyOf(choice) })) } };
  if (!areWithin(all, MAX_ROWS, MAX_ROW) || selects.some(({ label }) => label.length > MAX_ROW)) return undefined;
  const sections = groups.map(({ label, options }) => ({
    title: selects.length > 0 ? label : undefined,
    rows: options.map(replyOf),
  }));
  const only = groups.length === 1 ? selects[0]?.label : undefined;
  return { type: "list", action: { button: only && only.length <= MAX_BUTTON ? only : "Choose", sections } };
};

/** Undefined if it is past WhatsApp's limits, or is a card with nothing to press, which words show as well. */
export const asInteractive = (payload: PartPayload): Content | undefined => {
  const { card = {}, buttons = [] } = payload;
  const form = actionOf(payload);
  const links =
    form?.type === "cta_url"
      ? []
      : buttons.flatMap((button) => (isChoice(button) ? [] : `${button.label}: ${button.url}`));
  // There is one header, and a list's can only be text.
  const image = form?.type === "list" ? undefined : card.image;
  const title = !image && payload.text === "" && card.title && card.title.length <= MAX_HEADER ? card.title : undefined;
  const rest = cardAsDocument({
    ...card,
    title: title ? undefined : card.title,
    image: image ? undefined : card.image,
  });
  const words = toWhatsAppText([...rest, ...literalDocument(image?.alt ?? ""), ...literalDocument(links.join("\n"))]);
  const text = [payload.text, words].filter(Boolean).join("\n\n");
  if (form === undefined)
    return !payload.card && !payload.selects && links.length === buttons.length && text.length <= 4096
      ? asText(text)
      : undefined;
  if (text.length > MAX_BODY) return undefined;
  const header = image
    ? { type: "image", image: { link: image.url } }
    : title && text
      ? { type: "text", text: title }
      : undefined;
  return {
    type: "interactive",
    interactive: { ...form, header, body: { text: text || toWhatsAppText(literalDocument(title ?? "…")) } },
  };
};
