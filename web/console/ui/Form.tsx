import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { Alert, type Parent } from "./basics.js";
import { failureText } from "./dialogs.js";

/** Thrown for what was typed, before any request is made. */
export class InvalidInput extends Error {}

interface FormProps extends Parent {
  readonly submit: string;
  readonly onSubmit: () => Promise<void>;
  /** What to do if the answer is lost. */
  readonly ifUnknown?: string;
}

/** It submits once at a time. A failure stays on screen, and what was typed is kept. */
export const Form = ({ submit, onSubmit, ifUnknown, children }: FormProps): JSX.Element => {
  const [problem, setProblem] = useState<string>();
  const [isBusy, setBusy] = useState(false);
  const isRepeat = useRef(false);
  const run = async (event: Event): Promise<void> => {
    event.preventDefault();
    const skips = isBusy || isRepeat.current;
    isRepeat.current = false;
    if (skips) return;
    setBusy(true);
    setProblem(undefined);
    await onSubmit().catch((error) =>
      setProblem(error instanceof InvalidInput ? error.message : failureText(error, ifUnknown)),
    );
    setBusy(false);
  };
  const noteDoubleClick = ({ detail }: MouseEvent): void => {
    isRepeat.current = detail > 1;
  };
  return (
    <form class="card stack narrow" onSubmit={run}>
      {children}
      <div class="row end">
        <button type="submit" class="primary" aria-disabled={isBusy} onClick={noteDoubleClick}>
          {submit}
        </button>
      </div>
      <Alert>{problem}</Alert>
    </form>
  );
};
