// The frame around every page, and the way from an address to a page.
import "./base.css";
import "./tables.css";
import "./pages.css";
import "./charts.css";
import { savedToken, signOut } from "./api.js";
import { chat } from "./chat.js";
import { compose } from "./compose.js";
import { toasts } from "./dialogs.js";
import { h, patch } from "./dom.js";
import { number } from "./format.js";
import { backlog, health, onHealth, watchHealth } from "./health.js";
import { EVENTS, SENDS } from "./kinds.js";
import { refresh } from "./live.js";
import { overview } from "./overview.js";
import { pairings } from "./pairings.js";
import { records } from "./records.js";
import { signIn } from "./signIn.js";
import { trace } from "./trace.js";
import { button, go, hrefOf } from "./widgets.js";

const listOf = (kind) => [
  kind.page,
  { title: kind.title, view: records(kind), needs: () => backlog(kind.counts, kind.troubles) },
];

/** A view is given `{ fields, signal, memory }`. `needs` counts what waits there for an operator. */
const PAGES = new Map([
  ["", { title: "Overview", view: overview }],
  listOf(SENDS),
  listOf(EVENTS),
  ["pairing", { title: "Pairing", view: pairings, needs: () => health.pairingRequests }],
  ["new", { title: "New message", view: compose }],
  ["chat", { title: "Chat", view: chat }],
  ["trace", { title: "Trace", view: trace, unlisted: true }],
]);

const main = h("main", { class: "stack" });
const menu = h("nav", { class: "menu", "aria-label": "Console" });
const banner = h("div", { role: "alert" });
const search = h("input", {
  type: "search",
  "aria-label": "Trace an id",
  placeholder: "Trace any id",
  title: "Press / to come here",
  required: true,
});
let shown;

const drawFrame = () => {
  const link = ([name, { title, needs, unlisted }]) => {
    const count = needs?.() ?? 0;
    const mark = count > 0 && h("b", { class: "bad", title: "Waiting for an operator" }, number(count));
    return !unlisted && h("a", { href: hrefOf(name), "aria-current": name === shown?.name && "page" }, title, mark);
  };
  patch(menu, [...PAGES].map(link));
  const stale = `${health.problem} What is shown may be out of date. Trying again…`;
  const notice = health.problem ? stale : health.trouble;
  patch(banner, notice && h("p", { class: "notice bad" }, notice));
};

const show = () => {
  const [, wanted = "", query] = /^#\/(\w*)\??(.*)$/s.exec(location.hash) ?? [];
  const name = PAGES.has(wanted) ? wanted : "";
  const { title, view } = PAGES.get(name);
  const fields = Object.fromEntries([...new URLSearchParams(query)].filter(([, value]) => value !== ""));
  const stays = name === shown?.name && fields.id === shown.id;
  const focused = document.activeElement?.id;
  shown?.life.abort();
  shown = { name, id: fields.id, life: new AbortController(), memory: stays ? shown.memory : {} };
  main.replaceChildren(...view({ fields, signal: shown.life.signal, memory: shown.memory }));
  document.title = `${title} · Waybill`;
  drawFrame();
  scrollTo(0, 0);
  ((stays && focused && document.getElementById(focused)) || main.querySelector("h1")).focus();
};

const onsubmit = (event) => {
  event.preventDefault();
  const id = search.value.trim();
  search.value = "";
  // The same id again is no change of address, and may be found this time.
  if (id === shown?.id) refresh();
  else go("trace", { id });
};

if (savedToken() === null) await signIn();
document.body.replaceChildren(
  h(
    "header",
    {},
    h("a", { class: "brand", href: hrefOf("") }, h("img", { src: "/icon.svg", alt: "" }), h("span", {}, "Waybill")),
    menu,
    h("form", { role: "search", onsubmit }, search),
    button("Sign out", signOut),
  ),
  banner,
  main,
  toasts,
);
addEventListener("hashchange", () => shown && show());
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input:not([type=checkbox]), textarea, select")) return;
  event.preventDefault();
  search.focus();
});
onHealth(undefined, () => (shown === undefined && health.accounts ? show() : drawFrame()));
watchHealth();
