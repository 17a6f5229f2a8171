import type { JSX } from "preact";
import { useEffect, useId, useRef } from "preact/hooks";
import type { RenderedField, RenderedForm } from "../../src/domain/inbox/Interaction.js";
import { Problem } from "./Problem.js";

const Field = ({ field, error }: { field: RenderedField; error: string | undefined }): JSX.Element => {
  const { id: name, label, required, placeholder, multiline, maxLength, number, options } = field;
  const id = useId();
  const errorId = error === undefined ? undefined : `${id}-error`;
  const common = { id, name, required, "aria-invalid": error !== undefined, "aria-describedby": errorId };
  const input = (): JSX.Element => {
    if (number) return <input {...common} {...number} type="number" step="any" placeholder={placeholder} />;
    if (multiline) return <textarea {...common} rows={3} placeholder={placeholder} maxLength={maxLength} />;
    if (!options) return <input {...common} type="text" placeholder={placeholder} maxLength={maxLength} />;
    return (
      <select {...common}>
        <option value="">{placeholder}</option>
        {options.map(({ key, label }) => (
          <option value={key}>{label}</option>
        ))}
      </select>
    );
  };
  return (
    <div class="field">
      <label for={id}>{required ? label : `${label} (optional)`}</label>
      {input()}
      <Problem text={error} id={errorId} />
    </div>
  );
};

export interface FormProps {
  readonly form: RenderedForm;
  readonly errors: Readonly<Record<string, string>>;
  readonly onSubmit: (values: Record<string, string>) => void;
  readonly onCancel: () => void;
}

export const Form = ({ form, errors, onSubmit, onCancel }: FormProps): JSX.Element => {
  const element = useRef<HTMLFormElement>(null);
  useEffect(() => element.current?.querySelector<HTMLElement>("[name]")?.focus(), []);
  const submit = (event: JSX.TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault();
    onSubmit(Object.fromEntries([...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value)])));
  };
  return (
    <form ref={element} class="card" aria-label={form.title} onSubmit={submit}>
      <p class="heading">{form.title}</p>
      {form.fields.map((field) => (
        <Field key={field.id} field={field} error={Object.hasOwn(errors, field.id) ? errors[field.id] : undefined} />
      ))}
      <div class="controls">
        <button type="submit" class="primary">
          {form.submitLabel}
        </button>
        <button type="button" onClick={onCancel}>
          Cancel
        </button>
      </div>
    </form>
  );
};
