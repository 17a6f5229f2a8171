import type { ChannelEventClass } from "../turn/TurnFacts.js";
import { commandTextOf, forwardsOf, type MessageEvent } from "./Inbound.js";
import { parseCommand } from "./InboxRecord.js";

/** The class of an event whose adapter does not classify it. */
export const defaultEventClass = ({ kind, message }: MessageEvent): ChannelEventClass => {
  if (kind === "lifecycle") return { kind, canStartAgentTurn: false };
  if (kind === "edit") return { kind: "message", canStartAgentTurn: true };
  const hasContent =
    message.press || message.attachments?.length || message.unreadable || forwardsOf(message).length > 0;
  if (message.text.trim() === "" && !hasContent) {
    return { kind: "unknown", canStartAgentTurn: false };
  }
  if (kind === "message")
    return { kind: parseCommand(commandTextOf(message)) ? "command" : kind, canStartAgentTurn: true };
  // Platforms show an error to the person unless a button press or a slash command is acknowledged within seconds.
  return kind === "reaction"
    ? { kind, canStartAgentTurn: false }
    : { kind, canStartAgentTurn: true, requiresImmediateAck: true };
};
