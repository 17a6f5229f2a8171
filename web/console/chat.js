import { createElement } from "preact";
import { Chat } from "../chat/Chat.js";
import { localChat, renderIsolated } from "../chat/mount.js";
import { savedToken } from "./api.js";
import { h } from "./dom.js";
import { health } from "./health.js";
import { empty, heading, hrefOf, tab } from "./widgets.js";

export const chat = ({ fields, signal }) => {
  const accounts = health.accounts.filter(({ channel }) => channel === "qa").map(({ id }) => id);
  const account = accounts.includes(fields.account) ? fields.account : accounts[0];
  if (account === undefined) {
    return [
      heading("Chat"),
      empty("To talk to an agent here, add an account with ", h("code", {}, "channel: qa"), "."),
    ];
  }
  const room = h("div", { class: "card narrow room" });
  const { conversation } = localChat(location.href, account, savedToken());
  renderIsolated(createElement(Chat, { conversation }), room);
  signal.addEventListener("abort", conversation.close);
  const choices = accounts.map((id) => tab(id, hrefOf("chat", { account: id }), id === account));
  return [heading("Chat", accounts.length > 1 && h("nav", { class: "tabs", "aria-label": "Account" }, choices)), room];
};
