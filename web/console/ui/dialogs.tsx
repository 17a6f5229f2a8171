// Questions, progress and toasts. Actions await these, so they are functions, and `Overlays` draws what they ask for.
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { asRequestError } from "../lib/api.js";
import { sentence } from "../lib/format.js";
import { makeStore } from "../lib/store.js";
import { refresh } from "../lib/useQuery.js";
import { Button, type Tone } from "./basics.js";

export interface Question {
  readonly title: string;
  readonly text: string;
  readonly warnings?: ReadonlyArray<string>;
  /** Names the action, as in "Cancel 3 sends". */
  readonly confirm?: string;
}

interface OpenDialog extends Question {
  readonly dismiss: string;
  readonly close: (isConfirmed: boolean) => void;
}

const TOAST_MS = 6000;
const dialog = makeStore<OpenDialog | undefined>(undefined);
const note = makeStore<{ readonly text: string; readonly tone: Tone } | undefined>(undefined);

// What was asked on one page must not be confirmed on another.
addEventListener("hashchange", () => dialog.get()?.close(false));

const open = (question: Question, dismiss: string): Promise<boolean> =>
  new Promise((resolve) => {
    dialog.get()?.close(false);
    const close = (isConfirmed: boolean): void => {
      if (dialog.get()?.close === close) dialog.set(undefined);
      resolve(isConfirmed);
    };
    dialog.set({ ...question, dismiss, close });
  });

export const confirmed = (question: Required<Omit<Question, "warnings">> & Question): Promise<boolean> =>
  open(question, "Go back");

export interface Progress {
  readonly report: (text: string) => void;
  readonly isStopped: () => boolean;
}

/** Shows what the work reports until it ends. The operator can stop it. */
export const withProgress = async <A,>(title: string, work: (progress: Progress) => Promise<A>): Promise<A> => {
  open({ title, text: "Starting…" }, "Stop");
  const mine = dialog.get() as OpenDialog;
  const isStopped = (): boolean => dialog.get()?.close !== mine.close;
  try {
    return await work({ report: (text) => isStopped() || dialog.set({ ...mine, text }), isStopped });
  } finally {
    mine.close(false);
  }
};

/** Bad news stays until it is dismissed or replaced. */
export const toast = (text: string, tone: Tone = "good"): void => {
  const shown = { text, tone };
  note.set(shown);
  if (tone === "good") setTimeout(() => note.get() === shown && note.set(undefined), TOAST_MS);
};

/** What to say of a change that failed. One that got no clear answer may have been made. */
export const failureText = (error: unknown, advice = "Check before you try again."): string => {
  const { message, isOutcomeUnknown } = asRequestError(error);
  return isOutcomeUnknown ? `Outcome unknown. ${sentence(message)} ${advice}` : message;
};

/** Says how a change went, and reads everything again. Gives true if it was made. */
export const act = async (change: Promise<unknown>, success: string): Promise<boolean> => {
  try {
    await change;
    toast(success);
    return true;
  } catch (error) {
    toast(failureText(error), "bad");
    return false;
  } finally {
    await refresh();
  }
};

const Dialog = ({ title, text, warnings = [], confirm, dismiss, close }: OpenDialog): JSX.Element => {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const { current } = element;
    current?.showModal();
    // Closing, unlike removing, gives the focus back to what opened it.
    return () => current?.close();
  }, [close]);
  return (
    <dialog ref={element} class="card" aria-labelledby="dialog-title" onCancel={() => close(false)}>
      <div class="stack">
        <h2 id="dialog-title">{title}</h2>
        <p role={confirm ? undefined : "status"}>{text}</p>
        {warnings.map((warning) => (
          <p key={warning} class="notice warn">
            {warning}
          </p>
        ))}
        <div class="row end">
          <Button onPress={() => close(false)}>{dismiss}</Button>
          {confirm && (
            <Button class="primary" onPress={() => close(true)}>
              {confirm}
            </Button>
          )}
        </div>
      </div>
    </dialog>
  );
};

export const Overlays = (): JSX.Element => {
  const [asked, shown] = [dialog.use(), note.use()];
  return (
    <>
      {asked && <Dialog {...asked} />}
      <div class="toasts" role="status">
        {shown && (
          <p class={`notice ${shown.tone}`}>
            <span>{shown.text}</span>
            <Button class="small" onPress={() => note.set(undefined)}>
              Dismiss
            </Button>
          </p>
        )}
      </div>
    </>
  );
};
