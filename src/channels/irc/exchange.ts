// Matches a server's replies to the command that caused them.

import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type DeliveryError, makeCorrelator, makeMutex, maybeSent } from "../../sdk/index.js";
import { command, type Line } from "./line.js";
import type { Wire } from "./wire.js";

export interface Exchange {
  /**
   * Sends a command, and returns the lines received until the server has handled it. Unrelated lines may be among them.
   */
  readonly ask: (line: Line) => Effect.Effect<ReadonlyArray<Line>, DeliveryError>;
  /** For the reader to call with every line. */
  readonly onLine: (line: Line) => Effect.Effect<unknown>;
}

interface Open {
  readonly id: string;
  readonly replies: Array<Line>;
}

export const ANSWER_TIMEOUT_MS = 60_000;

type Answer = (id: string, replies: ReadonlyArray<Line>) => Effect.Effect<unknown>;

interface Method {
  readonly send: (id: string, line: Line) => Effect.Effect<void, DeliveryError>;
  readonly onLine: Exchange["onLine"];
}

/** IRCv3: the reply, or a batch of them, carries the command's label. */
const byLabel = (wire: Wire, answer: Answer): Method => {
  const batches = new Map<string, Open>();
  return {
    send: (label, line) => wire.send({ ...line, tags: { ...line.tags, label } }),
    onLine: (line) => {
      const { label, batch } = line.tags;
      const reference = line.verb === "BATCH" ? (line.params[0] ?? "") : "";
      const closed = reference.startsWith("-") ? batches.get(reference.slice(1)) : undefined;
      if (closed) {
        batches.delete(reference.slice(1));
        return answer(closed.id, closed.replies);
      }
      if (label === undefined) batches.get(batch ?? "")?.replies.push(line);
      else if (reference.startsWith("+")) batches.set(reference.slice(1), { id: label, replies: [] });
      else return answer(label, [line]);
      return Effect.void;
    },
  };
};

/** Any server deals with commands in order, so all replies to one come before the PONG for a PING sent after it. */
const byPing = (wire: Wire, answer: Answer): Method => {
  const open: Array<Open> = [];
  const inTurn = makeMutex();
  return {
    send: (id, line) =>
      Effect.suspend(() => {
        open.push({ id, replies: [] });
        const ping = Effect.mapError(wire.send(command("PING", id)), ({ message }) => maybeSent(message));
        return Effect.zipRight(wire.send(line), ping);
      }).pipe(inTurn),
    onLine: (line) => {
      const done = line.verb === "PONG" ? open.findIndex(({ id }) => id === line.params.at(-1)) : -1;
      if (done < 0) return Effect.succeed(open[0]?.replies.push(line));
      // Earlier commands were abandoned before their PING was written.
      const ended = open.splice(0, done + 1);
      return answer(
        line.params.at(-1) ?? "",
        ended.flatMap(({ replies }) => replies),
      );
    },
  };
};

export const makeExchange = (
  wire: Wire,
  capabilities: ReadonlySet<string>,
): Effect.Effect<Exchange, never, Scope.Scope> =>
  Effect.map(makeCorrelator<ReadonlyArray<Line>>(), (correlator) => {
    const labelled = capabilities.has("labeled-response") && capabilities.has("batch");
    const { send, onLine } = (labelled ? byLabel : byPing)(wire, correlator.answer);
    let asked = 0;
    return {
      onLine,
      ask: (line) =>
        Effect.suspend(() => {
          const id = `w${++asked}`;
          return correlator.ask(id, send(id, line), ANSWER_TIMEOUT_MS);
        }),
    };
  });
