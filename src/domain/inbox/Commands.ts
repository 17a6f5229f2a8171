// The commands of an account: the built-in ones, and those under its `commands`.
import { notice } from "../settings/Notices.js";
import type { AccountSettings } from "../settings/Settings.js";
import type { CommandCall } from "./Interaction.js";

export interface CommandInfo {
  readonly name: string;
  readonly description: string;
}

type Settings = Pick<AccountSettings, "commands" | "notices">;

const BUILT_IN = [
  ["help", "helpCommand"],
  ["new", "newCommand"],
  ["stop", "stopCommand"],
  ["approve", "approveCommand"],
  ["deny", "denyCommand"],
] as const;

/** What menus and `/help` list. An account's own `help` replaces the built-in one. */
export const commandsOf = (settings: Settings): ReadonlyArray<CommandInfo> => {
  const own = Object.entries(settings.commands ?? {}).map(([name, command]) => ({
    name,
    description: typeof command === "string" ? command : command.description,
  }));
  const builtIn = BUILT_IN.filter(([name]) => !own.some((command) => command.name === name));
  return [...own, ...builtIn.map(([name, description]) => ({ name, description: notice(settings, description) }))];
};

export const helpText = (settings: Settings, prefix: string): string =>
  commandsOf(settings)
    .map(({ name, description }) => `${prefix}${name}: ${description}`)
    .join("\n");

/** Telegram's menu has no hyphens, so `order_status` is `order-status` too. */
const canonical = (name: string): string => name.toLowerCase().replaceAll("-", "_");

/**
 * The call in a text such as `/status 1234`, if the account has that command. A platform's own slash command is a call
 * even if it is not configured, since whoever set up the app registered it there.
 */
export const parseCommandCall = (settings: Settings, text: string, native: boolean): CommandCall | undefined => {
  const match = /^\s*[/!]([\p{L}\p{N}_-]{1,32})(?:\s|$)/u.exec(text);
  if (!match?.[1]) return undefined;
  const typed = match[1];
  const configured = Object.keys(settings.commands ?? {}).find((name) => canonical(name) === canonical(typed));
  const rest = text.slice(match[0].length).trim();
  // "/help me with this" is a message for the agent.
  const isHelp = canonical(typed) === "help" && rest === "";
  const name = configured ?? (native || isHelp ? typed.toLowerCase() : undefined);
  return name === undefined ? undefined : { name, text: rest };
};

export const isBuiltInHelp = ({ commands }: Settings, call: CommandCall): boolean =>
  call.name === "help" && commands?.help === undefined;

export const hasPrivateCommands = ({ commands = {} }: Settings): boolean =>
  Object.values(commands).some((command) => typeof command === "object" && command.private === true);

/** Its answers are shown only to the person who used it. */
export const isPrivateCommand = ({ commands }: Settings, call: CommandCall | undefined): boolean => {
  const command = call && commands?.[call.name];
  return typeof command === "object" && command.private === true;
};
