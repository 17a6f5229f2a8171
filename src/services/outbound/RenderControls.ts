// The ways to show a message's card and controls, from the most native to words alone. None loses any content.

import * as Arr from "effect/Array";
import { quickIs } from "../../domain/JsonGuard.js";
import { toCommonMark } from "../../domain/markdown/commonMark.js";
import { literalDocument, type MarkdownDocument } from "../../domain/markdown/Document.js";
import type { PartPayload } from "../../domain/message/Batch.js";
import { CardContent, showsSomething } from "../../domain/message/Card.js";
import { type Controls, choicesOf, controlsOf } from "../../domain/message/Controls.js";
import { cardAsDocument, controlsAsText } from "../../domain/message/Degrade.js";
import type { ChannelMessage } from "../../domain/message/Message.js";
import { nonEmpty } from "../../domain/NonEmpty.js";
import type { Account } from "../account/Account.js";

export interface Presentation {
  /** Follows the message's text. */
  readonly words: MarkdownDocument;
  /** Added to the last part. */
  readonly payload: Pick<PartPayload, "card" | "buttons" | "selects" | "choicesInWords">;
}

/** More options than this are easier to read as a numbered list. */
const MAX_OPTIONS_AS_BUTTONS = 12;

/** With words added, a card can outgrow what a part may hold. */
const isCardContent = quickIs(CardContent);

const selectsAsButtons = ({ selects, buttons }: Required<Controls>): Presentation => {
  const options = selects.flatMap(({ label, options }) =>
    options.map((option) => (selects.length > 1 ? { ...option, label: `${label}: ${option.label}` } : option)),
  );
  const words = literalDocument(selects.map(({ label }) => label).join("\n"));
  return { words, payload: { buttons: [...options, ...buttons] } };
};

const controlPresentations = (account: Account, message: ChannelMessage): ReadonlyArray<Presentation> => {
  const { interactive = {} } = account.connection.capabilities();
  const controls = controlsOf(message);
  const { selects, buttons } = controls;
  if (selects.length + buttons.length === 0) return [{ words: [], payload: {} }];
  const native = (selects.length === 0 || interactive.selects) && (buttons.length === 0 || interactive.buttons);
  const options = choicesOf({ selects }).length;
  return [
    ...(native ? [{ words: [], payload: { buttons: nonEmpty(buttons), selects: nonEmpty(selects) } }] : []),
    ...(interactive.buttons && options > 0 && options <= MAX_OPTIONS_AS_BUTTONS ? [selectsAsButtons(controls)] : []),
    {
      words: literalDocument(controlsAsText(controls, account.settings)),
      payload: { choicesInWords: choicesOf(controls).length > 0 || undefined },
    },
  ];
};

/** The last one is words alone, which every channel can show. Most cards fit natively, so the rest are made on demand. */
export function* presentations(account: Account, message: ChannelMessage): Iterable<Presentation> {
  const { buttons: _buttons, selects: _selects, ...rest } = message.body.card ?? {};
  const card: CardContent | undefined = showsSomething(rest) ? rest : undefined;
  const { interactive } = account.connection.capabilities();
  const controls = controlPresentations(account, message).map(({ words, payload }) => ({
    words,
    payload: payload.buttons && interactive?.buttonsType ? { ...payload, choicesInWords: true } : payload,
  }));
  if (card === undefined) return yield* controls;
  // Controls that can be pressed matter more than the look of the card.
  const isTyped = ({ payload }: Presentation): boolean => payload.choicesInWords === true && !payload.buttons;
  for (const group of Arr.partition(controls, isTyped)) {
    // The words that explain the controls go inside a native card, so that it stays one message.
    for (const { words, payload } of interactive?.cards ? group : []) {
      const whole = { ...card, text: [card.text, toCommonMark(words)].filter(Boolean).join("\n\n") || undefined };
      if (isCardContent(whole)) yield { words: [], payload: { card: whole, ...payload } };
    }
    for (const { words, payload } of group) yield { words: [...cardAsDocument(card), ...words], payload };
  }
}
