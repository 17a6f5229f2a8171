// Messages between nodes, over LISTEN and NOTIFY. Losing one only delays work, which the sweep finds in the store.
import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { AccountStatus } from "../../domain/AccountStatus.js";
import { SendPriority } from "../../domain/intent/Priority.js";
import { supervise } from "../../services/runtime/Supervisor.js";
import { afterPendingInput } from "../storage/Database.js";
import { SILENCE_MS } from "../storage/postgres/Ownership.js";
import { type DatabaseUrl, openPool } from "../storage/postgres/Pool.js";
import { executeIn } from "../storage/postgres/Statements.js";

const { Literal, Struct, String: Text } = Schema;

const ClusterMessage = Schema.Union(
  /** A record was committed. */
  Struct({ type: Literal("intent", "inbox"), id: Text }),
  Struct({
    type: Literal("work"),
    account: Text,
    lane: Literal("send", "turn", "chat"),
    conversation: Text,
    priority: Schema.optional(SendPriority),
  }),
  /** What the store holds about the account itself has changed. */
  Struct({ type: Literal("changed"), account: Text }),
  /** From the node that runs the account, or that has just stopped. */
  Struct({ type: Literal("status"), status: AccountStatus }),
);
export type ClusterMessage = typeof ClusterMessage.Type;

export interface Bus {
  /** Sends to every other node. Equal messages that are still unsent are sent once. */
  readonly tell: (message: ClusterMessage) => void;
  /** The listener runs inside the driver's callback, so it must be quick and must not throw. */
  readonly hear: (listener: (message: ClusterMessage) => void) => void;
}

const CHANNEL = "waybill";
/** A notification holds under 8000 bytes. */
const PIECE = /.{1,7000}/g;
/** While the database is unreachable, messages past this size are dropped. */
const MAX_UNSENT_BYTES = 8 * 2 ** 20;
const KEEP_ALIVE_MS = 1000;
/** Every notification wakes every node, so a busy node sends what has gathered in this time as one. */
const BETWEEN_FLUSHES_MS = 5;
const ANSWER_WITHIN_MS = 5000;

/** A kind of message that a later version added is ignored. */
const decodeMessage = Schema.decodeUnknownOption(Schema.parseJson(ClusterMessage));

/** Splits a batch into notifications. Postgres delivers those of one transaction together and in order. */
const toPieces = (sender: string, lines: Iterable<string>): ReadonlyArray<string> => {
  const pieces =
    Buffer.from([...lines].join("\n"))
      .toString("base64")
      .match(PIECE) ?? [];
  return pieces.map((piece, index) => `${sender} ${index} ${pieces.length} ${piece}`);
};

const makeReader = (self: string, onLine: (line: string) => void): ((payload: string) => void) => {
  let text = "";
  return (payload) => {
    const [sender, index, count, piece] = payload.split(" ");
    if (sender === self) return;
    text = (index === "0" ? "" : text) + piece;
    if (Number(index) + 1 === Number(count)) Buffer.from(text, "base64").toString().split("\n").forEach(onLine);
  };
};

export const openBus = Effect.fnUntraced(function* (url: DatabaseUrl): Effect.fn.Return<Bus, never, Scope.Scope> {
  const self = randomUUID();
  const listeners: Array<(message: ClusterMessage) => void> = [];
  const unsent = new Set<string>();
  let unsentBytes = 0;
  const due = yield* Effect.makeLatch(true);
  const read = makeReader(self, (line) =>
    Option.map(decodeMessage(line), (message) => listeners.forEach((listener) => listener(message))),
  );
  const execute = executeIn(
    yield* openPool(url, {
      role: "signals",
      size: 1,
      answerWithinMs: ANSWER_WITHIN_MS,
      // The server keeps notifications until every listener has read them, so a frozen one must be disconnected.
      settings: { synchronous_commit: "off", idle_session_timeout: SILENCE_MS },
      onConnect: (client) => client.on("notification", ({ payload = "" }) => read(payload)).query(`LISTEN ${CHANNEL}`),
    }),
  );

  // With nothing to send, this still finds a dead connection and replaces it.
  const flush = Effect.suspend(() => {
    const pieces = toPieces(self, unsent);
    unsent.clear();
    unsentBytes = 0;
    due.unsafeClose();
    return execute(`SELECT pg_notify('${CHANNEL}', piece) FROM unnest(?::text[]) piece`, [pieces]);
  });
  yield* Effect.addFinalizer(() => Effect.ignore(Effect.timeout(Effect.interruptible(flush), KEEP_ALIVE_MS)));
  yield* Effect.timeoutOption(due.await, KEEP_ALIVE_MS).pipe(
    Effect.zipRight(afterPendingInput),
    Effect.zipRight(Effect.catchAll(flush, () => Effect.sleep("200 millis"))),
    Effect.zipRight(Effect.sleep(BETWEEN_FLUSHES_MS)),
    Effect.forever,
    (loop) => supervise("cluster bus", loop),
  );

  return {
    hear: (listener) => void listeners.push(listener),
    tell: (message) => {
      const line = JSON.stringify(message);
      if (unsentBytes > MAX_UNSENT_BYTES || unsent.has(line)) return;
      unsent.add(line);
      unsentBytes += line.length;
      due.unsafeOpen();
    },
  };
});
