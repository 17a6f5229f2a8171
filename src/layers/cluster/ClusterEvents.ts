import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Inbox } from "../../services/ports/store/Inbox.js";
import { IntentStore } from "../../services/ports/store/IntentStore.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { type EventsService, makeEvents } from "../../services/runtime/Events.js";
import { supervise } from "../../services/runtime/Supervisor.js";
import type { Bus } from "./Bus.js";

const READS_AT_ONCE = 4;

/**
 * Nodes tell each other the id of each record that they change. That wakes readers of the event log, and a node reads
 * the record itself only if a caller there is waiting for it.
 */
export const makeClusterEvents = Effect.fnUntraced(function* (
  bus: Bus,
): Effect.fn.Return<EventsService, never, IntentStore | Inbox | Scope.Scope> {
  const intents = yield* IntentStore;
  const inbox = yield* Inbox;
  const events = makeEvents();
  const unread = new Map<string, "intent" | "inbox">();
  const due = yield* Effect.makeLatch(false);

  const read = ([id, type]: [string, "intent" | "inbox"]): Effect.Effect<unknown, StoreError> =>
    type === "intent"
      ? Effect.map(intents.get(id), (intent) => intent && events.notifyWaiters({ type, intent }))
      : Effect.map(inbox.get(id), (record) => record && events.notifyWaiters({ type, record }));

  // A failed read is not repeated here: the sweep rereads every record that is being waited for.
  const readAll = Effect.suspend(() => {
    const batch = [...unread];
    unread.clear();
    due.unsafeClose();
    return Effect.forEach(batch, (entry) => Effect.ignore(read(entry)), { concurrency: READS_AT_ONCE, discard: true });
  });
  yield* supervise("reader of other nodes' changes", Effect.forever(Effect.zipRight(due.await, readAll)));

  bus.hear((message) => {
    if (message.type !== "intent" && message.type !== "inbox") return;
    events.signalLog();
    if (!events.isAwaited(message.id)) return;
    unread.set(message.id, message.type);
    due.unsafeOpen();
  });
  yield* events.observe((event) => {
    if (event.type === "intent") bus.tell({ type: "intent", id: event.intent.id });
    if (event.type === "inbox") bus.tell({ type: "inbox", id: event.record.id });
  });
  return events;
});
