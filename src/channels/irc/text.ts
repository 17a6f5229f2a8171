// IRC's control codes, both ways, and how much of a line is left for text.
import { type Dialect, type MarkdownDocument, toMarkup } from "../../sdk/index.js";
import type { Mask } from "./line.js";

/** 512 bytes less CRLF. The limit applies to the line as others receive it, with the sender's mask in front. */
export const MAX_LINE_BYTES = 510;

const DIALECT: Dialect = {
  // Control codes would restyle the line, or turn it into a CTCP request.
  escape: (text) => text.replaceAll("\t", "    ").replace(/[^\P{Cc}\n]/gu, ""),
  bold: "\x02",
  italic: "\x1d",
  strike: "\x1e",
  code: "\x11",
};

export const toIrcText = (document: MarkdownDocument): string => toMarkup(document, DIALECT);

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are IRC's colour codes
const COLOURS = /\x03(\d{1,2}(,\d{1,2})?)?|\x04([\da-f]{6}(,[\da-f]{6})?)?/gi;

export const withoutCodes = (text: string): string => text.replace(COLOURS, "").replace(/[^\P{Cc}\t]/gu, "");

export const relayedBytes = ({ nick, user, host }: Mask, target: string, text: string): number =>
  Buffer.byteLength(`:${nick}!${user}@${host} PRIVMSG ${target} :${text}`);

const longer = (a: string, b = ""): string => (Buffer.byteLength(b) > Buffer.byteLength(a) ? b : a);

/** Text is split when it is accepted and may be sent under another mask, so room is left for a long mask. */
export const worstCaseMask = (nick: string, seen: Mask | undefined): Mask => ({
  nick: longer(`${nick}1`, seen?.nick),
  user: longer("u".repeat(11), seen?.user),
  host: longer("h".repeat(64), seen?.host),
});
