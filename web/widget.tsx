// <script src="https://gateway.example/widget.js" data-account="site"></script>
import { type OpenChat, renderIsolated, subjectOf, visitorChat } from "./chat/mount.js";
import { Widget } from "./chat/Widget.js";

const script = document.currentScript as HTMLScriptElement | null;
if (!script?.dataset.account) throw new Error("Waybill: load widget.js from a plain script tag with data-account");
const { src, dataset } = script;
const host = document.createElement("waybill-chat");
let current: { readonly subject: string; readonly chat: OpenChat } | undefined;

/** A site may renew `data-token`, or change it when someone signs in or out. Another person gets another chat. */
const show = (): void => {
  const subject = subjectOf(dataset.token);
  if (current?.subject !== subject) {
    current?.chat.conversation.close();
    // The earlier person's requests that are still being retried must not go out under the next one's token.
    let token = dataset.token;
    const ownToken = (): string | undefined => {
      if (subjectOf(dataset.token) === subject) token = dataset.token;
      return token;
    };
    current = { subject, chat: visitorChat(src, dataset.account ?? "", ownToken) };
  }
  const { title = "Chat", greeting } = dataset;
  renderIsolated(<Widget key={subject} {...current.chat} title={title} greeting={greeting} />, host);
};

const start = (): void => {
  document.body.append(host);
  show();
  new MutationObserver(show).observe(script, { attributes: true });
};

if (document.body) start();
else document.addEventListener("DOMContentLoaded", start);
