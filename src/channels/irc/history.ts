// Asks a server or a bouncer that has IRCv3 CHATHISTORY for what was said while Waybill was not connected. The session
// reads the lines that come back as it reads any others.
import * as Effect from "effect/Effect";
import type { DeliveryError } from "../../sdk/index.js";
import type { Exchange } from "./exchange.js";
import { command, type Line } from "./line.js";
import { NICK } from "./names.js";
import type { Presence } from "./presence.js";
import type { Welcome } from "./register.js";

const PAGE_SIZE = 100;
const LONGEST_GAP_MS = 24 * 60 * 60_000;

export interface History {
  /** For the reader to call with every line. */
  readonly onLine: (line: Line) => void;
  /** Reads these channels, and every direct chat, from `since` on. Both times are the server's. */
  readonly read: (channels: ReadonlyArray<string>, since: number, now: number) => Effect.Effect<void, DeliveryError>;
}

export const timeOf = ({ tags }: Line): number => Date.parse(tags.time ?? "");

const at = (time: number): string => `timestamp=${new Date(time).toISOString()}`;

export const makeHistory = ({ supports }: Welcome, presence: Presence, ask: Exchange["ask"]): History => {
  const limit = Math.min(Number(supports.get("CHATHISTORY")) || PAGE_SIZE, PAGE_SIZE);
  let answer: Array<Line> | undefined;

  /** `ask` leaves out the lines of a batch within a batch, so they are collected here. */
  const request = Effect.fnUntraced(function* (
    ...params: ReadonlyArray<string>
  ): Effect.fn.Return<Array<Line>, DeliveryError> {
    const lines: Array<Line> = [];
    answer = lines;
    const replies = yield* ask(command("CHATHISTORY", ...params, String(limit)));
    answer = undefined;
    const refusal = replies.find(({ verb }) => verb === "FAIL");
    if (refusal) yield* Effect.logWarning(`The server refused CHATHISTORY ${params[0]}: ${refusal.params[1]}`);
    return lines;
  });

  const readTarget = Effect.fnUntraced(function* (
    target: string,
    since: number,
  ): Effect.fn.Return<void, DeliveryError> {
    for (let after = since; ; ) {
      const times = (yield* request("AFTER", target, at(after))).map(timeOf).filter(Number.isFinite);
      if (times.length < limit || Math.max(...times) <= after) return;
      // A page can end within a millisecond, so that one is asked for again. Repeats are known by their ids.
      after = Math.max(after + 1, ...times.map((time) => time - 1));
    }
  });

  return {
    onLine: (line) => {
      if (answer && (line.verb === "CHATHISTORY" || presence.isReplay(line))) answer.push(line);
    },
    read: Effect.fnUntraced(function* (channels, since, now) {
      const from = Math.max(since, now - LONGEST_GAP_MS);
      const listed = yield* request("TARGETS", at(from), at(now + LONGEST_GAP_MS));
      const nicks = listed.flatMap(({ verb, params: [, name = ""] }) =>
        verb === "CHATHISTORY" && NICK.test(name) ? name : [],
      );
      for (const target of [...nicks, ...channels]) yield* readTarget(target, from);
    }),
  };
};
