// A client that follows the event log, and resumes from its last id after each crash. It must learn every final state.
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { eventViewOf } from "../src/domain/admin/Views.js";
import { viewOf } from "../src/domain/intent/IntentView.js";
import { EventLog, type LoggedEvent } from "../src/services/ports/store/EventLog.js";
import { followEvents, logUncommittedEvents } from "../src/services/runtime/EventFeed.js";
import { Events } from "../src/services/runtime/Events.js";
import { ERASED_ACCOUNT } from "./AccountErasure.js";
import { isErasedChat } from "./Erasures.js";
import type { Scenario } from "./Scenario.js";
import type { World } from "./World.js";

const stateOf = ({ status, held }: { readonly status: string; readonly held?: boolean }): string =>
  held ? "held" : status;

export const makeEventFollower = (world: World): Scenario => {
  const { random, note, violate } = world;
  const seen = new Set<string>();
  const states = new Map<string, string>();
  let after = "start";
  let isFollowing = false;
  /** The running gateway's scope, until that gateway logs its accounts' states. */
  let unlogged: Scope.Scope | undefined;
  /** The latest state that the running gateway has published for each account, since it began to log them. */
  const published = new Map<string, { readonly state: string; readonly at: number }>();

  const logAccountStates = Effect.gen(function* () {
    const scope = unlogged;
    if (scope === undefined) return;
    unlogged = undefined;
    const observe = (yield* Events).observe((event) => {
      if (event.type === "account") published.set(event.status.id, { state: event.status.state, at: world.now() });
    });
    yield* Effect.provideService(Effect.zipRight(logUncommittedEvents, observe), Scope.Scope, scope);
  });

  const take = (event: LoggedEvent): void => {
    if (seen.has(event.id)) violate("event repeated", event.id);
    seen.add(event.id);
    after = event.id;
    if (event.type === "intent" || event.type === "inbox") states.set(event.data.id, stateOf(event.data));
    if (event.type !== "account") return;
    note(`the client learns that ${event.data.id} is ${event.data.state}`);
    states.set(event.data.id, event.data.state);
  };

  // It disconnects after a few events, so that it also resumes in the middle of one commit's events.
  const connect = Effect.suspend(() => {
    note(`a client follows the events after ${after}`);
    const events = Stream.take(followEvents({ after }), random.between(1, 200));
    return Stream.runForEach(events, (event) => Effect.sync(() => take(event)));
  }).pipe(
    Effect.catchTag("CursorExpired", "InvalidCursor", ({ _tag }) => Effect.sync(() => violate("cursor refused", _tag))),
  );

  const readRest = Effect.gen(function* () {
    const log = yield* EventLog;
    for (let cursor = after === "start" ? yield* log.oldest : after; ; ) {
      const page = yield* log.read(cursor);
      if (page.cursor === cursor) return;
      page.events.forEach(take);
      cursor = page.cursor;
    }
  });

  return {
    chance: 1,
    act: (gateway) =>
      Effect.gen(function* () {
        if (!world.injectingFaults) yield* Effect.ignore(gateway.call(logAccountStates));
        if (isFollowing) return;
        for (isFollowing = true; ; yield* Effect.sleep(random.between(1, 3000)))
          yield* Effect.ignore(gateway.call(connect));
      }),
    // While there are faults, few gateways log these states. Otherwise half of all crashes would land in those commits.
    beforeStart: Effect.flatMap(Effect.context<never>(), (context) => {
      unlogged = Context.unsafeGet(context, Scope.Scope);
      published.clear();
      return world.injectingFaults && !random.happens(0.05) ? Effect.void : logAccountStates;
    }),
    judge: Effect.fnUntraced(function* ({ intents, inbox }, gateway) {
      yield* Effect.orDie(gateway.run(readRest));
      for (const record of [...intents.map(viewOf), ...inbox.map((event) => eventViewOf(event))]) {
        // An erasure deletes its subject's events, which the client may not have read yet.
        if (isErasedChat(record.to) || ("reason" in record && record.reason === "erased")) continue;
        const [told, stored] = [states.get(record.id), stateOf(record)];
        if (told !== stored) violate("final state skipped", `${record.id} is ${stored}, and was last seen as ${told}`);
      }
      for (const [id, { state, at }] of published)
        if (id !== ERASED_ACCOUNT && at < world.now() - 1000 && states.get(id) !== state)
          violate("final state skipped", `account ${id} is ${state}, and was last seen as ${states.get(id)}`);
      // The client is still connected, and would read these again.
      seen.clear();
    }),
  };
};
