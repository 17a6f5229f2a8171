// Every page: its address, its place in the menu, and what a key needs for it.
import type { JSX } from "preact";
import type { Permission } from "../../src/domain/access/Principal.js";
import type { PageProps } from "./lib/router.js";
import { Account } from "./pages/Account.js";
import { Accounts } from "./pages/Accounts.js";
import { Callbacks } from "./pages/Callbacks.js";
import { Compose } from "./pages/Compose.js";
import { Conversation } from "./pages/Conversation.js";
import { Conversations } from "./pages/Conversations.js";
import { Keys } from "./pages/Keys.js";
import { LocalChat } from "./pages/LocalChat.js";
import { Overview } from "./pages/Overview.js";
import { Pairings } from "./pages/Pairings.js";
import { Quarantine } from "./pages/Quarantine.js";
import { Questions } from "./pages/Questions.js";
import { Records } from "./pages/Records.js";
import { Trace } from "./pages/Trace.js";
import { EVENTS, SENDS } from "./records/kinds.js";

export interface Page {
  readonly name: string;
  readonly title: string;
  readonly View: (props: PageProps) => JSX.Element;
  readonly needs: ReadonlyArray<Permission>;
  /** Its heading in the menu. Left out, it is reached by links only. */
  readonly group?: string;
}

const READ = ["read"] as const;

// biome-ignore format: a table
export const PAGES: ReadonlyArray<Page> = [
  { name: "", title: "Overview", View: Overview, needs: READ, group: "" },
  { name: "sends", title: "Sends", View: (props) => <Records kind={SENDS} {...props} />, needs: READ, group: "Messages" },
  { name: "inbound", title: "Inbound", View: (props) => <Records kind={EVENTS} {...props} />, needs: READ, group: "Messages" },
  { name: "conversations", title: "Conversations", View: Conversations, needs: READ, group: "Messages" },
  { name: "new", title: "New message", View: Compose, needs: ["send"], group: "Messages" },
  { name: "chat", title: "Chat", View: LocalChat, needs: ["read", "send", "bodies"], group: "Messages" },
  { name: "questions", title: "Questions", View: Questions, needs: READ, group: "People" },
  { name: "pairing", title: "Pairing", View: Pairings, needs: READ, group: "People" },
  { name: "accounts", title: "Accounts", View: Accounts, needs: READ, group: "Gateway" },
  { name: "keys", title: "API keys", View: Keys, needs: ["root"], group: "Gateway" },
  { name: "callbacks", title: "Callbacks", View: Callbacks, needs: ["root"], group: "Gateway" },
  { name: "quarantine", title: "Quarantine", View: Quarantine, needs: READ, group: "Gateway" },
  { name: "trace", title: "Trace", View: Trace, needs: READ },
  { name: "conversation", title: "Conversation", View: Conversation, needs: READ },
  { name: "account", title: "Account", View: Account, needs: READ },
];
