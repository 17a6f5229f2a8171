// A PRIVMSG as Waybill's event.
import { type InboundEvent, ignoredEvent, type MessageActor } from "../../sdk/index.js";
import { type Line, parseMask } from "./line.js";
import { CHANNEL, lowerCase, resolveTarget } from "./names.js";
import type { Presence } from "./presence.js";
import { withoutCodes } from "./text.js";

/** Starts the id of a message to which the server gave none. A real `msgid` holds no space. */
const LOCAL_ID = "local ";

const BOT_TAGS = ["bot", "draft/bot", "inspircd.org/bot"];
/** Clients cut a long text to fit the 512 bytes of a line, some of which its prefix takes. */
const SHORTEST_PIECE_BYTES = 350;
/** Ergo plays back joins, quits and the like as messages from this service, in words that hold nicknames. */
const HISTORY_SERVICE = "HistServ";
const CTCP = "\x01";
const ACTION = `${CTCP}ACTION `;

/** Anyone can take a nickname, so a person is their services account, or else their whole mask. */
const senderOf = ({ source = "", tags }: Line): MessageActor => {
  const mask = lowerCase(source);
  const { nick } = parseMask(source);
  return {
    id: tags.account ? `account:${lowerCase(tags.account)}` : mask,
    aliases: tags.account ? [mask] : undefined,
    name: nick,
    username: nick,
    isBot: BOT_TAGS.some((tag) => tags[tag] !== undefined),
  };
};

const addressing = (text: string, presence: Presence): { mentioned: boolean; textForAgent: string } => {
  const { nick } = presence.self();
  const [lead = "", name = ""] = /^@?([^\s:,]+)[:,]?\s+(?=\S)/.exec(text) ?? [];
  return {
    mentioned: text.split(/[^\p{L}\p{N}[\]\\`_^{|}-]+/u).some((word) => presence.same(word, nick)),
    textForAgent: presence.same(name, nick) ? text.slice(lead.length) : text,
  };
};

/** `mayHaveMissed` says whether an earlier connection heard a chat. If so, its playback may hold missed messages. */
export const toEvent = (
  line: Line,
  serial: string,
  now: number,
  presence: Presence,
  mayHaveMissed: (chat: string) => boolean,
): InboundEvent => {
  const { msgid, time } = line.tags;
  const [to = "", said = ""] = line.params;
  const key = msgid || LOCAL_ID + serial;
  const from = parseMask(line.source);
  const direct = presence.same(to, presence.self().nick);
  if (from.host === "") return ignoredEvent(key, "a message from the server itself");
  if (from.nick === HISTORY_SERVICE && presence.isReplay(line)) return ignoredEvent(key, "a notice in the history");
  // An answer to "@#ops" would be read by more people than the question was.
  if (!direct && !CHANNEL.test(to)) return ignoredEvent(key, "a broadcast, or a message to part of a channel");
  if (said.startsWith(CTCP) && !said.startsWith(ACTION)) return ignoredEvent(key, "a CTCP request");
  const target = resolveTarget(direct ? from.nick : to);
  if (typeof target === "string") return ignoredEvent(key, "from a nickname that cannot be answered");

  const text = withoutCodes(said.startsWith(ACTION) ? `* ${from.nick} ${said.slice(ACTION.length)}` : said);
  const sender = senderOf(line);
  const repliedId = line.tags["+reply"] || line.tags["+draft/reply"];
  return {
    kind: "message",
    key,
    message: {
      id: key,
      target: direct ? { ...target, holderId: sender.id } : target,
      sender,
      text,
      ...addressing(text, presence),
      timestamp: Date.parse(time ?? "") || undefined,
      mayContinue: Buffer.byteLength(said) >= SHORTEST_PIECE_BYTES || undefined,
      quote: repliedId ? { messageId: repliedId, text: "" } : undefined,
      // The nickname of a line that is played back may have changed hands, so its answer is checked first.
      replyContext: direct && !presence.isReplay(line) ? now : undefined,
      history: presence.isReplay(line) && !(msgid && mayHaveMissed(target.id)),
    },
  };
};
