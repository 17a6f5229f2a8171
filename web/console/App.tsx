// The frame around every page.
import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Principal } from "../../src/domain/access/Principal.js";
import { savedToken } from "./lib/api.js";
import { hrefOf, route } from "./lib/router.js";
import { permits, SessionContext, setGatewayTime } from "./lib/session.js";
import { useQuery } from "./lib/useQuery.js";
import { Menu } from "./Menu.js";
import { PAGES } from "./pages.js";
import { SignIn } from "./SignIn.js";
import { Health, Search } from "./TopBar.js";
import { Empty, Heading, QueryState } from "./ui/basics.js";
import { Overlays } from "./ui/dialogs.js";

const focusHeading = (): void => document.querySelector("h1")?.focus({ preventScroll: true });

/** When the element with the focus is removed, the focus goes to the page's heading instead of being lost. */
const keepFocus = (): (() => void) => {
  let focused: Element | null = null;
  const remember = (): void => {
    focused = document.activeElement;
  };
  const observer = new MutationObserver(() => {
    if (focused?.isConnected === false && document.activeElement === document.body) focusHeading();
  });
  addEventListener("focusin", remember);
  observer.observe(document.body, { childList: true, subtree: true });
  return () => {
    removeEventListener("focusin", remember);
    observer.disconnect();
  };
};

const Console = ({ principal }: { readonly principal: Principal }): JSX.Element => {
  const can = permits(principal);
  const { data: summary, error } = useQuery("getSummary", can("read") && {});
  const place = route.use();
  const { page: name, fields } = place;
  const [isMenuOpen, setMenuOpen] = useState(false);
  // A key that cannot read starts at the only page that it has.
  const page = PAGES.find((one) => one.name === (name === "" && !can("read") ? "new" : name));
  const subject = JSON.stringify([name, fields.id, name === "conversation" && [fields.account, fields.to]]);

  useMemo(() => summary && setGatewayTime(summary.now), [summary]);
  // Pages need the number of accounts and the gateway's time from their start.
  const isReady = !can("read") || summary !== undefined || error !== undefined;
  useLayoutEffect(keepFocus, []);
  useLayoutEffect(() => {
    document.title = `${page?.title ?? "Not found"} · Waybill`;
    focusHeading();
  }, [subject, isReady]);
  useLayoutEffect(() => {
    scrollTo(0, 0);
  }, [subject, fields.after]);
  useEffect(() => setMenuOpen(false), [place]);

  if (!isReady) return <p class="empty">Loading…</p>;
  return (
    <SessionContext.Provider value={{ principal, can, summary }}>
      <div class={isMenuOpen ? "frame menu-open" : "frame"}>
        <header>
          <a class="brand" href={hrefOf("")} aria-label="Waybill">
            <img src="icon.svg" alt="" /> <span>Waybill</span>
          </a>
          {can("read") && <Search />}
          <Health error={error} />
          <button
            type="button"
            class="toggle"
            aria-controls="menu"
            aria-expanded={isMenuOpen}
            onClick={() => setMenuOpen(!isMenuOpen)}
          >
            Menu
          </button>
        </header>
        <Menu current={page} />
        <main class="stack">
          {page && can(...page.needs) ? (
            <page.View key={subject} fields={fields} />
          ) : (
            <>
              <Heading title={page?.title ?? "Not found"} />
              <Empty>
                {page
                  ? `This page needs ${page.needs.includes("root") ? "the gateway's own token" : `a key with: ${page.needs.join(", ")}`}.`
                  : "There is no such page."}
              </Empty>
            </>
          )}
        </main>
      </div>
      <Overlays />
    </SessionContext.Provider>
  );
};

export const App = (): JSX.Element => {
  const [hasToken, setHasToken] = useState(savedToken() !== null);
  const me = useQuery("getPrincipal", hasToken && {}, 10_000);
  if (!hasToken) return <SignIn onSignedIn={() => setHasToken(true)} />;
  return me.data ? (
    <Console principal={me.data} />
  ) : (
    <main class="entrance">
      <QueryState query={me} />
    </main>
  );
};
