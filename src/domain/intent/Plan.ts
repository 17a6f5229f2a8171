// How a rendered message becomes a list of platform operations, and how that list changes when one is refused.

import type { Draft } from "../live/Live.js";
import type { PartPayload, RenderedMessageUnit } from "../message/Batch.js";
import type { MessageReceipt, MessageReceiptPart, PartReceipt } from "../message/Receipt.js";

/** A unit that has not been given its index in a batch yet. */
export type Unit = Omit<RenderedMessageUnit, "index">;

export const numbered = (units: ReadonlyArray<Unit>): ReadonlyArray<RenderedMessageUnit> =>
  units.map((unit, index) => Object.assign({}, unit, { index }));

export const deletion = (of: PartReceipt, required: boolean, stream?: boolean): Unit => ({
  kind: "unknown",
  payload: { text: "" },
  required,
  action: { type: "delete", of, stream },
});

export const removals = (drafts: ReadonlyArray<Draft>): ReadonlyArray<Unit> =>
  drafts.map((draft) => deletion(draft.receipt, false, draft.stream));

export const isTextPart = ({ kind }: MessageReceiptPart): boolean => kind === "text" || kind === "card";

/** Makes the texts of an earlier receipt say what these units do. Parts are added or deleted to fit. */
export const editing = (
  units: ReadonlyArray<Unit>,
  receipt: MessageReceipt,
  role: "message" | "update",
): ReadonlyArray<Unit> => {
  const texts = receipt.parts.filter(isTextPart);
  if (units.length === 0) return units;
  return [
    ...units.map((unit, index): Unit => {
      const of = texts[index];
      return of ? { ...unit, action: { type: "edit", of, role } } : unit;
    }),
    ...texts.slice(units.length).map((part) => deletion(part, role === "message")),
  ];
};

const isNewText = (unit: Unit): boolean =>
  unit.action === undefined && unit.payload.attachment === undefined && unit.payload.poll === undefined;

/** What a draft shows, in a form that can be compared. */
export const appearance = ({ text, data, buttons, card, selects }: PartPayload): string =>
  JSON.stringify(card || selects ? [text, data, buttons, card, selects] : [text, data, buttons]);

export interface ShownDraft extends Draft {
  readonly appearance?: string;
}

/** Turns drafts into the first parts of the final, in order. Drafts left over are removed after it. */
export const finaliseInPlace = (units: ReadonlyArray<Unit>, drafts: ReadonlyArray<ShownDraft>): ReadonlyArray<Unit> => {
  const usable = drafts.filter((draft) => !draft.retired);
  const firstOther = units.findIndex((unit) => !isNewText(unit));
  const used = usable.slice(0, firstOther === -1 ? units.length : firstOther);
  const planned = units.map((unit, position): Unit => {
    const draft = used[position];
    if (draft === undefined) return unit;
    const of = draft.receipt;
    if (draft.stream) return { ...unit, action: { type: "edit", of, role: "stream" } };
    const unchanged = draft.appearance === appearance(unit.payload);
    return { ...unit, action: unchanged ? { type: "keep", of } : { type: "edit", of, role: "draft" } };
  });
  return [...planned, ...removals(drafts.filter((draft) => !used.includes(draft)))];
};

/** Posts a placeholder before each text and edits the text in, since an edit can be repeated and a send cannot. */
export const anchored = (units: ReadonlyArray<Unit>, placeholder: PartPayload): ReadonlyArray<Unit> =>
  units.flatMap((unit): ReadonlyArray<Unit> => {
    if (!isNewText(unit)) return [unit];
    const payload = { ...placeholder, replyToId: unit.payload.replyToId };
    return [
      { kind: "preview", payload, required: unit.required },
      { ...unit, action: { type: "edit", role: "draft" } },
    ];
  });

/** The message that a unit edits or keeps, once it exists. */
export const subjectOf = (
  { action, index }: RenderedMessageUnit,
  parts: ReadonlyArray<MessageReceiptPart>,
): PartReceipt | undefined => {
  if (action === undefined || action.type === "react") return undefined;
  return action.of ?? parts.find((part) => part.index === index - 1 && part.kind === "preview");
};

const usesDraft = ({ action }: RenderedMessageUnit): boolean =>
  action?.type === "keep" || (action?.type === "edit" && (action.role === "draft" || action.role === "stream"));

/** The drafts that these units would have turned into the final, or removed. */
export const draftsOf = (
  units: ReadonlyArray<RenderedMessageUnit>,
  parts: ReadonlyArray<MessageReceiptPart>,
): ReadonlyArray<Draft> =>
  units.flatMap((unit): ReadonlyArray<Draft> => {
    const { action } = unit;
    if (action?.type === "delete" && !unit.required) return [{ receipt: action.of, stream: action.stream }];
    const receipt = usesDraft(unit) ? subjectOf(unit, parts) : undefined;
    return receipt ? [{ receipt, stream: action?.type === "edit" && action.role === "stream" }] : [];
  });

const isUpdate = ({ action }: Unit): boolean => action?.type === "edit" && action.role === "update";

/** Gives up on editing: the rest goes out as new messages, in order, and its drafts are removed after. */
export const sentFresh = (
  units: ReadonlyArray<RenderedMessageUnit>,
  parts: ReadonlyArray<MessageReceiptPart>,
): ReadonlyArray<Unit> => [
  ...units
    .filter((unit) => unit.kind !== "preview" && unit.action?.type !== "delete")
    .map((unit) => (usesDraft(unit) || isUpdate(unit) ? { ...unit, action: undefined } : unit)),
  ...removals(draftsOf(units, parts)),
];

export const withoutQuote = (units: ReadonlyArray<Unit>): ReadonlyArray<Unit> =>
  units.map((unit) => ({ ...unit, payload: { ...unit.payload, replyToId: undefined } }));
