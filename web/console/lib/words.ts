// The gateway's codes in words. A code that is not listed, such as a channel's own, is shown with spaces.
import type { DeliveryFailure, DeliveryFailureKind } from "../../../src/domain/message/Failure.js";
import { capitalized, spaced } from "./format.js";

const tableOf = (entries: Readonly<Record<string, string>>): ReadonlyMap<string, string> =>
  new Map(Object.entries(entries));

const REASONS = tableOf({
  answered: "Answered",
  no_reply: "The agent chose to say nothing",
  observed: "Shown to an agent that only observes",
  command: "A command, which Waybill answered itself",
  stopped: "Stopped by /stop",
  interrupted: "Stopped by a newer message",
  sender_not_allowed: "The sender is not allowed here. See allowFrom and allowGroups",
  pairing_required: "The sender is a stranger, who must be paired first",
  bots_not_allowed: "The sender is a bot. See allowBots",
  groups_disabled: "This account does not answer in groups",
  command_not_allowed: "The sender may not give commands",
  access_revoked: "The sender's access was revoked",
  not_mentioned: "Group talk that did not mention the bot",
  self_echo: "The account's own message",
  gateway_failure_echo: "Another bot's failure notice",
  bot_turn_budget: "Bots have had too many turns in a row here",
  history: "An old message that the platform replayed",
  too_old: "It arrived too late. See maxEventAge",
  redelivered: "The platform delivered it again",
  unreadable: "The channel could not read it",
  double_click: "A second press of the same button",
  choice_not_offered: "A choice that Waybill had not offered",
  form_opened: "It opened a form",
  form_started: "It began a form",
  form_answer: "An answer to one field of a form",
  form_invalid: "A form with answers that were not valid",
  form_answer_invalid: "An answer to a form that was not valid",
  form_cancelled: "It cancelled a form",
  answered_question: "The answer to an agent's question",
  not_an_answer: "It does not answer the open question",
  code_needed: "It could be for more than one question or hand-off, and named none",
  no_open_approval: "No approval was open",
  no_open_handoff: "No hand-off was open",
  handed_off: "The conversation is with staff",
  relayed_to_staff: "Relayed to staff",
  relayed_to_customer: "Relayed to the customer",
  handoff_released: "It gave the conversation back to the agent",
  erased: "Erased by an operator",
});

export const reasonInWords = (reason: string): string =>
  REASONS.get(reason) ?? (/^[a-z]+(_[a-z]+)*$/.test(reason) ? capitalized(spaced(reason)) : reason);

const FAILURES: Readonly<Record<DeliveryFailureKind, string>> = {
  transient: "",
  rate_limit: "Rate limited",
  auth: "Login problem",
  permission: "Not permitted",
  not_found: "Not found",
  invalid_payload: "Content refused",
  conflict: "Conflict",
  cancelled: "",
  unknown: "",
};

export const failureInWords = ({ kind, message }: Pick<DeliveryFailure, "kind" | "message">): string =>
  FAILURES[kind] ? `${FAILURES[kind]}: ${message}` : capitalized(message);

/** The `detail` of a trace's entry, which begins with codes for some kinds of entry. */
export const detailInWords = (event: string, detail: string): string => {
  const [, kind, message] = /^(\w+), (?:not|maybe)_sent: (.*)$/s.exec(detail) ?? [];
  if (kind && message) return failureInWords({ kind: kind as DeliveryFailureKind, message });
  if (event === "received")
    return detail.replace(/^(\w+): (.*)$/s, (_, outcome, why) => `${capitalized(outcome)}: ${reasonInWords(why)}`);
  if (event === "delivered") return detail.startsWith("an ") ? `Marked by ${detail}` : `As ${detail}`;
  return event.startsWith("step ") ? detail : reasonInWords(detail);
};

export const STEP_MEANINGS = tableOf({
  attempt: "A request left for the platform",
  claimed: "The agent's turn began",
  deferred: "Put off, and to be tried again",
  doubted: "It may have been sent",
  absent: "A lookup showed that it had not arrived",
  held: "It waits for an operator",
  refuted: "The platform took it, and then reported it undelivered",
  released: "Its time came",
  omitted: "Steps from the middle of a long story were dropped",
  crashed: "The agent threw an error",
  "fell back": "The next destination is tried",
  started: "This destination's turn came",
  withdrawn: "This destination is no longer needed",
  "step unknown": "It began and gave no result. Check whether it took effect",
  unanswered: "Nobody answered in time",
});

const APPLE = "A number with its +, an email address, or a chat's guid";
const CHANNEL_OR_USER = "A channel's id, or user:<id> for a direct message";

const ADDRESSES = tableOf({
  bluebubbles: APPLE,
  discord: CHANNEL_OR_USER,
  feishu: "A chat id (oc_…) or a person's open id (ou_…)",
  googlechat: "A space's name, such as spaces/AAAA1234",
  imessage: APPLE,
  irc: "A channel such as #help, or a nickname",
  line: "A user id (U…), a group id (C…) or a room id (R…)",
  matrix: "A room id, such as !abc:example.org",
  mattermost: CHANNEL_OR_USER,
  msteams: "A conversation's id: a:… for one person, 19:… for a group or a channel",
  "nextcloud-talk": "A conversation's token, which is the end of its link",
  nostr: "A public key, as an npub or in hex",
  qa: "Any name. The Chat page shows what is sent to: you",
  qqbot: "user:<openid> or group:<openid>",
  signal: "A number, an account's UUID, or group:<id>",
  slack: "A conversation's id (C…, G… or D…) or a person's (U…)",
  "synology-chat": "A numeric user id, or the word channel for an incoming webhook",
  telegram: "A chat id such as 12345 or -1001234567890, or a public @name",
  tlon: "A ship such as ~zod, or chat/~host/name",
  twitch: "A channel's name",
  web: "A visitor's id, as the Conversations page shows it",
  whatsapp: "A number with its country code, such as +15551234567",
  zalo: "A chat id, as the Conversations page shows it",
  "zalo-personal": "A numeric user id, or group:<id>",
});

export const addressHint = (channel = ""): string =>
  ADDRESSES.get(channel) ?? "The platform's id for a chat or a person";
