// The bot's mask and joined channels on one connection, updated from incoming lines.
import { type Line, type Mask, parseMask } from "./line.js";
import { fold } from "./names.js";
import type { Welcome } from "./register.js";

export interface Presence {
  /** `user` and `host` are empty until the server has shown them. */
  readonly self: () => Mask;
  readonly same: (a: string, b: string) => boolean;
  readonly isIn: (channel: string) => boolean;
  /** The line was said before the bot was there, and is being played back. */
  readonly isReplay: (line: Line) => boolean;
  readonly onLine: (line: Line) => void;
}

const REPLAY_BATCHES = ["chathistory", "znc.in/playback"];

export const makePresence = ({ nick, supports, capabilities }: Welcome): Presence => {
  const caseMapping = supports.get("CASEMAPPING") ?? "rfc1459";
  const folded = (name = ""): string => fold(name, caseMapping);
  const same = (a: string, b: string): boolean => folded(a) === folded(b);
  /** When each was joined by the server's clock, or NaN. */
  const channels = new Map<string, number>();
  const replays = new Set<string>();
  let self: Mask = { nick, user: "", host: "" };

  const onLine = ({ verb, source, tags, params: [first = "", second = ""] }: Line): void => {
    if (verb === "BATCH" && REPLAY_BATCHES.includes(second)) replays.add(first.slice(1));
    else if (verb === "BATCH") replays.delete(first.slice(1));
    else if (verb === "KICK" && same(second, self.nick)) channels.delete(folded(first));
    else if (verb === "396") self = { ...self, host: second };
    const from = parseMask(source);
    if (!same(from.nick, self.nick)) return;
    if (verb === "NICK") self = { ...self, nick: first };
    else if (verb === "CHGHOST") self = { ...self, user: first, host: second };
    else if (verb === "PART") channels.delete(folded(first));
    else if (verb === "JOIN") {
      self = from;
      channels.set(folded(first), Date.parse(tags.time ?? ""));
    }
  };

  return {
    self: () => self,
    same,
    onLine,
    isIn: (channel) => channels.has(folded(channel)),
    isReplay: ({ tags, params }) =>
      capabilities.has("batch")
        ? replays.has(tags.batch ?? "")
        : Date.parse(tags.time ?? "") < (channels.get(folded(params[0])) ?? Number.NaN),
  };
};
