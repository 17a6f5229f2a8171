// What channels with native cards and controls have in common.
import { type CommonMarkOptions, literalDocument, toCommonMark, toPlainText } from "../domain/markdown/index.js";
import type { PartPayload } from "../domain/message/Batch.js";
import { cardAsDocument } from "../domain/message/Degrade.js";
import { clip } from "../domain/Text.js";

export interface ControlLimits {
  readonly buttons: number;
  readonly buttonLabel: number;
  /** For each select. */
  readonly options?: number;
  readonly optionLabel?: number;
  readonly url?: number;
}

/** For `render.fits`: whether a part's buttons and selects are within a platform's limits. */
export const controlsFit = ({ buttons = [], selects = [] }: PartPayload, limits: ControlLimits): boolean => {
  const { options: maxOptions = 0, optionLabel = limits.buttonLabel, url = 2000 } = limits;
  return (
    buttons.length <= limits.buttons &&
    buttons.every(
      (button) => button.label.length <= limits.buttonLabel && !("url" in button && button.url.length > url),
    ) &&
    selects.every(
      ({ options }) => options.length <= maxOptions && options.every(({ label }) => label.length <= optionLabel),
    )
  );
};

/** A line about a card, for notifications and for clients that cannot show it. */
export const cardSummary = ({ card, selects }: PartPayload, maxLength: number): string =>
  clip((card && toPlainText(cardAsDocument(card)).trim()) || (selects?.[0]?.label ?? "…"), maxLength);

/** Literal text for a field in which the platform reads Markdown. */
export const escapeMarkdown = (text: string, options?: CommonMarkOptions): string =>
  toCommonMark(literalDocument(text), options);
