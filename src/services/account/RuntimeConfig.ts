import { hash } from "node:crypto";
import * as Predicate from "effect/Predicate";
import * as Redacted from "effect/Redacted";
import type { AccountSettings, RouteRule } from "../../domain/settings/Settings.js";
import type { AgentService } from "../ports/Agent.js";
import type { AnyChannel } from "../ports/Channel.js";
import type { Transcriber } from "../ports/Transcriber.js";

export interface AccountSpec {
  readonly id: string;
  readonly channel: AnyChannel;
  /** Decoded by the channel's own Schema. */
  readonly config: unknown;
  readonly settings: AccountSettings;
  /** The config names one of its chats, as a schedule or a staff chat does. */
  readonly isAddressed?: boolean;
}

/** Everything that a gateway runs, and that can change while it does. */
export interface RuntimeConfig {
  readonly accounts: ReadonlyArray<AccountSpec>;
  readonly agents: ReadonlyMap<string, AgentService>;
  readonly routes: ReadonlyArray<RouteRule>;
  readonly transcriber?: Transcriber;
}

export type StaffChat = NonNullable<AccountSettings["staff"]>;

/** The config as a running account sees it. */
export interface ActiveConfig extends Omit<RuntimeConfig, "accounts"> {
  /** The staff chats that are on this account. Accounts that were added at run time can name them too. */
  readonly staffChatsOn: (accountId: string) => ReadonlyArray<StaffChat>;
}

const revealed = (value: unknown, onSecret: (secret: string) => void): unknown => {
  if (Redacted.isRedacted(value)) {
    const secret = String(Redacted.value(value));
    onSecret(secret);
    return secret;
  }
  if (Array.isArray(value)) return value.map((item) => revealed(item, onSecret));
  if (!Predicate.isRecord(value)) return value;
  return Object.entries(value)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([key, item]) => [key, revealed(item, onSecret)]);
};

/** Tells whether a config has changed, secrets included, without keeping it. */
export const fingerprint = (config: unknown): string =>
  hash("sha256", JSON.stringify([revealed(config, () => {})]), "base64url");

/** The settings that an account reads once, when it is built. A change of any other applies while it runs. */
const READ_AT_BUILD: ReadonlyArray<keyof AccountSettings> = ["proxy", "ack"];

/** Changes when the account has to be built again, and so restarted. */
export const buildVersionOf = ({ channel, config, settings }: AccountSpec): string =>
  fingerprint([channel.id, config, READ_AT_BUILD.map((key) => settings[key])]);

/** Changes a running account's settings in place. */
export const updateSettings = (running: AccountSettings, next: AccountSettings): void => {
  for (const key of Object.keys(running)) if (!(key in next)) Reflect.deleteProperty(running, key);
  Object.assign(running, next);
};

/** Blanking anything shorter would garble messages and protect nothing. */
const SHORTEST_SECRET = 4;

/** Blanks the config's secrets in a text, as written and as they appear in a URL. */
export const makeScrubber = (config: unknown): ((text: string) => string) => {
  const secrets: Array<string> = [];
  revealed(config, (secret) => {
    if (secret.length >= SHORTEST_SECRET) secrets.push(secret, encodeURIComponent(secret));
  });
  return (text) => secrets.reduce((clean, secret) => clean.replaceAll(secret, "<redacted>"), text);
};
