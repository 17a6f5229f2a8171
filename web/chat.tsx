// The full-page chat: /chat?account=site for visitors, and /chat#account=local&key=... for the local chat.
import { Chat } from "./chat/Chat.js";
import { localChat, renderIsolated, visitorChat } from "./chat/mount.js";

// Secrets travel in the fragment, which a browser sends to no server.
const given = new URLSearchParams(`${location.search.slice(1)}&${location.hash.slice(1)}`);
const [account, key, token] = ["account", "key", "token"].map((name) => given.get(name) ?? undefined);
const isLocal = key !== undefined || account === undefined;
const { conversation } = isLocal
  ? localChat(location.href, account ?? "local", key ?? "")
  : visitorChat(location.href, account, () => token);

addEventListener("hashchange", () => location.reload());
renderIsolated(
  <Chat conversation={conversation} greeting="Write a message to start." focused />,
  document.getElementById("chat") as HTMLElement,
);
