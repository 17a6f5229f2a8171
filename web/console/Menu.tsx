import type { JSX } from "preact";
import { signOut } from "./lib/api.js";
import { counted, number } from "./lib/format.js";
import { hrefOf } from "./lib/router.js";
import { useSession } from "./lib/session.js";
import { useQuery } from "./lib/useQuery.js";
import { PAGES, type Page } from "./pages.js";
import { Button } from "./ui/basics.js";

const EVERY_MS = 3000;

/** By page, how much waits there for an operator. */
const useAttention = (): Readonly<Record<string, number | undefined>> => {
  const { can, summary } = useSession();
  const requests = useQuery("listPairings", can("read") && { status: "requested" }, EVERY_MS);
  if (summary === undefined) return {};
  const { sends, events, accountsWithProblems } = summary;
  return {
    sends: sends.held + sends.failed + sends.expired,
    inbound: events.held + events.failed + events.dead,
    pairing: requests.data?.items.length,
    accounts: accountsWithProblems,
  };
};

export const Menu = ({ current }: { readonly current: Page | undefined }): JSX.Element => {
  const { can, principal } = useSession();
  const attention = useAttention();
  const listed = PAGES.filter(({ group, needs }) => group !== undefined && can(...needs));
  return (
    <nav id="menu" class="menu" aria-label="Console">
      {listed.flatMap(({ name, title, group }, index) => [
        group && group !== listed[index - 1]?.group && <small key={group}>{group}</small>,
        <a key={name} href={hrefOf(name)} aria-current={name === current?.name ? "page" : undefined}>
          {title} {attention[name] ? <b class="warn">{number(attention[name])}</b> : null}
        </a>,
      ])}
      <div class="who">
        <small>
          {can("root")
            ? "Signed in with the token"
            : `Key “${principal.name}”, for ${principal.accounts ? counted(principal.accounts.length, "account") : "every account"}`}
        </small>
        <Button onPress={signOut}>Sign out</Button>
      </div>
    </nav>
  );
};
