// One channel to the ship: actions go up by PUT, and their answers and all updates come down one event stream.
import { randomUUID } from "node:crypto";
import { da, scot } from "@urbit/aura";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type * as Scope from "effect/Scope";
import * as Stream from "effect/Stream";
import { createParser, type EventSourceMessage } from "eventsource-parser";
import {
  type AdapterError,
  asEdit,
  type CurrentConnection,
  type DeliveryError,
  deletionEvent,
  type InboundEvent,
  type KeyValues,
  makeCorrelator,
  notSent,
  parseJson,
  type SourceContext,
} from "../../sdk/index.js";
import { toEvent } from "./inbound.js";
import { type Deleted, deletedBy, Entries, livePosts, type Post, storedPosts, tombstonesIn } from "./posts.js";
import type { Ship } from "./ship.js";

/** Succeeds once the app has taken the action. */
export type Poke = (app: string, mark: string, json: object) => Effect.Effect<void, DeliveryError>;

const APPS = [
  { app: "chat", path: "/v4", changes: "/chat/v4/changes" },
  { app: "channels", path: "/v4", changes: "/channels/v6/changes" },
];
/** The ship drops a subscriber that leaves 50 events unacknowledged. */
const ACK_EVERY = 20;
/** Catching up starts this far before the cursor, for clock skew and updates that were on their way. */
const OVERLAP_MS = 10 * 60_000;
const MAX_EVENT_LENGTH = 16 * 1024 * 1024;

const Changes = Schema.Record({ key: Schema.String, value: Schema.NullOr(Entries) });
const isAnswer = Schema.is(
  Schema.Struct({
    id: Schema.Number,
    response: Schema.String,
    err: Schema.optional(Schema.Unknown),
    json: Schema.optional(Schema.Unknown),
  }),
);

/** The stored entries that have changed, each with its chat. */
const changesSince = (ship: Ship, since: number): Effect.Effect<Array<readonly [string, unknown]>, DeliveryError> =>
  Effect.map(
    Effect.forEach(APPS, ({ changes }) => ship.scry(`${changes}/${scot("da", da.fromUnix(since))}`, Changes)),
    (apps) =>
      apps
        .flatMap((places) => Object.entries(places))
        .flatMap(([place, stored]) => Object.values(stored ?? {}).map((entry) => [place, entry] as const)),
  );

const deletionOf = ({ place, id }: Deleted): InboundEvent => deletionEvent([id], place);

export const listen = Effect.fnUntraced(function* (
  ship: Ship,
  state: KeyValues,
  current: CurrentConnection<Poke>,
  context: SourceContext,
): Effect.fn.Return<void, AdapterError, Scope.Scope> {
  const me = yield* ship.name;
  const channel = `waybill-${randomUUID()}`;
  const pokes = yield* makeCorrelator<boolean>();
  const startedAt = yield* Clock.currentTimeMillis;
  const [firstAt = startedAt, heardAt] = (yield* context.cursor)?.split(":").map(Number) ?? [];
  let lastId = 0;
  let subscribed = 0;
  let unacknowledged = 0;

  const accept = Effect.fnUntraced(function* (
    posts: ReadonlyArray<Post>,
    replayed: boolean,
  ): Effect.fn.Return<unknown, AdapterError> {
    // An edited post may also be one that was never seen.
    const events = yield* Effect.forEach(posts, (post) =>
      Effect.map(toEvent(post, me, state, replayed && post.essay.sent < firstAt), (event) =>
        post.revision ? [event, asEdit(event, `${event.key}:${post.revision}`)] : [event],
      ),
    );
    return yield* context.accept(events.flat(), `${firstAt}:${replayed ? startedAt : yield* Clock.currentTimeMillis}`);
  });

  const poke: Poke = Effect.fnUntraced(function* (app, mark, json) {
    const id = ++lastId;
    const put = ship.put(channel, [{ id, action: "poke", ship: me.slice(1), app, mark, json }]);
    // Its reason is a stack trace, which can quote the message.
    if (!(yield* pokes.ask(id, put))) {
      return yield* notSent(
        "invalid_payload",
        `The ship refused a ${mark}: has it joined the channel, and is Tlon up to date?`,
      );
    }
  });

  const handle = Effect.fnUntraced(function* (event: EventSourceMessage): Effect.fn.Return<void, AdapterError> {
    const answer = parseJson(event.data);
    if (!isAnswer(answer)) return;
    const { id, response, err, json } = answer;
    if (response === "quit") return yield* notSent("transient", "The ship ended a subscription");
    if (response === "poke") yield* pokes.answer(id, err === undefined);
    if (response === "subscribe") {
      if (err !== undefined) return yield* notSent("unknown", "The ship refused a subscription: is Tlon up to date?");
      if (++subscribed === APPS.length) yield* context.ready;
    }
    const posts = response === "diff" ? livePosts(json) : [];
    if (posts.length > 0) yield* accept(posts, false);
    const gone = response === "diff" ? deletedBy(json) : undefined;
    if (gone) yield* context.accept([deletionOf(gone)]);
    if (++unacknowledged % ACK_EVERY === 0) {
      yield* ship.put(channel, [{ id: ++lastId, action: "ack", "event-id": Number(event.id) }]);
    }
  });

  // The ship buffers updates until the stream is read, so they follow the backfill with no gap.
  yield* ship.put(
    channel,
    APPS.map(({ app, path }) => ({ id: ++lastId, action: "subscribe", ship: me.slice(1), app, path })),
  );
  const changed = heardAt === undefined ? [] : yield* changesSince(ship, heardAt - OVERLAP_MS);
  // Deletions come first, so that what was missed is answered from the corrected transcript.
  yield* context.accept(changed.flatMap((change) => tombstonesIn(...change)).map(deletionOf));
  const missed = changed.flatMap((change) => storedPosts(...change)).sort((a, b) => a.essay.sent - b.essay.sent);
  yield* accept(missed, true);
  const body = yield* ship.watch(channel);
  yield* current.hold(poke);

  const decoder = new TextDecoder();
  const arrived: Array<EventSourceMessage> = [];
  let overflowed = false;
  const parser = createParser({
    maxBufferSize: MAX_EVENT_LENGTH,
    onEvent: (event) => arrived.push(event),
    onError: ({ type }) => {
      overflowed ||= type === "max-buffer-size-exceeded";
    },
  });
  yield* Stream.runForEach(body, (bytes): Effect.Effect<unknown, AdapterError> => {
    parser.feed(decoder.decode(bytes, { stream: true }));
    if (overflowed) return notSent("transient", "The ship sent an event of more than 16 MiB");
    return Effect.zipRight(context.alive, Effect.forEach(arrived.splice(0), handle));
  });
});
