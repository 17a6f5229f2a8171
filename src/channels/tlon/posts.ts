// The ship reports messages in four live shapes and one stored shape. All are decoded to a Post.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { lenient, type MessageTarget } from "../../sdk/index.js";
import { dotted, isClub, isShip } from "./target.js";

const { Struct, String: Text, Unknown, optional } = Schema;

export const Essay = Struct({
  content: Unknown,
  author: Schema.Union(Text, Struct({ ship: Text, nickname: optional(Schema.NullOr(Text)) })),
  sent: Schema.Number,
  kind: lenient(Text),
  /** Files, voice memos and videos. */
  blob: lenient(
    Schema.parseJson(
      Schema.Array(Struct({ type: Text, name: lenient(Text), fileUri: lenient(Text), transcription: lenient(Text) })),
    ),
  ),
});

export interface Post {
  readonly id: string;
  readonly target: MessageTarget;
  readonly essay: typeof Essay.Type;
  /** How often a channel's post has been edited. */
  readonly revision?: number;
}

export const authorOf = ({ essay: { author } }: Post): string => (typeof author === "string" ? author : author.ship);

/** Entries that are not of a known shape are passed over one by one. */
export const Entries = Schema.Record({ key: Text, value: Unknown });

const Revision = lenient(Schema.Union(Schema.Number, Schema.NumberFromString));
const readStored = Schema.decodeUnknownOption(
  Struct({ seal: Struct({ id: Text, replies: optional(Schema.NullOr(Entries)) }), essay: Essay, revision: Revision }),
);
const readStoredReply = Schema.decodeUnknownOption(
  Struct({ seal: Struct({ id: Text }), "reply-essay": Essay, revision: Revision }),
);

const post = (place: string, id: string, essay: Post["essay"], parent?: string, revision?: number): Array<Post> => {
  if (isShip(place)) return [{ id, essay, target: { kind: "direct", id: place, threadId: parent } }];
  if (isClub(place)) return [{ id, essay, target: { kind: "group", id: place, threadId: parent } }];
  return [
    { id: dotted(id), essay, revision, target: { kind: "channel", id: place, threadId: parent && dotted(parent) } },
  ];
};

const storedReply = (place: string, parent: string, reply: unknown): Array<Post> =>
  Option.toArray(readStoredReply(reply)).flatMap((it) =>
    post(place, it.seal.id, it["reply-essay"], parent, it.revision),
  );

/** A stored message and its replies. */
export const storedPosts = (place: string, entry: unknown): Array<Post> => {
  const stored = Option.getOrUndefined(readStored(entry));
  if (stored === undefined) return [];
  const { id, replies } = stored.seal;
  return [
    ...post(place, id, stored.essay, undefined, stored.revision),
    ...Object.values(replies ?? {}).flatMap((reply) => storedReply(place, id, reply)),
  ];
};

const readDirect = Schema.decodeUnknownOption(
  Struct({
    whom: Text,
    id: Text,
    response: Struct({
      add: optional(Struct({ essay: Essay })),
      reply: optional(Struct({ id: Text, delta: Struct({ add: Struct({ "reply-essay": Essay }) }) })),
    }),
  }),
);
const readChannel = Schema.decodeUnknownOption(
  Struct({
    nest: Text,
    response: Struct({
      post: Struct({
        id: Text,
        "r-post": Struct({ set: optional(Unknown), reply: optional(Struct({ "r-reply": Struct({ set: Unknown }) })) }),
      }),
    }),
  }),
);

/** The messages that a subscription's update adds. */
export const livePosts = (update: unknown): Array<Post> => {
  const direct = Option.getOrUndefined(readDirect(update));
  if (direct) {
    const { add, reply } = direct.response;
    if (add) return post(direct.whom, direct.id, add.essay);
    return reply ? post(direct.whom, reply.id, reply.delta.add["reply-essay"], direct.id) : [];
  }
  const channel = Option.getOrUndefined(readChannel(update));
  if (channel === undefined) return [];
  const { id, "r-post": change } = channel.response.post;
  return [...storedPosts(channel.nest, change.set), ...storedReply(channel.nest, id, change.reply?.["r-reply"].set)];
};

const isDirectDeletion = Schema.is(Struct({ whom: Text, id: Text, response: Struct({ del: Schema.Null }) }));
const isDirectReplyDeletion = Schema.is(
  Struct({ whom: Text, response: Struct({ reply: Struct({ id: Text, delta: Struct({ del: Schema.Null }) }) }) }),
);
/** A deleted post is set to null, or to a tombstone. */
const Gone = Struct({ set: Schema.NullOr(Struct({ type: Schema.Literal("tombstone") })) });
const isChannelDeletion = Schema.is(
  Struct({
    nest: Text,
    response: Struct({
      post: Struct({
        id: Text,
        "r-post": Schema.Union(Gone, Struct({ reply: Struct({ id: Text, "r-reply": Gone }) })),
      }),
    }),
  }),
);

export interface Deleted {
  readonly place: string;
  readonly id: string;
}

const isTombstone = Schema.is(Struct({ type: Schema.Literal("tombstone"), id: Text }));

/** A stored message if it has been deleted, or else its deleted replies. */
export const tombstonesIn = (place: string, entry: unknown): Array<Deleted> =>
  [entry, ...Object.values(Option.getOrUndefined(readStored(entry))?.seal.replies ?? {})]
    .filter(isTombstone)
    .map(({ id }) => ({ place, id: isShip(place) || isClub(place) ? id : dotted(id) }));

/** The message that a subscription's update deletes. */
export const deletedBy = (update: unknown): Deleted | undefined => {
  if (isDirectDeletion(update)) return { place: update.whom, id: update.id };
  if (isDirectReplyDeletion(update)) return { place: update.whom, id: update.response.reply.id };
  if (!isChannelDeletion(update)) return undefined;
  const { id, "r-post": change } = update.response.post;
  return { place: update.nest, id: dotted("reply" in change ? change.reply.id : id) };
};
