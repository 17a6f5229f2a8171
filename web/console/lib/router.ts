// The page and its filters are in the address's fragment, as `#/page?field=value`.
import { queryOf } from "./api.js";
import { makeStore } from "./store.js";

export type Fields = Readonly<Record<string, string | undefined>>;

export interface PageProps {
  readonly fields: Fields;
}

const read = (): PageProps & { readonly page: string } => {
  const [, page = "", query] = /^#\/(\w*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page, fields: Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value !== "")) };
};

export const route = makeStore(read());
addEventListener("hashchange", () => route.set(read()));

export const hrefOf = (page: string, fields: Fields = {}): string => `#/${page}?${queryOf(fields)}`.replace(/\?$/, "");

export const go = (page: string, fields?: Fields): void => location.assign(hrefOf(page, fields));

/** Takes effect at once, so that a button pressed straight after typing acts on what was typed. It goes back to page 1. */
export const setFilter = (changes: Fields): void => {
  const { page, fields } = route.get();
  const filter = { ...fields, after: undefined, ...changes };
  history.replaceState(null, "", hrefOf(page, filter));
  route.set(read());
};

export const trimmed = (text: string | undefined): string | undefined => text?.trim() || undefined;

/** The cursor of each page up to this one, so that the pager can go back. */
export const cursorsOf = ({ after }: Fields): ReadonlyArray<string> => after?.split(",") ?? [];
