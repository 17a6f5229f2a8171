import type { JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { randomId } from "../../chat/browser.js";
import { asRequestError, call, type Input } from "../lib/api.js";
import { go, type PageProps, route, trimmed } from "../lib/router.js";
import { now, useSession } from "../lib/session.js";
import { makeStore } from "../lib/store.js";
import { useQuery } from "../lib/useQuery.js";
import { addressHint } from "../lib/words.js";
import { AccountField } from "../ui/AccountField.js";
import { Button, Field, Heading, type Options, SelectField, TextField, type ValueProps } from "../ui/basics.js";
import { confirmed, toast } from "../ui/dialogs.js";
import { Form, InvalidInput } from "../ui/Form.js";

type TextName = "account" | "to" | "text" | "format" | "threadId" | "replyToId" | "sendAt";

interface Draft extends Partial<Record<TextName, string>> {
  /** A request whose outcome is not known. Sending the same again uses its idempotency key, so it makes no second message. */
  readonly unsettled?: { readonly idempotencyKey: string; readonly content: string };
}

const DRAFT = "waybill.draft";
const FORMATS: Options = [
  ["markdown", "Markdown"],
  ["plain", "Plain text"],
];

const draft = makeStore<Draft>(JSON.parse(sessionStorage.getItem(DRAFT) ?? "{}"));
/** These outlast a change of page, but not a reload. */
const attached = makeStore<ReadonlyArray<File>>([]);

const change = (changes: Draft): void => {
  draft.set({ ...draft.get(), ...changes });
  try {
    sessionStorage.setItem(DRAFT, JSON.stringify(draft.get()));
  } catch {
    // A draft too large for the browser's storage is still kept in memory.
  }
};

const messageOf = ({
  account = "",
  to = "",
  text,
  format,
  threadId,
  replyToId,
  sendAt,
}: Draft): Input<"sendMessage"> => ({
  account: account.trim(),
  to: to.trim(),
  text: text || undefined,
  format: format === "plain" ? format : undefined,
  threadId: trimmed(threadId),
  replyToId: trimmed(replyToId),
  sendAt: sendAt ? new Date(sendAt).getTime() : undefined,
});

const CHANGED_SINCE = {
  title: "Send this as a new message?",
  text: "The last attempt got no answer, and the message has been changed since.",
  warnings: ["The earlier one may have arrived already, and people would then see both."],
  confirm: "Send a new message",
};

/** Gives the send's id, or nothing if the operator went back. */
const send = async (): Promise<string | undefined> => {
  const [{ unsettled }, message, files] = [draft.get(), messageOf(draft.get()), attached.get()];
  const content = JSON.stringify([message, files.map(({ name, size, lastModified }) => [name, size, lastModified])]);
  const isRepeat = unsettled?.content === content;
  if (!isRepeat && message.sendAt !== undefined && message.sendAt <= now())
    throw new InvalidInput("That time has passed. Choose a later one, or clear it to send now.");
  if (unsettled && !isRepeat && !(await confirmed(CHANGED_SINCE))) return undefined;
  const idempotencyKey = isRepeat ? unsettled.idempotencyKey : `console-${randomId()}`;
  change({ unsettled: { idempotencyKey, content } });
  try {
    const { id } = await call("sendMessage", { ...message, idempotencyKey }, { files });
    draft.set({});
    change({ account: message.account });
    attached.set([]);
    return id;
  } catch (error) {
    // A refusal says nothing about an earlier attempt, so that one stays unsettled.
    if (!asRequestError(error).isOutcomeUnknown) change({ unsettled });
    throw error;
  }
};

const Files = (): JSX.Element => {
  const files = attached.use();
  const add = ({ currentTarget }: JSX.TargetedEvent<HTMLInputElement>): void => {
    attached.set([...files, ...(currentTarget.files ?? [])]);
    currentTarget.value = "";
  };
  return (
    <div class="stack">
      <Field label="Files">{(ids) => <input {...ids} type="file" multiple onChange={add} />}</Field>
      {files.map((file) => (
        <div class="row" key={file}>
          <span class="grow">{file.name}</span>
          <Button
            class="small"
            label={`Remove ${file.name}`}
            onPress={() => attached.set(files.filter((one) => one !== file))}
          >
            Remove
          </Button>
        </div>
      ))}
    </div>
  );
};

export const Compose = ({ fields }: PageProps): JSX.Element => {
  const { can } = useSession();

  const current = draft.use();
  const id = trimmed(current.account);
  const account = useQuery("getAccount", can("read") && id !== undefined && { id }, 30_000).data;

  useLayoutEffect(() => {
    if (fields.to) change({ account: fields.account, to: fields.to, threadId: "", replyToId: "" });
  }, []);

  const bound = (name: TextName): Pick<ValueProps, "value" | "onValue"> => ({
    value: current[name],
    onValue: (value) => change({ [name]: value }),
  });
  const onSubmit = async (): Promise<void> => {
    const sent = await send();
    if (sent === undefined) return;
    if (can("read") && route.get().page === "new") go("trace", { id: sent });
    else toast(`The message is accepted, as ${sent}.`);
  };
  return (
    <>
      <Heading title="New message" />
      <Form
        submit={current.sendAt ? "Schedule" : "Send"}
        onSubmit={onSubmit}
        ifUnknown="Sending it again unchanged is safe: it will not go twice."
      >
        <div class="fields">
          <AccountField required {...bound("account")} />
          <TextField label="To" required hint={addressHint(account?.channel)} {...bound("to")} />
        </div>
        <Field label="Text">
          {(ids) => (
            <textarea
              {...ids}
              rows={7}
              value={current.text ?? ""}
              onInput={(event) => change({ text: event.currentTarget.value })}
            />
          )}
        </Field>
        <div class="fields">
          <SelectField label="Format" options={FORMATS} {...bound("format")} value={current.format ?? "markdown"} />
          <TextField label="Thread" placeholder="Optional" {...bound("threadId")} />
          <TextField label="In reply to" placeholder="Optional" {...bound("replyToId")} />
        </div>
        <div class="fields">
          <Files />
          <TextField
            label="Send at"
            hint="In this browser's time zone. Leave it empty to send now."
            type="datetime-local"
            max="9999-12-31T23:59"
            {...bound("sendAt")}
          />
        </div>
      </Form>
    </>
  );
};
