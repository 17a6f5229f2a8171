// What one episode is like, and what everyone outside the gateway has seen of it.
import type * as Effect from "effect/Effect";
import type { AccountSettings } from "../src/domain/settings/Settings.js";
import type { Random } from "./Random.js";

/** No request is in flight for longer. */
export const SEND_TIMEOUT_MS = 2000;

export interface Setup {
  readonly recovery: "key" | "lookup" | "neither";
  readonly keyWindowMs: number;
  readonly maxLength: number;
  readonly edits: boolean;
  readonly paced: boolean;
  /** The gateway resumes from a cursor that it stores, or the platform resumes from the last acknowledgement. */
  readonly resumes: "cursor" | "ack";
  readonly settings: Pick<AccountSettings, "live" | "onUnknown" | "anchor" | "ack">;
  /** The chance of each at a boundary or a request. */
  readonly crashRate: number;
  readonly commitFailureRate: number;
  readonly platformFaultRate: number;
  /** The chance of a bug at each call to an adapter, a hook, a listener, an agent or a store read. */
  readonly defectRate: number;
  /** Few steps between a fiber's yields bring out races. */
  readonly stepsBeforeYield: number;
  readonly logs: boolean;
}

export const drawSetup = ({ oneOf, happens, between }: Random): Setup => {
  const defectRate = oneOf([0, 0, 0.01, 0.05]);
  return {
    defectRate,
    recovery: oneOf(["key", "lookup", "neither"]),
    keyWindowMs: oneOf([4000, 10_000, 86_400_000]),
    maxLength: oneOf([30, 60, 300]),
    edits: happens(0.8),
    paced: happens(0.2),
    resumes: oneOf(["cursor", "ack"]),
    settings: {
      live: oneOf(["partial", "partial", "native", "block", "progress", "off"]),
      onUnknown: happens(0.8) ? "resend" : "hold",
      anchor: happens(0.2),
      ack: oneOf(["after_receive_record", "after_receive_record", "after_agent_dispatch", "after_durable_send"]),
    },
    // A restart would revive a fiber that a defect has stopped, so some episodes with defects have no crashes.
    crashRate: defectRate > 0 && happens(0.4) ? 0 : oneOf([0.03, 0.1, 0.2, 0.3, 0.3]),
    commitFailureRate: oneOf([0, 0.02, 0.08]),
    platformFaultRate: oneOf([0, 0.1, 0.3]),
    stepsBeforeYield: happens(0.2) ? between(20, 200) : 2048,
    logs: happens(0.05),
  };
};

/** What an episode has besides one account's sends and turns. Each makes it slower, so not all episodes have all. */
export interface Features {
  /** Fallback chains, update keys and a callback receiver. */
  readonly chains?: boolean;
  /** The agent takes steps before it answers. */
  readonly steps?: boolean;
  /** Another account, on another kind of platform, that receives by webhook. */
  readonly webhooks?: boolean;
  readonly attachments?: boolean;
  /** Reloads, and people who press, decide, edit and delete while reloads take their access and give it back. */
  readonly reloads?: boolean;
  readonly clockSteps?: boolean;
  /** Callers set priorities, and bulk and urgent sends share a rate limit. */
  readonly priorities?: boolean;
  /** And approvals by staff. The staff chat is on the second account, so it brings `webhooks` with it. */
  readonly handoffs?: boolean;
  readonly forms?: boolean;
  readonly erasures?: boolean;
  readonly notify?: boolean;
  /** A client follows the event log. */
  readonly eventLog?: boolean;
  readonly transcription?: boolean;
  /** Quick messages, on an account with `debounce`. */
  readonly merging?: boolean;
  readonly idleAccounts?: boolean;
  readonly runtimeAccounts?: boolean;
  readonly agentOutages?: boolean;
  /** Replies to a send, mentions, private messages, changes to a send that waits, and commands. */
  readonly sendOptions?: boolean;
  /** The `openai` agent with MCP tools, the `http` agent and AI SDK results. */
  readonly builtInAgents?: boolean;
  /** A last phase on a gateway of its own: API keys, the audit log, key rotation, web chat and Slack's install. */
  readonly httpApi?: boolean;
  readonly alerts?: boolean;
  /** A restore from a backup, at the episode's end. */
  readonly restores?: boolean;
}

export const ALL_FEATURES: Required<Features> = {
  ...{ chains: true, steps: true, webhooks: true, attachments: true },
  ...{ reloads: true, clockSteps: true, priorities: true },
  ...{ handoffs: true, forms: true, erasures: true, notify: true, eventLog: true, transcription: true },
  ...{ merging: true, idleAccounts: true, runtimeAccounts: true, agentOutages: true, sendOptions: true },
  ...{ builtInAgents: true, httpApi: true },
  ...{ alerts: true, restores: true },
};

export const drawFeatures = ({ happens }: Random): Features => ({
  chains: happens(0.2),
  steps: happens(0.33),
  webhooks: happens(0.3),
  attachments: happens(0.5),
  reloads: happens(0.4),
  clockSteps: happens(0.3),
  priorities: happens(0.3),
  handoffs: happens(0.2),
  forms: happens(0.2),
  erasures: happens(0.2),
  notify: happens(0.2),
  eventLog: happens(0.2),
  transcription: happens(0.2),
  merging: happens(0.2),
  idleAccounts: happens(0.2),
  runtimeAccounts: happens(0.2),
  agentOutages: happens(0.2),
  sendOptions: happens(0.2),
  builtInAgents: happens(0.2),
  httpApi: happens(0.2),
  alerts: happens(0.2),
  restores: happens(0.2),
});

/** A conversation, and a thread in it after a slash. */
export const CHATS = ["ann", "ann/side", "bob"] as const;
export type Chat = (typeof CHATS)[number];

export const STAFF_CHAT = { kind: "group", id: "desk" } as const;

/** An address that starts with "@" is an alias of the chat with the rest as its id. */
export const chatOf = ({ id, threadId }: { readonly id: string; readonly threadId?: string }): string => {
  const chat = id.startsWith("@") ? id.slice(1) : id;
  return threadId === undefined ? chat : `${chat}/${threadId}`;
};

export const targetOf = (
  chat: string,
): { readonly kind: "direct"; readonly id: string; readonly threadId?: string } => {
  const [id = chat, threadId] = chat.split("/");
  return { kind: "direct", id, threadId };
};

/** Every word is said once in an episode, so a word on the platform names the message that it belongs to. */
export const wordsIn = (text: string): ReadonlyArray<string> => text.match(/\bw\d+x\b/g) ?? [];

/** A file stands for a word. Its name and its size both follow from the word's number. */
export const fileFor = (word: string): { readonly name: string; readonly content: Uint8Array } => {
  const number = Number(word.slice(1, -1));
  return { name: `file${number}.bin`, content: new Uint8Array(number + 1) };
};

export const wordOfFile = ({ name = "" }: { readonly name?: string }): string => `w${name.replace(/\D/g, "")}x`;

/** Something that a caller or an agent wants said. */
export interface ExpectedMessage {
  readonly chat: string;
  /** In order. The last may be a file's. */
  readonly words: ReadonlyArray<string>;
  readonly file?: string;
  /** The message that it answers. None for a caller's send. */
  answers?: string;
  /** It was asked for after the last fault, so nothing excuses its loss. */
  afterFaults: boolean;
  /** When it was first handed to the gateway, and when a caller was told that it is stored, as places in the history. */
  offered?: number;
  accepted?: number;
  /** It has a `sendAt`, so it joins its conversation's order only then. */
  scheduled?: boolean;
  /** Its caller set an expiry. The default one outlasts the episode. */
  mayExpire?: boolean;
}

export interface Violation {
  readonly rule: string;
  readonly detail: string;
}

/** Each account has its own `setup` and `expectedMessages`, and shares the rest. */
export interface World {
  readonly setup: Setup;
  readonly features: Features;
  readonly random: Random;
  /** The true time, whatever the gateway's clock says. */
  readonly now: () => number;
  readonly nextWord: () => string;
  /** Runs something later, whatever becomes of the gateway. */
  readonly after: (ms: number, action: () => void) => void;
  readonly fork: (work: Effect.Effect<unknown>) => void;
  /** The episode does not end while this runs. */
  readonly awaited: (name: string, work: Effect.Effect<unknown>) => Effect.Effect<void>;
  /** The names of what is `awaited`. */
  readonly underWay: () => ReadonlyArray<string>;
  /** Adds to the history, and gives the place in it. */
  readonly note: (line: string) => number;
  readonly violate: (rule: string, detail: string) => void;
  readonly expectedMessages: Array<ExpectedMessage>;
  /** Faults strike only while this is set. */
  readonly injectingFaults: boolean;
}
