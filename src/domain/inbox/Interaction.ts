// What an adapter reports when someone uses a control, and what the core makes of it.
import * as Schema from "effect/Schema";
import { type Form, FormValues } from "../message/Form.js";

const OptionalString = Schema.optional(Schema.String);

/** A pressed button, a selected option or a submitted form, as the platform reports it. */
export const Press = Schema.Struct({
  /** The callback data: the `token` of the button or option, or that of the form. */
  token: Schema.String,
  /** The platform's id for the message that has the control, where it says. */
  messageId: OptionalString,
  /** Set for a form's submission: what was entered, by field id. For a field with options, it is the option's `key`. */
  values: Schema.optional(Schema.Record({ key: Schema.String, value: Schema.String })),
});
export type Press = typeof Press.Type;

const Source = {
  /** The intent that sent the message. */
  intentId: Schema.String,
  /** The platform's id for that message, where it has one. */
  messageId: OptionalString,
  /** The `id` that the sender gave the control or form. */
  id: OptionalString,
};

/** A choice that the core has checked against the message that offered it. */
export const Choice = Schema.Struct({ ...Source, label: Schema.String, value: Schema.String });
export type Choice = typeof Choice.Type;

/** A form's answers, all valid. */
export const Submission = Schema.Struct({ ...Source, values: FormValues });
export type Submission = typeof Submission.Type;

/** One of the account's `commands`. `text` is what followed its name. */
export const CommandCall = Schema.Struct({ name: Schema.String, text: Schema.String });
export type CommandCall = typeof CommandCall.Type;

/** One input of a form, reduced to what a platform has to draw. A yes-or-no field is a select. */
export interface RenderedField {
  readonly id: string;
  readonly label: string;
  readonly required: boolean;
  readonly placeholder?: string;
  readonly multiline?: boolean;
  readonly maxLength: number;
  readonly number?: Pick<Form["fields"][number], "min" | "max">;
  /** Set for a select. Report the chosen option's `key`, which is short whatever its value is. */
  readonly options?: ReadonlyArray<{ readonly label: string; readonly key: string }>;
}

export interface RenderedForm {
  /** Report it as `press.token` with the submission. */
  readonly token: string;
  readonly title: string;
  readonly submitLabel: string;
  readonly fields: ReadonlyArray<RenderedField>;
}

/** What to show at once to the person who used a control, in the platform's response to the interaction. */
export interface InteractionResponse {
  /** Open this form. */
  readonly form?: RenderedForm;
  /** The submission is invalid and started nothing: what is wrong, by field id. */
  readonly errors?: Readonly<Record<string, string>>;
  /** Why nothing was started, in a sentence. It is set with `errors` too, for platforms that cannot mark a field. */
  readonly notice?: string;
}
