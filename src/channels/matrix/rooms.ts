// A cache of room state, invalidated when a sync shows that it may have changed.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type DeliveryError, path } from "../../sdk/index.js";
import type { MatrixApi } from "./api.js";
import { hasCode } from "./errors.js";
import { Content } from "./events.js";

interface Member {
  readonly joined: boolean;
  readonly name: string | undefined;
}

/** Those who have joined or are invited, by user id. */
export type Members = ReadonlyMap<string, Member>;

export const STATE_TYPES = ["m.room.encryption", "m.room.history_visibility", "m.room.name"] as const;
type StateType = (typeof STATE_TYPES)[number];

export interface Rooms {
  /** Undefined only when the homeserver says that the room has no such state. */
  readonly state: (room: string, type: StateType) => Effect.Effect<Content | undefined, DeliveryError>;
  readonly members: (room: string) => Effect.Effect<Members, DeliveryError>;
  /** Forgets what came from one type of event, or everything. */
  readonly forget: (room: string, type?: string) => void;
}

const MemberEvents = Schema.Struct({
  chunk: Schema.Array(Schema.Struct({ state_key: Schema.String, content: Content })),
});
const MAX_MEMBER_LIST_BYTES = 128 * 1024 * 1024;
const isAbsent = hasCode("M_NOT_FOUND");

export const makeRooms = ({ call }: MatrixApi): Rooms => {
  const known = new Map<string, Map<string, { answer?: Effect.Effect<unknown> }>>();

  /** The cache entry is created before the request, so a response that arrives after `forget` is not kept. */
  const remembered = <A>(
    room: string,
    type: string,
    ask: () => Effect.Effect<A, DeliveryError>,
  ): Effect.Effect<A, DeliveryError> =>
    Effect.suspend(() => {
      const slots = known.get(room) ?? new Map();
      const slot: { answer?: Effect.Effect<A> } = slots.get(type) ?? {};
      known.set(room, slots.set(type, slot));
      return (
        slot.answer ??
        Effect.tap(ask(), (answer) => {
          slot.answer = Effect.succeed(answer);
        })
      );
    });

  const state: Rooms["state"] = (room, type) =>
    Effect.suspend(() => {
      // A proxy's bare 404 must not pass for "this room is not encrypted".
      let absent = false;
      const accept: typeof isAbsent = (answer) => {
        absent = answer.status === 404 && isAbsent(answer);
        return absent;
      };
      const request = call({ method: "GET", path: path`/rooms/${room}/state/${type}/`, accept }, Content);
      return Effect.map(request, (content) => (absent ? undefined : content));
    });

  const members: Rooms["members"] = (room) => {
    const query = { not_membership: "leave" };
    return Effect.map(
      call({ method: "GET", path: path`/rooms/${room}/members`, query, maxBytes: MAX_MEMBER_LIST_BYTES }, MemberEvents),
      ({ chunk }) =>
        new Map(
          chunk
            .filter(({ content }) => content.membership === "join" || content.membership === "invite")
            .map(({ state_key, content: { membership, displayname } }) => [
              state_key,
              { joined: membership === "join", name: typeof displayname === "string" ? displayname : undefined },
            ]),
        ),
    );
  };

  return {
    state: (room, type) => remembered(room, type, () => state(room, type)),
    members: (room) => remembered(room, "m.room.member", () => members(room)),
    forget: (room, type) => void (type === undefined ? known.delete(room) : known.get(room)?.delete(type)),
  };
};
