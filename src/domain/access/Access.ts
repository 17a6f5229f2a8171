import type { InboundMessage } from "../inbox/Inbound.js";
import type { Command } from "../inbox/InboxRecord.js";
import type { MessageActor, MessageTarget } from "../message/Message.js";
import type { AccountSettings, RouteRule } from "../settings/Settings.js";
import type { AccessFacts, ChannelTurnAdmission, SenderFacts } from "../turn/TurnFacts.js";

export type DmPolicy = NonNullable<AccountSettings["dm"]>;

/** By id, alias or role. Never by name, which people choose for themselves. */
export const isListed = (list: ReadonlyArray<string>, sender: MessageActor): boolean =>
  [sender.id, ...(sender.aliases ?? [])].some((id) => !id.startsWith("role:") && list.includes(id)) ||
  sender.roles?.some((role) => list.includes(`role:${role}`)) === true;

const dmDecision = (policy: DmPolicy, listed: boolean): "allow" | "pairing" | "deny" => {
  if (policy === "disabled") return "deny";
  if (policy === "open" || listed) return "allow";
  return policy === "pairing" ? "pairing" : "deny";
};

const isAllowedGroup = (settings: AccountSettings, target: MessageTarget): boolean =>
  settings.allowGroups.some((id) => id === target.id || id === target.parentId);

/** Anyone admitted may reset or stop their own direct chat. Approvals, and commands in a group, need a listed or paired sender. */
const mayCommand = (
  settings: AccountSettings,
  command: Command,
  { sender, target }: { readonly sender: MessageActor; readonly target: MessageTarget },
  trusted: boolean,
): boolean => {
  if (settings.commandsFrom) return isListed(settings.commandsFrom, sender);
  return trusted || (target.kind === "direct" && (command === "new" || command === "stop"));
};

/** Whoever can write in this conversation is allowed to. */
export const everyoneIsAllowed = (settings: AccountSettings, dm: DmPolicy, target: MessageTarget): boolean =>
  target.kind === "direct" ? dm === "open" : settings.groups === "open" || isAllowedGroup(settings, target);

/** What access depends on besides the settings and the message. */
export interface AccessContext {
  readonly dm: DmPolicy;
  readonly paired: boolean;
  readonly command: Command | undefined;
  /** The message is meant for the bot: a mention, a reply, a button press or a slash command. */
  readonly addressed: boolean;
}

export const accessFacts = (
  settings: AccountSettings,
  message: InboundMessage,
  { dm, paired, command, addressed }: AccessContext,
): AccessFacts => {
  const direct = message.target.kind === "direct";
  const listed = isListed(settings.allowFrom, message.sender);
  const trusted = listed || paired;
  return {
    allowBots: settings.allowBots,
    dm: direct ? { decision: dmDecision(dm, trusted) } : undefined,
    group: direct
      ? undefined
      : {
          policy: settings.groups,
          routeAllowed: isAllowedGroup(settings, message.target),
          senderAllowed: listed,
          requireMention: settings.requireMention,
          // Only one part of an album or a long paste carries the mention, so the others are kept for its turn.
          recordHistory:
            settings.recordHistory ||
            message.albumId !== undefined ||
            message.mayContinue === true ||
            message.mayBeAlbumItem === true,
        },
    commands: command && { authorized: mayCommand(settings, command, message, trusted) },
    mentions: { canDetectMention: true, wasMentioned: addressed },
  };
};

const drop = (reason: string): ChannelTurnAdmission => ({ kind: "drop", reason });

/** Why this sender may not start a turn, if there is a reason. */
export const authorize = (sender: SenderFacts, access: AccessFacts): ChannelTurnAdmission | undefined => {
  const { dm, group, commands, mentions } = access;
  if (sender.isSelf) return drop("self_echo");
  if (sender.isBot && !access.allowBots) return drop("bots_not_allowed");
  if (dm && dm.decision !== "allow") return drop(dm.decision === "pairing" ? "pairing_required" : "sender_not_allowed");
  if (group?.policy === "disabled") return drop("groups_disabled");
  if (group?.policy === "allowlist" && !group.routeAllowed && !group.senderAllowed) return drop("sender_not_allowed");
  if (commands) return commands.authorized ? undefined : drop("command_not_allowed");
  if (group?.requireMention && mentions?.canDetectMention && !mentions.wasMentioned) {
    return { kind: "drop", reason: "not_mentioned", recordHistory: group.recordHistory };
  }
  return undefined;
};

/** The first of an account's rules that matches. */
export const matchRoute = (
  rules: ReadonlyArray<RouteRule>,
  sender: MessageActor,
  target: MessageTarget,
): RouteRule | undefined =>
  rules.find(
    (rule) =>
      (rule.conversation === undefined || rule.conversation === target.id || rule.conversation === target.parentId) &&
      (rule.thread === undefined || rule.thread === target.threadId) &&
      (rule.sender === undefined || isListed([rule.sender], sender)),
  );
