// Baileys' messages as Waybill's events.
import type { proto, WAMessage } from "baileys";
import {
  excerptOf,
  type InboundEvent,
  ignoredEvent,
  type MessageActor,
  type MessageQuote,
  ONLY_FORWARDED,
} from "../../../sdk/index.js";
import { digitsOf, person } from "../people.js";
import { contentOf } from "./content.js";
import type { Device } from "./device.js";
import type { Baileys } from "./library.js";
import { isGroup, jidOf, lidOf, messageId } from "./target.js";

type Jid = string | null | undefined;

/** A person can appear by phone number or by LID, usually with both. The number is preferred. */
const actorOf = (jids: ReadonlyArray<Jid>, { auth }: Device, name?: string): MessageActor | undefined => {
  const [digits] = jids.flatMap((jid) => digitsOf(jid ?? "") ?? []);
  const [lid] = jids.flatMap((jid) => lidOf(jid ?? "") ?? []);
  const id = digits ?? lid;
  if (id === undefined) return undefined;
  const { id: ownJid = "", lid: ownLid = "" } = auth.creds.me ?? {};
  return { ...person(id, lid, name), isSelf: id === digitsOf(ownJid) || id === lidOf(ownLid) };
};

/** `author` is the JID that the chat uses for them, which a quote or a reaction must cite. */
const idOf = (id: string, author: Jid, isOwn: Jid | boolean): string =>
  messageId(id, isOwn || !author ? undefined : jidOf(digitsOf(author) ?? lidOf(author) ?? author));

const quoteOf = (
  baileys: Baileys,
  { stanzaId, participant, quotedMessage }: proto.IContextInfo,
  sender: MessageActor,
  device: Device,
): MessageQuote | undefined => {
  if (!stanzaId) return undefined;
  const named = actorOf([participant], device);
  const author = named && sender.aliases?.includes(named.id) ? sender : named;
  const { text, attachments, unreadable } = contentOf(baileys.normalizeMessageContent(quotedMessage), device);
  return {
    messageId: idOf(stanzaId, participant, author?.isSelf),
    text: unreadable ? `[${unreadable}]` : text,
    sender: author,
    attachments,
  };
};

export const toEvent = (baileys: Baileys, raw: WAMessage, device: Device): InboundEvent => {
  const { id, remoteJid: chat, remoteJidAlt, participant, participantAlt, fromMe } = raw.key;
  // A message that could not be decrypted is resent with the same id, so these dedupe keys must differ from its own.
  const pass = (reason: string): InboundEvent => ignoredEvent(`${chat}:${id}:passed`, reason);
  if (fromMe) return pass("self_echo");
  const group = chat && isGroup(chat) ? chat : undefined;
  const author = group ? participant : chat;
  const sender = actorOf([author, group ? participantAlt : remoteJidAlt], device, raw.pushName || undefined);
  if (!id || sender === undefined) return pass("a status, a broadcast or a newsletter");

  const key = `${group ?? ""}:${sender.id}:${id}`;
  const timestamp = Number(raw.messageTimestamp) * 1000 || undefined;
  const common = {
    target: group ? { kind: "group" as const, id: group } : { kind: "direct" as const, id: sender.id },
    sender,
    timestamp,
    // Times are in whole seconds.
    history: timestamp !== undefined && timestamp + 1000 <= device.since,
  };
  const inner = baileys.normalizeMessageContent(raw.message);
  const { text: emoji, key: to } = inner?.reactionMessage ?? {};
  if (emoji && to?.id) {
    return {
      kind: "reaction",
      key,
      message: { ...common, id: idOf(to.id, to.participant ?? chat, to.fromMe), text: emoji },
    };
  }

  // A change names its message by id alone, so it can only reach one by the same author.
  const change = inner?.protocolMessage;
  const changedId = change?.key?.id;
  if (changedId && change.type === baileys.proto.Message.ProtocolMessage.Type.REVOKE) {
    return { kind: "delete", key, chatId: common.target.id, messageIds: [idOf(changedId, author, false)] };
  }
  const edited = changedId ? baileys.normalizeMessageContent(change.editedMessage) : undefined;
  const kind = edited ? "edit" : "message";

  const content = contentOf(edited ?? inner, device);
  const { text, attachments, context } = content;
  const unreadable =
    raw.key.isViewOnce && !attachments ? "a view-once message, which only the phone can open" : content.unreadable;
  if (text === "" && !attachments && !unreadable) return pass("undecrypted, or not shown as a message");
  const albumId =
    (raw.message?.messageContextInfo ?? inner?.messageContextInfo)?.messageAssociation?.parentMessageKey?.id ??
    undefined;
  const message = { ...common, id: idOf((edited && changedId) || id, author, false), attachments, unreadable, albumId };
  // Forwarded words are someone else's: they are context, and neither a command nor a mention.
  if (context?.isForwarded) return { kind, key, message: { ...message, text: ONLY_FORWARDED, forwarded: { text } } };
  const ownMentions = (context?.mentionedJid ?? []).filter((jid) => actorOf([jid], device)?.isSelf);
  const isOwnTag = (tag: string): boolean => ownMentions.some((jid) => `@${jid.split(/[:@]/)[0]}` === tag);
  const quote = context ? quoteOf(baileys, context, sender, device) : undefined;
  return {
    kind,
    key,
    message: {
      ...message,
      text,
      textForAgent:
        ownMentions.length > 0 ? text.replace(/@\d+/g, (tag) => (isOwnTag(tag) ? "" : tag)).trim() : undefined,
      mentioned: ownMentions.length > 0 || quote?.sender?.isSelf === true,
      quote,
      replyContext: excerptOf(text),
    },
  };
};
