// One connection's life.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Random from "effect/Random";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import {
  type AdapterError,
  type DeliveryError,
  makeHeartbeat,
  type SocketsService,
  type SourceContext,
} from "../../sdk/index.js";
import type { IrcConfig } from "./config.js";
import { refusalIn } from "./errors.js";
import { type Exchange, makeExchange } from "./exchange.js";
import { makeHistory, timeOf } from "./history.js";
import { toEvent } from "./inbound.js";
import { command, type Line, parseMask } from "./line.js";
import { CHANNEL, lowerCase } from "./names.js";
import { makePresence, type Presence } from "./presence.js";
import { type CheckRecipient, makeCheckRecipient } from "./recipient.js";
import { CHATHISTORY, register } from "./register.js";
import { makeWire } from "./wire.js";

export interface Session {
  readonly presence: Presence;
  readonly hasTags: boolean;
  readonly ask: Exchange["ask"];
  /** Joins a listed channel that the bot is not in. It does nothing for any other target. */
  readonly enter: (target: string) => Effect.Effect<void, DeliveryError>;
  readonly checkRecipient: CheckRecipient;
}

const HEARTBEAT_MS = 90_000;
/** Linked servers do not pass lines on in the order of their times. */
const OVERLAP_MS = 60_000;

const makeEnter =
  ({ channels }: IrcConfig, presence: Presence, ask: Exchange["ask"]): Session["enter"] =>
  (target) =>
    Effect.suspend(() => {
      const listed = channels.find((entry) => presence.same(typeof entry === "string" ? entry : entry.name, target));
      if (listed === undefined || presence.isIn(target)) return Effect.void;
      const params = typeof listed === "string" ? [listed] : [listed.name, Redacted.value(listed.key)];
      return Effect.flatMap(
        ask(command("JOIN", ...params)),
        (replies) => (presence.isIn(target) ? undefined : refusalIn(replies, target, presence.same)) ?? Effect.void,
      );
    });

export const runSession = Effect.fnUntraced(function* (
  config: IrcConfig,
  sockets: SocketsService,
  offer: (session: Session) => Effect.Effect<void, never, Scope.Scope>,
  context: SourceContext,
): Effect.fn.Return<never, AdapterError, Scope.Scope> {
  const { host, tls, ca, port = tls ? 6697 : 6667 } = config;
  const wire = makeWire(yield* sockets.tcp({ host, port, tls, ca }));
  const welcome = yield* register(wire, config);
  const presence = makePresence(welcome);
  const { ask, onLine } = yield* makeExchange(wire, welcome.capabilities);
  const enter = makeEnter(config, presence, ask);
  const checkRecipient = makeCheckRecipient(ask, presence);
  const heartbeat = yield* makeHeartbeat;
  const connectionId = `${yield* Clock.currentTimeMillis}-${yield* Random.nextIntBetween(0, 2 ** 30)}`;
  let received = 0;

  // The cursor lists the channels whose first playback is over. If the store is down, all playback counts as history.
  // With CHATHISTORY it also has `@` and the server's time up to which everything is stored.
  const words = (yield* Effect.orElseSucceed(context.cursor, () => undefined))?.split(" ").filter(Boolean) ?? [];
  const visited = new Set(words.filter((word) => !word.startsWith("@")));
  const visitedBefore = [...visited];
  const gapStart = Number(words.find((word) => word.startsWith("@"))?.slice(1)) || undefined;
  const history = welcome.capabilities.has(CHATHISTORY) ? makeHistory(welcome, presence, ask) : undefined;
  let latestTime = 0;
  let caughtUp = false;
  let firstTime: number | undefined;
  const cursor = (): string => {
    // The overlap must not reach back to lines from before the first connection.
    const time = caughtUp ? Math.max(gapStart ?? firstTime ?? 0, latestTime - OVERLAP_MS) : gapStart;
    return [...visited, ...(time ? [`@${time}`] : [])].join(" ");
  };
  const mayHaveMissed = (name: string): boolean => (CHANNEL.test(name) ? visited.has(name) : gapStart !== undefined);

  const handle = Effect.fnUntraced(function* (line: Line): Effect.fn.Return<void, AdapterError> {
    presence.onLine(line);
    history?.onLine(line);
    latestTime = Math.max(latestTime, timeOf(line) || 0);
    yield* heartbeat.acknowledge;
    if (line.verb === "PRIVMSG" && !presence.same(parseMask(line.source).nick, presence.self().nick)) {
      const now = yield* Clock.currentTimeMillis;
      const event = toEvent(line, `${connectionId}-${++received}`, now, presence, mayHaveMissed);
      yield* context.accept([event], cursor());
    }
    yield* onLine(line);
  });
  const read = Effect.zipRight(
    Effect.forEach(welcome.early, handle),
    Effect.forever(Effect.flatMap(wire.next, handle)),
  );

  const join = (name: string): Effect.Effect<unknown, AdapterError> =>
    Effect.matchEffect(enter(name), {
      onFailure: (error) => (error.certainty === "maybe_sent" ? error : Effect.logWarning(error.message)),
      onSuccess: () => {
        visited.add(lowerCase(name));
        return context.accept([], cursor());
      },
    });

  const beat = Effect.suspend(() =>
    Effect.zipRight(
      wire.send(command("PING", "alive")),
      // After a lost connection, the bot's old session often holds the nickname for a while.
      presence.same(presence.self().nick, config.nick) ? Effect.void : wire.send(command("NICK", config.nick)),
    ),
  );

  const catchUp = Effect.gen(function* () {
    if (history === undefined) return;
    const now = latestTime || (yield* Clock.currentTimeMillis);
    if (gapStart !== undefined) yield* history.read(visitedBefore.filter(presence.isIn), gapStart, now);
    [firstTime, caughtUp] = [now, true];
    yield* context.accept([], cursor());
  });

  const settleIn = Effect.gen(function* () {
    const botMode = welcome.supports.get("BOT");
    if (botMode) yield* wire.send(command("MODE", welcome.nick, `+${botMode}`));
    // Each waits for the server's answer, so a long list cannot flood it.
    for (const entry of config.channels) yield* join(typeof entry === "string" ? entry : entry.name);
    yield* offer({ presence, ask, enter, checkRecipient, hasTags: welcome.capabilities.has("message-tags") });
    yield* context.ready;
    yield* catchUp;
    return yield* heartbeat.run(HEARTBEAT_MS, beat);
  });
  return yield* Effect.raceFirst(read, settleIn);
});
