import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Mailbox from "effect/Mailbox";
import * as Predicate from "effect/Predicate";
import * as Runtime from "effect/Runtime";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";
import { withCleanUp } from "./Finally.js";
import { countInboundEvent, countSend } from "./Metrics.js";
import { asyncOnce } from "./Regions.js";

/** Each is published after the commit that made it true. `unstored` marks a send that is only in memory. */
export type GatewayEvent =
  | { readonly type: "intent"; readonly intent: DurableSendIntent; readonly unstored?: boolean }
  | { readonly type: "inbox"; readonly record: InboxRecord }
  | { readonly type: "account"; readonly status: AccountStatus };

export type Listener = (event: GatewayEvent) => void;

/** The subscriber had too many unread events, and has missed the ones after them. */
export class SubscriberLagged extends Data.TaggedError("SubscriberLagged")<{ readonly message: string }> {}

export interface EventsService {
  /** Never blocks or throws, and runs no subscriber's code. */
  readonly publish: Listener;
  /** This node's events, from when the stream starts to run. */
  readonly stream: Stream.Stream<GatewayEvent, SubscriberLagged>;
  /** The same, from this call on, so that nothing is missed before the stream runs. */
  readonly subscribe: Effect.Effect<Stream.Stream<GatewayEvent, SubscriberLagged>, never, Scope.Scope>;
  /** Calls the listener with each event, on a fiber of its own. If it throws, that is logged and it gets the next. */
  readonly listen: (listener: Listener) => Effect.Effect<void, never, Scope.Scope>;
  /** For the gateway's own bookkeeping. It runs inside `publish`, so it must be quick and must not throw. */
  readonly observe: (observer: Listener) => Effect.Effect<void, never, Scope.Scope>;
  /** A latch that opens whenever the event log may have grown. The caller closes it. */
  readonly watchLog: Effect.Effect<Effect.Latch, never, Scope.Scope>;
  /** Opens those latches. */
  readonly signalLog: () => void;
  /**
   * Waits for the first event about `id` in which `pick` finds a value. `start` runs once the watch is set, so nothing
   * is missed between the two, and ends the wait if it gives a value.
   */
  readonly waitFor: <A, E>(
    id: string,
    pick: (event: GatewayEvent) => A | undefined,
    start: Effect.Effect<A | undefined, E>,
  ) => Effect.Effect<A, E>;
  /** Gives an event to `waitFor` callers only. It is for a record that was read from the store, not changed here. */
  readonly notifyWaiters: Listener;
  /** The ids being waited for. */
  readonly awaited: () => ReadonlyArray<string>;
  readonly isAwaited: (id: string) => boolean;
  /** When this process last finished a send of the account. */
  readonly lastSendAt: (account: string) => number | undefined;
}

const MAX_UNREAD_MIB = 64;
const RECORD_BYTES = 2048;

/** An estimate, since serializing would cost more than the rest of publishing. A send holds its text twice. */
const bytesOf = (event: GatewayEvent): number => {
  if (event.type === "account") return RECORD_BYTES;
  if (event.type === "inbox") return RECORD_BYTES + 2 * (event.record.message?.text?.length ?? 0);
  const { message, failure } = event.intent;
  return RECORD_BYTES + 4 * (message.body.text?.length ?? 0) + 2 * (failure?.message.length ?? 0);
};

const idOf = (event: GatewayEvent): string =>
  event.type === "intent" ? event.intent.id : event.type === "inbox" ? event.record.id : event.status.id;

const keepIn = <A>(set: Set<A>, item: A): Effect.Effect<A, never, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.sync(() => set.add(item) && item),
    () => Effect.sync(() => set.delete(item)),
  );

interface Subscription {
  readonly mailbox: Mailbox.Mailbox<GatewayEvent, SubscriberLagged>;
  /** Frees the space of an event that was taken from the mailbox. */
  readonly release: Listener;
}

const lagged = (): SubscriberLagged =>
  new SubscriberLagged({
    message: `A subscriber missed events: it fell behind, and subscribers share ${MAX_UNREAD_MIB} MiB`,
  });

const makeWaiters = (): Pick<EventsService, "waitFor" | "notifyWaiters" | "awaited" | "isAwaited"> => {
  const watchers = new Map<string, Array<Listener>>();
  return {
    notifyWaiters: (event) => {
      for (const watcher of watchers.get(idOf(event)) ?? []) watcher(event);
    },
    waitFor: <A, E>(id: string, pick: (event: GatewayEvent) => A | undefined, start: Effect.Effect<A | undefined, E>) =>
      Effect.suspend(() => {
        let found: A | undefined;
        let wake: ((value: Effect.Effect<A>) => void) | undefined;
        const watcher: Listener = (event) => {
          found ??= pick(event);
          if (found !== undefined) wake?.(Effect.succeed(found));
        };
        const wait = (started: A | undefined): Effect.Effect<A> => {
          found = started ?? found;
          return found === undefined
            ? asyncOnce((resume) => {
                wake = resume;
              })
            : Effect.succeed(found);
        };
        return withCleanUp(
          () => {
            const all = watchers.get(id) ?? [];
            all.push(watcher);
            watchers.set(id, all);
            return Effect.flatMap(start, wait);
          },
          () => {
            const all = watchers.get(id) ?? [];
            all.splice(all.indexOf(watcher), 1);
            if (all.length === 0) watchers.delete(id);
          },
        );
      }),
    awaited: () => [...watchers.keys()],
    isAwaited: (id) => watchers.has(id),
  };
};

export const makeEvents = (): EventsService => {
  const observers = new Set<Listener>();
  const logWatchers = new Set<Effect.Latch>();
  const waiters = makeWaiters();
  const lastSends = new Map<string, number>();
  const signalLog = (): void => {
    for (const latch of logWatchers) latch.unsafeOpen();
  };

  // All subscribers share one limit. When it is reached, only those over an equal share of it lose events.
  const backlog = { bytes: 0, subscribers: 0 };
  const limit = MAX_UNREAD_MIB * 2 ** 20;
  const isOverLimit = (unread: number): boolean => backlog.bytes > limit && unread > limit / backlog.subscribers;

  // A mailbox for each subscriber, because a PubSub is bounded by count, and drops without telling the subscriber.
  const open = Effect.fnUntraced(function* (
    onFull: (mailbox: Subscription["mailbox"]) => void,
  ): Effect.fn.Return<Subscription, never, Scope.Scope> {
    const mailbox = yield* Mailbox.make<GatewayEvent, SubscriberLagged>();
    let unread = 0;
    let isOpen = true;
    const count = (bytes: number): void => {
      if (!isOpen) return;
      unread += bytes;
      backlog.bytes += bytes;
    };
    backlog.subscribers++;
    yield* Effect.addFinalizer(() => {
      count(-unread);
      isOpen = false;
      backlog.subscribers--;
      return mailbox.end;
    });
    yield* keepIn(observers, (event) => {
      if (isOverLimit(unread)) onFull(mailbox);
      else if (mailbox.unsafeOffer(event)) count(bytesOf(event));
    });
    const release: Listener = (event) => count(-bytesOf(event));
    return { mailbox, release };
  });

  const subscribe: EventsService["subscribe"] = Effect.map(
    open((mailbox) => mailbox.unsafeDone(Exit.fail(lagged()))),
    ({ mailbox, release }) => Stream.tap(Mailbox.toStream(mailbox), (event) => Effect.sync(() => release(event))),
  );

  const listen = Effect.fnUntraced(function* (listener: Listener): Effect.fn.Return<void, never, Scope.Scope> {
    const fork = Runtime.runFork(yield* Effect.runtime<never>());
    const logFailure = (defect: unknown): void =>
      void fork(Effect.logError("An event listener failed", Cause.die(defect)));
    let missed = 0;
    const { mailbox, release } = yield* open(() => missed++);
    const deliver = (events: Iterable<GatewayEvent>): Effect.Effect<void> => {
      for (const event of events) {
        release(event);
        try {
          const result: unknown = listener(event);
          if (Predicate.isPromise(result)) result.catch(logFailure);
        } catch (defect) {
          logFailure(defect);
        }
      }
      const count = missed;
      missed = 0;
      return count === 0 ? Effect.void : Effect.logWarning(`An event listener fell behind, and missed ${count} events`);
    };
    // What was published before the scope closed is still delivered.
    yield* Effect.addFinalizer(() => Effect.ignore(Effect.flatMap(mailbox.clear, deliver)));
    const next = Effect.flatMap(mailbox.takeAll, ([events]) => deliver(events));
    yield* Effect.forkScoped(Effect.interruptible(Effect.forever(next)));
  });

  return {
    ...waiters,
    publish: (event) => {
      if (event.type === "intent") countSend(event.intent);
      else if (event.type === "inbox") countInboundEvent(event.record);
      if (event.type === "intent" && event.intent.status === "sent")
        lastSends.set(event.intent.accountId, event.intent.updatedAt);
      for (const observer of observers) observer(event);
      signalLog();
      waiters.notifyWaiters(event);
    },
    lastSendAt: (account) => lastSends.get(account),
    stream: Stream.unwrapScoped(subscribe),
    subscribe,
    listen,
    observe: (observer) => Effect.asVoid(keepIn(observers, (event) => observer(event))),
    watchLog: Effect.flatMap(Effect.makeLatch(false), (latch) => keepIn(logWatchers, latch)),
    signalLog,
  };
};

/** What happens in this process, as it happens. `EventLog` is the durable record of the same, for every node. */
export class Events extends Context.Tag("waybill/Events")<Events, EventsService>() {
  static readonly layer: Layer.Layer<Events> = Layer.sync(Events, makeEvents);
}
