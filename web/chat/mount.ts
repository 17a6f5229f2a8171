import { type ComponentChild, render } from "preact";
import { randomId, type Saved, savedUnder } from "./browser.js";
import { makeChatApi } from "./ChatApi.js";
import { type Conversation, makeConversation } from "./Conversation.js";
import styles from "./chat.css" with { type: "text" };

/** In a shadow root, so that the chat and the page around it cannot restyle each other. */
export const renderIsolated = (view: ComponentChild, host: HTMLElement): void => {
  if (!host.shadowRoot) {
    // Unlike a style element, a constructed sheet needs no exception in the site's content security policy.
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(styles);
    host.attachShadow({ mode: "open" }).adoptedStyleSheets = [sheet];
  }
  render(view, host.shadowRoot as ShadowRoot);
};

export interface OpenChat {
  readonly conversation: Conversation;
  readonly saved: Saved;
}

const hookUrl = (base: string, account: string): URL => new URL(`hooks/${encodeURIComponent(account)}`, base);

/** Whose token it is. The gateway checks the signature; this only keeps two people's unsent messages apart. */
export const subjectOf = (token: string | undefined): string => {
  if (!token) return "anonymous";
  try {
    return `user ${JSON.parse(atob((token.split(".")[1] ?? "").replaceAll("-", "+").replaceAll("_", "/"))).sub}`;
  } catch {
    return "unknown";
  }
};

/** A visitor's chat with a `web` account. `base` is the address of any of the gateway's pages or scripts. */
export const visitorChat = (base: string, account: string, signedToken: () => string | undefined): OpenChat => {
  const url = hookUrl(base, account);
  const saved = savedUnder(`waybill ${url} ${subjectOf(signedToken())}`);
  const anonymousSecret = (): string => {
    if (saved.get("secret") === undefined) saved.set("secret", randomId());
    return saved.get<string>("secret") ?? "";
  };
  const api = makeChatApi({ url, token: () => signedToken() || anonymousSecret() });
  return { saved, conversation: makeConversation(api, saved) };
};

/** The operator's chat with a `qa` account, as the sender `you`. */
export const localChat = (base: string, account: string, token: string): OpenChat => {
  const url = new URL("?visitor=you", hookUrl(base, account));
  const saved = savedUnder(`waybill ${url}`);
  return { saved, conversation: makeConversation(makeChatApi({ url, token: () => token }), saved) };
};
