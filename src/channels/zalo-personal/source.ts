import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import {
  type AdapterError,
  acceptOrWait,
  type DeliveryError,
  drainOnStop,
  type EchoLookup,
  type InboundEvent,
  makeEventQueue,
  notSent,
  type SourceContext,
  timestampOf,
} from "../../sdk/index.js";
import { toDeletion, toEvent } from "./inbound.js";
import { type Api, ThreadType } from "./library.js";
import type { Quotes } from "./quotes.js";

const DUPLICATE_CONNECTION = 3000;
const KICKED = 3003;
const READY_TIMEOUT_MS = 30_000;

type SocketEvent =
  | { readonly type: "messages"; readonly messages: ReadonlyArray<unknown>; readonly old: boolean }
  | { readonly type: "undo"; readonly undo: unknown }
  | { readonly type: "closed"; readonly code: number };

const closedWith = (code: number): DeliveryError => {
  if (code === KICKED) return notSent("auth", "Zalo ended this session");
  if (code !== DUPLICATE_CONNECTION) return notSent("transient", `Zalo closed the connection (code ${code})`);
  return notSent("conflict", "Zalo allows one web session, and another is open: close it", { retryAfterMs: 60_000 });
};

export const listen = Effect.fnUntraced(function* (
  api: Api,
  echoes: EchoLookup,
  quotes: Quotes,
  context: SourceContext,
): Effect.fn.Return<void, AdapterError, Scope.Scope> {
  const { listener } = api;
  quotes.readFrom(context);
  // The cursor is the time of the first connection. Zalo's recent messages from before it are history.
  const stored = yield* context.cursor;
  const firstAt = Number(stored ?? (yield* Clock.currentTimeMillis));
  if (stored === undefined) yield* context.accept([], String(firstAt));

  const eventsOf = (socketEvent: SocketEvent): ReadonlyArray<InboundEvent> => {
    if (socketEvent.type !== "messages") return socketEvent.type === "undo" ? [toDeletion(socketEvent.undo)] : [];
    const { messages, old } = socketEvent;
    const events = messages
      .map((message) => toEvent(message, api.getOwnId()))
      .sort((a, b) => timestampOf(a) - timestampOf(b));
    return events.map((event) => {
      if (event.kind !== "message") return event;
      const { id, target, text, sender, attachments } = event.message;
      // Files cannot be told apart, so only text messages are recorded for lookups.
      if (sender.isSelf && !attachments)
        echoes.see(target.id, { id, text, timestamp: timestampOf(event), hasFile: false });
      return { ...event, message: { ...event.message, history: old && timestampOf(event) < firstAt } };
    });
  };

  const queue = makeEventQueue<SocketEvent>();
  const report = (socketEvent: SocketEvent): void => queue.push(socketEvent, listener.ws);
  let batch: ReadonlyArray<SocketEvent> = [];
  // This runs after the listener has stopped.
  yield* drainOnStop(Effect.suspend(() => context.accept([...batch, ...queue.takeRest()].flatMap(eventsOf))));
  const keyed = yield* Effect.makeLatch();
  const handlers = Object.entries({
    // Nothing on the socket can be read before its key has come.
    cipher_key: () => keyed.unsafeOpen(),
    message: (message: unknown) => report({ type: "messages", messages: [message], old: false }),
    old_messages: (messages: Array<unknown>) => report({ type: "messages", messages, old: true }),
    undo: (undo: unknown) => report({ type: "undo", undo }),
    closed: (code: number) => report({ type: "closed", code }),
  });
  yield* Effect.acquireRelease(
    Effect.sync(() => {
      for (const [name, handler] of handlers) listener.on(name, handler);
      listener.start({ retryOnClose: false });
    }),
    () =>
      Effect.sync(() => {
        for (const [name, handler] of handlers) listener.off(name, handler);
        listener.stop();
      }),
  );
  const catchUp = Effect.gen(function* () {
    yield* Effect.timeoutFail(keyed.await, {
      duration: READY_TIMEOUT_MS,
      onTimeout: () => notSent("transient", "Zalo did not answer on its socket"),
    });
    for (const type of Object.values(ThreadType)) listener.requestOldMessages(type);
    yield* context.ready;
  });
  const storeBatch = Effect.gen(function* () {
    batch = yield* queue.takeBatch;
    const events = batch.flatMap(eventsOf);
    yield* acceptOrWait(context, events);
    for (const event of events) if (event.kind === "message") yield* quotes.see(event.message);
    const closed = batch.find((socketEvent) => socketEvent.type === "closed");
    batch = [];
    if (closed) return yield* closedWith(closed.code);
  });
  yield* Effect.all([catchUp, Effect.forever(storeBatch)], { concurrency: 2 });
});
