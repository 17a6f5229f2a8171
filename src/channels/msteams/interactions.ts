// What a card's actions report, and the answers that open a dialog.
import * as Predicate from "effect/Predicate";
import type { InteractionResponse, Press } from "../../sdk/index.js";
import { FIELD_PREFIX, formAttachment } from "./cards.js";

const DIALOG_INVOKES = ["task/fetch", "task/submit"];

export const isDialogInvoke = (activity: unknown): boolean =>
  Predicate.hasProperty(activity, "name") && DIALOG_INVOKES.includes(String(activity.name));

/** A dialog's activities wrap the action's data. */
export const actionDataOf = (activity: {
  readonly type: string;
  readonly value?: unknown;
}): Record<string, unknown> | undefined => {
  const { type, value } = activity;
  const data =
    type === "message"
      ? value
      : isDialogInvoke(activity) && Predicate.hasProperty(value, "data")
        ? value.data
        : undefined;
  return Predicate.isRecord(data) ? data : undefined;
};

/** Nothing for a select that was submitted with no option chosen. */
export const pressOf = (data: Record<string, unknown>, messageId: string | undefined): Press | undefined => {
  if (typeof data.form === "string") {
    const entered = Object.entries(data).flatMap(([id, value]) =>
      id.startsWith(FIELD_PREFIX) ? [[id.slice(FIELD_PREFIX.length), String(value ?? "")]] : [],
    );
    return { token: data.form, messageId, values: Object.fromEntries(entered) };
  }
  // The data of a card that Waybill did not make has other keys.
  const token =
    typeof data.select === "string" ? data[data.select] : (data.choice ?? Object.values(data).find(Predicate.isString));
  return typeof token === "string" && token !== "" ? { token, messageId } : undefined;
};

/** The body of the answer to a dialog's invoke. With none, Teams closes the dialog. */
export const dialogAnswer = ({ form, notice }: InteractionResponse = {}): object | undefined => {
  if (form) return { task: { type: "continue", value: { title: form.title, card: formAttachment(form) } } };
  return notice === undefined ? undefined : { task: { type: "message", value: notice } };
};
