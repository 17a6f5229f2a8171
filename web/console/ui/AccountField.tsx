import type { JSX } from "preact";
import { useEffect, useId } from "preact/hooks";
import { trimmed } from "../lib/router.js";
import { useSession } from "../lib/session.js";
import { useQuery } from "../lib/useQuery.js";
import { type Options, SelectField, TextField, type ValueProps } from "./basics.js";

const MOST_LISTED = 50;
const EVERY_MS = 30_000;

interface AccountFieldProps extends Pick<ValueProps, "value" | "onValue"> {
  readonly required?: boolean;
}

/** A list while there are few accounts, and a search once there are many. */
export const AccountField = (props: AccountFieldProps): JSX.Element => {
  const { can, principal, summary } = useSession();
  const list = useId();
  const isMany =
    ((can("read") ? (summary?.accounts ?? 0) : principal.accounts?.length) ?? Number.POSITIVE_INFINITY) > MOST_LISTED;
  const search = isMany ? trimmed(props.value) : undefined;
  const { data } = useQuery("listAccounts", can("read") && { search, limit: MOST_LISTED }, EVERY_MS);
  const known: Options = can("read")
    ? (data?.items.map(({ id, channel }) => [id, channel ? `${id} (${channel})` : id] as const) ?? [])
    : (principal.accounts?.slice(0, MOST_LISTED).map((id) => [id, id] as const) ?? []);
  const options = known.toSorted(([a], [b]) => a.localeCompare(b));
  const only = props.required && !isMany && options.length === 1 ? options[0]?.[0] : undefined;
  useEffect(() => {
    if (only !== undefined && !props.value) props.onValue(only);
  }, [only]);
  const none = props.required ? "Choose one" : "All";
  if (!isMany) return <SelectField label="Account" options={[["", none], ...options]} {...props} />;
  return (
    <>
      <TextField label="Account" placeholder={none} list={list} {...props} />
      <datalist id={list}>
        {options.map(([id, label]) => (
          <option key={id} value={id} label={label} />
        ))}
      </datalist>
    </>
  );
};
