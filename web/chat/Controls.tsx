// A message's buttons, selects and form.
import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import type { ChatSelect, WireMessage } from "../../src/channels/web/protocol.js";
import type { RenderedForm } from "../../src/domain/inbox/Interaction.js";
import type { Conversation } from "./Conversation.js";
import { Form } from "./Form.js";
import { useAction } from "./hooks.js";
import { Link } from "./Markdown.js";
import { Problem } from "./Problem.js";

/** Choosing takes a button, because arrow keys change a select's value on the way to the wanted option. */
const Select = ({ select, onChoose }: { select: ChatSelect; onChoose: (token: string) => void }): JSX.Element => {
  const [token, setToken] = useState("");
  return (
    <div class="controls">
      <select aria-label={select.label} onChange={({ currentTarget }) => setToken(currentTarget.value)}>
        <option value="">{select.label}</option>
        {select.options.map((option) => (
          <option value={option.token}>{option.label}</option>
        ))}
      </select>
      <button type="button" disabled={token === ""} onClick={() => onChoose(token)}>
        Choose
      </button>
    </div>
  );
};

export const Controls = ({
  message,
  conversation,
}: {
  message: WireMessage;
  conversation: Conversation;
}): JSX.Element => {
  const { id: messageId, buttons = [], selects = [], chosen } = message;
  const [form, setForm] = useState<RenderedForm>();
  const [errors, setErrors] = useState<Readonly<Record<string, string>>>({});
  const opener = useRef<HTMLElement>();
  const { run, busy, problem, setProblem } = useAction();

  const closeForm = (): void => {
    setForm(undefined);
    opener.current?.focus();
  };
  const press = (token: string, values?: Record<string, string>): void =>
    run(async () => {
      const result = await conversation.press({ token, messageId, values });
      setErrors(result.errors ?? {});
      if (result.errors) return;
      setProblem(result.notice);
      if (result.form) setForm(result.form);
      else if (values && !result.notice) closeForm();
    });
  const onClick = (token: string) => (event: JSX.TargetedMouseEvent<HTMLButtonElement>) => {
    // The second click of a double click can come after the first has been answered.
    if (event.detail > 1) return;
    opener.current = event.currentTarget;
    press(token);
  };

  return (
    <>
      {selects.map((select) => (
        <Select select={select} onChoose={press} />
      ))}
      {buttons.length > 0 && (
        <div class="controls" aria-busy={busy}>
          {buttons.map((button) =>
            "url" in button ? (
              <Link look="button" url={button.url}>
                {button.label} ↗
              </Link>
            ) : (
              <button type="button" class={button.style} onClick={onClick(button.token)}>
                {button.label}
              </button>
            ),
          )}
        </div>
      )}
      {form && (
        <Form form={form} errors={errors} onSubmit={(values) => press(form.token, values)} onCancel={closeForm} />
      )}
      {chosen !== undefined && <p class="note">✓ {chosen}</p>}
      <Problem text={problem} />
    </>
  );
};
