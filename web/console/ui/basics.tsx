import { type ComponentChildren, createContext, type JSX } from "preact";
import { useContext, useId, useState } from "preact/hooks";
import { excerpt, fullDate, relative, spaced } from "../lib/format.js";
import { hrefOf, route, setFilter } from "../lib/router.js";
import { now, useSession } from "../lib/session.js";
import type { Query } from "../lib/useQuery.js";

export type Tone = "good" | "busy" | "warn" | "bad" | "plain";

export interface Parent {
  readonly children?: ComponentChildren;
}

// biome-ignore format: lists of names
const TONES: ReadonlyArray<readonly [Tone, ReadonlyArray<string>]> = [
  ["good", ["connected", "sent", "done", "delivered", "committed", "step done", "approved", "answered"]],
  ["busy", ["starting", "pending", "sending", "committing", "running", "scheduled", "waiting", "answer waiting", "asked", "step started"]],
  ["warn", [
    "reconnecting", "paused", "standby", "held", "in doubt", "doubted", "deferred", "postponed", "interrupted", "skipped",
    "never sent", "expired", "needs attention", "answer held", "answer cancelled", "fell back", "denied", "unanswered",
  ]],
  ["bad", [
    "parked", "removed", "failed", "dead", "refused", "refuted", "partly failed", "crashed", "failing", "answer failed",
    "answer expired", "step failed", "step unknown",
  ]],
];

export const toneOf = (word: string): Tone => TONES.find(([, words]) => words.includes(word))?.[0] ?? "plain";

export const Badge = ({ word }: { readonly word: string }): JSX.Element => (
  <span class={`badge ${toneOf(word)}`}>{spaced(word)}</span>
);

export const Ago = ({ at }: { readonly at: number }): JSX.Element => (
  <time title={fullDate(at)}>{relative(at, now())}</time>
);

export const TraceLink = ({ id, children }: Parent & { readonly id: string }): JSX.Element => (
  <a href={hrefOf("trace", { id })}>{children ?? <code>{id}</code>}</a>
);

export const AccountLink = ({ id }: { readonly id: string }): JSX.Element => (
  <a href={hrefOf("account", { id })}>{id}</a>
);

export const ChatLink = ({
  account,
  to,
  children,
}: Parent & { readonly account: string; readonly to: string }): JSX.Element => (
  <a href={hrefOf("conversation", { account, to })}>
    <bdi>{children ?? excerpt(to)}</bdi>
  </a>
);

/** True inside a row that has left its list. */
export const GoneContext = createContext(false);

interface ButtonProps extends Parent {
  readonly onPress: () => unknown;
  readonly class?: string;
  /** For screen readers, where the text alone does not say what it acts on. */
  readonly label?: string;
}

/** It acts once: not on the second click of a double click, nor while it is at work. It keeps the focus meanwhile. */
export const Button = ({ onPress, label, children, ...rest }: ButtonProps): JSX.Element => {
  const [isBusy, setBusy] = useState(false);
  const isOff = useContext(GoneContext) || isBusy;
  const onClick = async ({ detail }: MouseEvent): Promise<void> => {
    if (isOff || detail > 1) return;
    setBusy(true);
    try {
      await onPress();
    } finally {
      setBusy(false);
    }
  };
  return (
    <button type="button" aria-label={label} aria-disabled={isOff} onClick={onClick} {...rest}>
      {children}
    </button>
  );
};

export const Heading = ({ title, children }: Parent & { readonly title: ComponentChildren }): JSX.Element => (
  <div class="heading">
    <h1 tabIndex={-1}>{title}</h1>
    <div class="row">{children}</div>
  </div>
);

interface FieldProps {
  readonly label: string;
  readonly hint?: string;
  /** Draws the control, with the attributes that tie it to its label and hint. */
  readonly children: (attributes: { readonly id: string; readonly "aria-describedby"?: string }) => JSX.Element;
}

export const Field = ({ label, hint, children }: FieldProps): JSX.Element => {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
};

export interface ValueProps extends Omit<FieldProps, "children"> {
  readonly value: string | undefined;
  readonly onValue: (value: string) => void;
}

type TextProps = ValueProps & Pick<JSX.InputHTMLAttributes, "placeholder" | "required" | "list" | "max" | "readOnly">;

export const TextField = ({
  label,
  hint,
  value = "",
  onValue,
  ...rest
}: TextProps & { readonly type?: "search" | "password" | "datetime-local" }): JSX.Element => (
  <Field {...{ label, hint }}>
    {(ids) => (
      <input
        {...ids}
        {...rest}
        value={value}
        autocomplete="off"
        autocapitalize="none"
        onInput={(event) => onValue(event.currentTarget.value)}
      />
    )}
  </Field>
);

/** Edits the `search` field of the address. */
export const SearchFilter = ({ label }: { readonly label: string }): JSX.Element => (
  <div class="filters">
    <TextField
      label={label}
      type="search"
      placeholder="Any"
      value={route.use().fields.search}
      onValue={(search) => setFilter({ search })}
    />
  </div>
);

export type Options = ReadonlyArray<readonly [value: string, label: string]>;

/** A value that is not among the options, as from a typed address, is shown as itself and never as another. */
export const SelectField = ({
  label,
  hint,
  value = "",
  onValue,
  options,
  required,
}: ValueProps & { readonly options: Options; readonly required?: boolean }): JSX.Element => (
  <Field {...{ label, hint }}>
    {(ids) => (
      <select {...ids} {...{ value, required }} onChange={(event) => onValue(event.currentTarget.value)}>
        {(options.some(([known]) => known === value) ? options : [...options, [value, value]]).map(([each, text]) => (
          <option key={each} value={each}>
            {text}
          </option>
        ))}
      </select>
    )}
  </Field>
);

export const Tab = ({
  href,
  isCurrent,
  children,
}: Parent & { readonly href: string; readonly isCurrent: boolean }): JSX.Element => (
  <a href={href} aria-current={isCurrent || undefined}>
    {children}
  </a>
);

export const Empty = ({ children }: Parent): JSX.Element => <p class="card empty">{children}</p>;

export const Alert = ({ children }: Parent): JSX.Element | null =>
  children ? (
    <p class="notice bad" role="alert">
      {children}
    </p>
  ) : null;

/** What stands in for a query's result. Once there is one, the top bar says when the gateway is out of reach. */
export const QueryState = ({ query: { data, error } }: { readonly query: Query<unknown> }): JSX.Element | null => {
  if (error && (data === undefined || error.status !== 0)) return <Alert>{error.message}</Alert>;
  return data === undefined ? <p class="empty">Loading…</p> : null;
};

/** Terms with no fact are left out. */
export const Facts = ({ facts }: { readonly facts: Readonly<Record<string, ComponentChildren>> }): JSX.Element => (
  <dl>
    {Object.entries(facts).map(([term, fact]) =>
      fact ? (
        <div key={term}>
          <dt>{term}</dt>
          <dd>{fact}</dd>
        </div>
      ) : null,
    )}
  </dl>
);

/** A checkbox with its text, as one target. */
export const Switch = ({ children }: Parent): JSX.Element => (
  // biome-ignore lint/a11y/noLabelWithoutControl: the control is among the children
  <label class="switch">{children}</label>
);

/** Bodies are not fetched until the switch is on. It is in no address, so a shared link reveals nothing. */
export const useBodies = (): readonly [bodies: true | undefined, control: ComponentChildren] => {
  const [isOn, setOn] = useState(false);
  const control = useSession().can("bodies") && (
    <Switch>
      <input type="checkbox" checked={isOn} onChange={() => setOn(!isOn)} /> Show bodies
    </Switch>
  );
  return [isOn || undefined, control];
};
