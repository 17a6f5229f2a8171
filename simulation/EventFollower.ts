// A client that follows the event log, and resumes from its last id after each crash. It must learn every final state.
import * as Effect from "effect/Effect";
import * as Stream from "effect/Stream";
import { eventViewOf } from "../src/domain/admin/Views.js";
import { viewOf } from "../src/domain/intent/IntentView.js";
import { EventLog, type LoggedEvent } from "../src/services/ports/store/EventLog.js";
import { followEvents } from "../src/services/runtime/EventFeed.js";
import { isErasedChat } from "./Erasures.js";
import type { Scenario } from "./Scenario.js";
import type { World } from "./World.js";

const stateOf = ({ status, held }: { readonly status: string; readonly held?: boolean }): string =>
  held ? "held" : status;

export const makeEventFollower = ({ random, note, violate }: World): Scenario => {
  const seen = new Set<string>();
  const states = new Map<string, string>();
  let after = "start";
  let isFollowing = false;

  const take = (event: LoggedEvent): void => {
    if (seen.has(event.id)) violate("event repeated", event.id);
    seen.add(event.id);
    after = event.id;
    if (event.type === "intent" || event.type === "inbox") states.set(event.data.id, stateOf(event.data));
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
        if (isFollowing) return;
        for (isFollowing = true; ; yield* Effect.sleep(random.between(1, 3000)))
          yield* Effect.ignore(gateway.call(connect));
      }),
    judge: Effect.fnUntraced(function* ({ intents, inbox }, gateway) {
      yield* Effect.orDie(gateway.run(readRest));
      for (const record of [...intents.map(viewOf), ...inbox.map((event) => eventViewOf(event))]) {
        // An erasure deletes its subject's events, which the client may not have read yet.
        if (isErasedChat(record.to) || ("reason" in record && record.reason === "erased")) continue;
        const [told, stored] = [states.get(record.id), stateOf(record)];
        if (told !== stored) violate("final state skipped", `${record.id} is ${stored}, and was last seen as ${told}`);
      }
      // The client is still connected, and would read these again.
      seen.clear();
    }),
  };
};
