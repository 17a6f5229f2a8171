import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import type { AccountStatus } from "../../domain/AccountStatus.js";
import type { InboxRecord } from "../../domain/inbox/InboxRecord.js";
import type { DurableSendIntent } from "../../domain/intent/Intent.js";

/** Each is published after the commit that made it true. */
export type GatewayEvent =
  | { readonly type: "intent"; readonly intent: DurableSendIntent }
  | { readonly type: "inbox"; readonly record: InboxRecord }
  | { readonly type: "account"; readonly status: AccountStatus };

export type Listener = (event: GatewayEvent) => void;

export interface EventsService {
  readonly publish: Listener;
  /** This node's events. The listener runs inside the publisher, so it must be quick and must not throw. */
  readonly listen: (listener: Listener) => Effect.Effect<void, never, Scope.Scope>;
  /** The same, for every node's. Another node's record is read from the store, so it may come twice or skip a state. */
  readonly follow: (listener: Listener) => Effect.Effect<void, never, Scope.Scope>;
  /**
   * Gives the first thing that `pick` finds in an event about `id`. `start` runs once the watch is set, so nothing
   * is missed between the two, and ends the wait if it gives a value.
   */
  readonly waitFor: <A, E>(
    id: string,
    pick: (event: GatewayEvent) => A | undefined,
    start: Effect.Effect<A | undefined, E>,
  ) => Effect.Effect<A, E>;
  /** The ids being waited for. */
  readonly awaited: () => ReadonlyArray<string>;
  readonly isAwaited: (id: string) => boolean;
}

const idOf = (event: GatewayEvent): string =>
  event.type === "intent" ? event.intent.id : event.type === "inbox" ? event.record.id : event.status.id;

export const makeEvents = (): EventsService => {
  const listeners = new Set<Listener>();
  const watchers = new Map<string, Array<Listener>>();
  const listen: EventsService["listen"] = (listener) =>
    Effect.acquireRelease(
      Effect.sync(() => void listeners.add(listener)),
      () => Effect.sync(() => listeners.delete(listener)),
    );
  return {
    publish: (event) => {
      for (const listener of listeners) listener(event);
      for (const watcher of watchers.get(idOf(event)) ?? []) watcher(event);
    },
    listen,
    follow: listen,
    waitFor: <A, E>(id: string, pick: (event: GatewayEvent) => A | undefined, start: Effect.Effect<A | undefined, E>) =>
      Effect.suspend(() => {
        let found: A | undefined;
        let wake: ((value: Effect.Effect<A>) => void) | undefined;
        const watcher: Listener = (event) => {
          found ??= pick(event);
          if (found !== undefined) wake?.(Effect.succeed(found));
        };
        const all = watchers.get(id) ?? [];
        const forget = (): Effect.Effect<void> => {
          all.splice(all.indexOf(watcher), 1);
          if (all.length === 0) watchers.delete(id);
          return Effect.void;
        };
        const wait = (started: A | undefined): Effect.Effect<A> => {
          found = started ?? found;
          return found === undefined
            ? Effect.async((resume) => {
                wake = resume;
              })
            : Effect.succeed(found);
        };
        all.push(watcher);
        watchers.set(id, all);
        return Effect.onExit(Effect.flatMap(start, wait), forget);
      }),
    awaited: () => [...watchers.keys()],
    isAwaited: (id) => watchers.has(id),
  };
};

/** What happens in this process, as it happens. The store is the record; these are only signals. */
export class Events extends Context.Tag("waybill/Events")<Events, EventsService>() {
  static readonly layer: Layer.Layer<Events> = Layer.sync(Events, makeEvents);
}
