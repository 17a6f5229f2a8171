// JSON-RPC 2.0, one object a line, with a program or a daemon.
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { DeliveryError, maybeSent, notSent } from "../domain/message/Failure.js";
import type { Connection } from "../services/ports/transport/Connection.js";
import { type Child, Processes, type SpawnRequest } from "../services/ports/transport/Processes.js";
import { decodeQuietly, parseJson } from "./decode.js";
import { makeEventQueue } from "./eventQueue.js";
import { makeCorrelator } from "./socket.js";

const RpcError = Schema.Struct({
  code: Schema.Number,
  message: Schema.optional(Schema.String),
  data: Schema.optional(Schema.Unknown),
});
export type RpcError = typeof RpcError.Type;

const Line = Schema.Struct({
  jsonrpc: Schema.Literal("2.0"),
  id: Schema.optional(Schema.NullOr(Schema.Union(Schema.Number, Schema.String))),
  method: Schema.optional(Schema.String),
  params: Schema.optional(Schema.Unknown),
  result: Schema.optional(Schema.Unknown),
  error: Schema.optional(RpcError),
});
type Line = typeof Line.Type;
const isLine = Schema.is(Line);

export interface RpcNotification {
  readonly method: string;
  readonly params: unknown;
}

export interface RpcOptions {
  /** The program's name, for error messages. */
  readonly label: string;
  /** If it returns undefined, the error code decides. The error's text is never shown, since it can quote a message. */
  readonly classify?: (error: RpcError) => DeliveryError | undefined;
  /** Finds the cause of an exit in the end of a program's stderr, which is never shown as it is. */
  readonly explainExit?: (stderr: string) => DeliveryError | undefined;
}

export interface JsonRpc {
  /** Once the request is written, a close, a time-out or an unreadable result is `maybe_sent`. */
  readonly call: <A, I>(
    method: string,
    params: object,
    result: Schema.Schema<A, I>,
    timeoutMs?: number,
  ) => Effect.Effect<A, DeliveryError>;
  /** The notifications that have come, at least one. It fails when the connection has ended and none is left. */
  readonly notifications: Effect.Effect<ReadonlyArray<RpcNotification>, DeliveryError>;
  /** The notifications that are still unread, without waiting: for a source that is stopping. */
  readonly takeUnread: () => ReadonlyArray<RpcNotification>;
}

/** A line that is not JSON-RPC is skipped. This many in a row mean that the peer is broken, or is another program. */
const MAX_INVALID_LINES = 20;
const EXIT_WAIT_MS = 1000;

const refusal = (label: string, method: string, { code }: RpcError): DeliveryError => {
  if (code === -32601) return notSent("unknown", `${label} has no method ${method}: install a newer version`);
  const message = `${label} answered ${method} with error ${code}`;
  return [-32700, -32600, -32602].includes(code) ? notSent("invalid_payload", message) : maybeSent(message);
};

export const jsonRpc = Effect.fnUntraced(function* (
  connection: Connection & Partial<Pick<Child, "stderr">>,
  { label, classify, explainExit }: RpcOptions,
): Effect.fn.Return<JsonRpc, never, Scope.Scope> {
  const answers = yield* makeCorrelator<Line>();
  const unread = makeEventQueue<RpcNotification | undefined>();
  const ended = yield* Deferred.make<DeliveryError>();
  let lastId = 0;
  let invalidLines = 0;

  const route = (line: unknown): Effect.Effect<unknown, DeliveryError> => {
    invalidLines = isLine(line) ? 0 : invalidLines + 1;
    if (invalidLines >= MAX_INVALID_LINES) return notSent("transient", `What ${label} prints is not JSON-RPC`);
    if (!isLine(line)) return Effect.void;
    if (line.method !== undefined) return unread.offer({ method: line.method, params: line.params });
    return answers.answer(line.id ?? "", line);
  };
  const lost = (message: string): Effect.Effect<never, DeliveryError> =>
    Effect.flatMap(
      connection.stderr ?? Effect.succeed(""),
      (stderr) => explainExit?.(stderr) ?? notSent("transient", message),
    );
  yield* connection.receive.pipe(
    Effect.matchEffect({ onFailure: ({ message }) => lost(message), onSuccess: (line) => route(parseJson(line)) }),
    Effect.forever,
    // A defect also ends the connection, and reaches every caller.
    Effect.flip,
    Effect.intoDeferred(ended),
    // Signals the end of the connection, after any unread notifications.
    Effect.zipRight(unread.offer(undefined)),
    Effect.interruptible,
    Effect.forkScoped,
  );

  /** After a failed write, waits briefly for the exit, which explains more than a broken pipe does. */
  const explained = (error: DeliveryError): Effect.Effect<never, DeliveryError> =>
    Effect.flatMap(Effect.timeoutOption(ended, EXIT_WAIT_MS), (end) => {
      const { kind, message } = Option.getOrElse(end, () => error);
      return new DeliveryError({ kind, message, certainty: error.certainty });
    });

  const ask = (method: string, params: object, timeoutMs?: number): Effect.Effect<Line, DeliveryError> =>
    Effect.flatMap(Deferred.isDone(ended), (over) => {
      if (over) return Effect.flip(ended);
      const id = ++lastId;
      const write = Effect.catchAll(connection.send(JSON.stringify({ jsonrpc: "2.0", id, method, params })), explained);
      // Yields first, so that a response which arrived just before the end still wins the race.
      const end = Effect.zipLeft(ended, Effect.yieldNow({ priority: 1 }));
      return Effect.raceFirst(
        answers.ask(id, write, timeoutMs),
        Effect.flatMap(end, ({ message, kind }) => maybeSent(message, kind)),
      );
    });

  return {
    call: (method, params, result, timeoutMs) =>
      Effect.flatMap(ask(method, params, timeoutMs), (line) =>
        line.error
          ? Effect.fail(classify?.(line.error) ?? refusal(label, method, line.error))
          : Either.mapLeft(decodeQuietly(result, line.result), (why) =>
              maybeSent(`${label}'s answer could not be read: ${why}`),
            ),
      ),
    notifications: Effect.flatMap(unread.takeBatch, (taken) => {
      // The end stays in the queue, for the next call to find.
      if (taken.at(-1) === undefined) unread.push(undefined, undefined);
      const notifications = taken.filter(Predicate.isNotUndefined);
      return notifications.length > 0 ? Effect.succeed(notifications) : Effect.flip(ended);
    }),
    takeUnread: () => unread.takeRest().filter(Predicate.isNotUndefined),
  };
});

/** Starts a program for as long as the scope lasts. `install` says how to get it, should it be missing. */
export const spawnJsonRpc = (
  request: SpawnRequest,
  options: RpcOptions & { readonly install: string },
): Effect.Effect<JsonRpc, DeliveryError, Processes | Scope.Scope> =>
  Effect.flatMap(Processes, ({ spawn }) => spawn(request)).pipe(
    Effect.catchTag("ProgramMissing", ({ message }) => notSent("transient", `${message} ${options.install}`)),
    Effect.flatMap((child) => jsonRpc(child, options)),
  );
