import type { JSX, RefObject } from "preact";
import { useRef, useState } from "preact/hooks";
import type { ChatLimits } from "../../src/channels/web/protocol.js";
import { formatBytes } from "./browser.js";
import { useAction } from "./hooks.js";
import { Icon } from "./Icon.js";
import { Problem } from "./Problem.js";

export interface ComposerProps {
  readonly input: RefObject<HTMLTextAreaElement>;
  readonly limits: ChatLimits | undefined;
  readonly onSend: (text: string, files: ReadonlyArray<File>) => Promise<void>;
}

/** Safari ends a composition before the Enter that ends it is reported, and marks that key only with this code. */
const COMPOSING_KEY_CODE = 229;

const pastLimit = (text: string, files: ReadonlyArray<File>, limits: ChatLimits): string | undefined => {
  const { maxMessageLength, maxFileBytes, maxFiles } = limits;
  if (text.length > maxMessageLength) {
    return `This message has ${text.length.toLocaleString()} characters. The limit is ${maxMessageLength.toLocaleString()}.`;
  }
  const large = files.find(({ size }) => size > maxFileBytes);
  if (large) return `${large.name} is ${formatBytes(large.size)}. The limit is ${formatBytes(maxFileBytes)}.`;
  return files.length > maxFiles ? `A message can have at most ${maxFiles} files.` : undefined;
};

export const Composer = ({ input, limits, onSend }: ComposerProps): JSX.Element => {
  const [files, setFiles] = useState<ReadonlyArray<File>>([]);
  const picker = useRef<HTMLInputElement>(null);
  const { run, busy, problem, setProblem } = useAction();

  const submit = (event: Event): void => {
    event.preventDefault();
    const box = input.current;
    if (!box || (box.value.trim() === "" && files.length === 0)) return;
    const text = box.value;
    const refusal = limits && pastLimit(text, files, limits);
    if (refusal) return void setProblem(refusal);
    run(async () => {
      await onSend(text, files);
      // More may have been typed or attached while the files were uploading.
      if (box.value.startsWith(text)) box.value = box.value.slice(text.length);
      setFiles((current) => current.filter((file) => !files.includes(file)));
    });
    box.focus();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    // A touch keyboard has no Shift, so there Enter makes a new line. An input method uses Enter to pick a word.
    const isComposing = event.isComposing || event.keyCode === COMPOSING_KEY_CODE;
    const sends = event.key === "Enter" && !event.shiftKey && !isComposing;
    if (sends && !matchMedia("(pointer: coarse)").matches) submit(event);
  };
  const attach = (added: FileList | null | undefined): void => setFiles([...files, ...(added ?? [])]);
  const onPick = ({ currentTarget }: JSX.TargetedEvent<HTMLInputElement>): void => {
    attach(currentTarget.files);
    currentTarget.value = "";
  };
  const detach = (file: File): void => {
    setFiles(files.filter((other) => other !== file));
    input.current?.focus();
  };

  return (
    <form class="composer" aria-busy={busy} onSubmit={submit}>
      <Problem text={problem} />
      {files.length > 0 && (
        <div class="controls">
          {files.map((file) => (
            <button type="button" aria-label={`Remove ${file.name}`} onClick={() => detach(file)}>
              {file.name} ×
            </button>
          ))}
          {busy && <p class="note">Uploading…</p>}
        </div>
      )}
      <div class="row">
        <input ref={picker} type="file" multiple hidden onChange={onPick} />
        {limits?.maxFileBytes !== 0 && (
          <button type="button" class="icon" aria-label="Attach a file" onClick={() => picker.current?.click()}>
            <Icon name="attach" />
          </button>
        )}
        <textarea
          ref={input}
          rows={1}
          dir="auto"
          aria-label="Message"
          placeholder="Write a message"
          onKeyDown={onKeyDown}
          onPaste={({ clipboardData }) => clipboardData?.types.includes("text/plain") || attach(clipboardData?.files)}
        />
        <button type="submit" class="icon primary" aria-label="Send">
          <Icon name="send" />
        </button>
      </div>
    </form>
  );
};
