import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { Inbox } from "../../services/ports/store/Inbox.js";
import { IntentStore } from "../../services/ports/store/IntentStore.js";
import type { StoreError } from "../../services/ports/store/StoreError.js";
import { type EventsService, type Listener, makeEvents } from "../../services/runtime/Events.js";
import type { Bus } from "./Bus.js";

export interface ClusterEvents extends EventsService {
  /** Publishes what happened on another node. */
  readonly relay: Listener;
}

const READS_AT_ONCE = 4;
/** Past this many, a follower misses some. It reads the store for the truth, as it must after any gap. */
const MAX_UNREAD = 10_000;

/** Nodes tell each other only the ids of what they commit. A node reads those that someone there is watching. */
export const makeClusterEvents = Effect.fnUntraced(function* (
  bus: Bus,
): Effect.fn.Return<ClusterEvents, never, IntentStore | Inbox | Scope.Scope> {
  const intents = yield* IntentStore;
  const inbox = yield* Inbox;
  const here = makeEvents();
  const everywhere = makeEvents();
  const unread = new Map<string, "intent" | "inbox">();
  const due = yield* Effect.makeLatch(false);
  let followers = 0;

  const read = ([id, type]: [string, "intent" | "inbox"]): Effect.Effect<unknown, StoreError> =>
    type === "intent"
      ? Effect.map(intents.get(id), (intent) => intent && everywhere.publish({ type, intent }))
      : Effect.map(inbox.get(id), (record) => record && everywhere.publish({ type, record }));

  const readAll = Effect.suspend(() => {
    const batch = [...unread];
    unread.clear();
    due.unsafeClose();
    return Effect.forEach(batch, (entry) => Effect.ignore(read(entry)), {
      concurrency: READS_AT_ONCE,
      discard: true,
    });
  });
  yield* Effect.forkScoped(Effect.interruptible(Effect.forever(Effect.zipRight(due.await, readAll))));

  bus.hear((message) => {
    if (message.type !== "intent" && message.type !== "inbox") return;
    if (!everywhere.isAwaited(message.id) && (followers === 0 || unread.size >= MAX_UNREAD)) return;
    unread.set(message.id, message.type);
    due.unsafeOpen();
  });

  return {
    ...everywhere,
    listen: here.listen,
    relay: everywhere.publish,
    follow: (listener) =>
      Effect.acquireRelease(
        Effect.sync(() => followers++),
        () => Effect.sync(() => followers--),
      ).pipe(Effect.zipRight(everywhere.listen(listener))),
    publish: (event) => {
      here.publish(event);
      everywhere.publish(event);
      if (event.type === "intent") bus.tell({ type: "intent", id: event.intent.id });
      if (event.type === "inbox") bus.tell({ type: "inbox", id: event.record.id });
    },
  };
});
