import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import { isFinal, type KeyValues, makeMutex, path, runInBackground, type StoreError } from "../../sdk/index.js";
import { Done } from "./api.js";
import type { Session } from "./session.js";
import type { Sync } from "./timeline.js";

const STATE_KEY = "rooms to join";

const isInvite = Schema.is(
  Schema.Struct({
    type: Schema.Literal("m.room.member"),
    sender: Schema.String,
    state_key: Schema.String,
    content: Schema.Struct({ membership: Schema.Literal("invite") }),
  }),
);

const serverOf = (userId: string): string => userId.slice(userId.indexOf(":") + 1);

/** For about a quarter of an hour. */
const whileUnreachable = Schedule.intersect(Schedule.exponential("2 seconds"), Schedule.recurs(9));

/**
 * Gives the handler for a sync's invitations. A join can wait minutes for another server, so it runs beside the sync
 * loop; and a sync shows an invitation once, so it is stored until then.
 */
export const loadInvites = Effect.fnUntraced(function* (
  { api, self }: Session,
  state: KeyValues,
  inviters: ReadonlyArray<string> = [serverOf(self.userId)],
): Effect.fn.Return<(sync: Sync) => Effect.Effect<void, StoreError>, StoreError, Scope.Scope> {
  const scope = yield* Effect.scope;
  const pending = new Set(yield* state.get(STATE_KEY, Schema.Array(Schema.String)));
  const store = makeMutex()(Effect.suspend(() => state.set(STATE_KEY, [...pending])));

  const join = (room: string): Effect.Effect<unknown> =>
    api.call({ method: "POST", path: path`/rooms/${room}/join`, body: { json: {} } }, Done).pipe(
      Effect.retry({ schedule: whileUnreachable, until: isFinal }),
      Effect.catchAll(({ message }) => Effect.logWarning(`Room ${room} could not be joined: ${message}`)),
      Effect.tap(() => pending.delete(room)),
      // At worst the room is joined again.
      Effect.zipRight(Effect.ignore(store)),
      (task) => runInBackground("Joining a Matrix room", task, scope),
    );

  yield* Effect.forEach([...pending], join);
  return Effect.fnUntraced(function* (sync) {
    for (const [room, { invite_state }] of Object.entries(sync.rooms?.invite ?? {})) {
      const from = invite_state?.events?.filter(isInvite).findLast(({ state_key }) => state_key === self.userId);
      if (from === undefined || pending.has(room)) continue;
      if (["*", from.sender, serverOf(from.sender)].some((name) => inviters.includes(name))) {
        pending.add(room);
        yield* Effect.zipRight(store, join(room));
      } else yield* Effect.logInfo(`${from.sender} invited the bot to ${room}: see acceptInvitesFrom`);
    }
  });
});
