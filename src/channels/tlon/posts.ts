// The ship reports messages in four live shapes and one stored shape. All are decoded to a Post.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { MessageTarget } from "../../sdk/index.js";
import { dotted, isChat, isShip } from "./target.js";

const { Struct, String: Text, Unknown, optional } = Schema;

const Essay = Struct({
  content: Unknown,
  author: Schema.Union(Text, Struct({ ship: Text, nickname: optional(Schema.NullOr(Text)) })),
  sent: Schema.Number,
});

export interface Post {
  readonly id: string;
  readonly target: MessageTarget;
  readonly essay: typeof Essay.Type;
}

export const authorOf = ({ essay: { author } }: Post): string => (typeof author === "string" ? author : author.ship);

/** Entries that are not of a known shape, such as tombstones, are passed over one by one. */
export const Entries = Schema.Record({ key: Text, value: Unknown });

const isStored = Schema.is(
  Struct({ seal: Struct({ id: Text, replies: optional(Schema.NullOr(Entries)) }), essay: Essay }),
);
const isStoredReply = Schema.is(Struct({ seal: Struct({ id: Text }), "reply-essay": Essay }));

/** Group DMs, notebooks and galleries give nothing. */
const post = (place: string, id: string, essay: Post["essay"], parent?: string): Array<Post> => {
  if (isShip(place)) return [{ id, essay, target: { kind: "direct", id: place, threadId: parent } }];
  if (!isChat(place)) return [];
  return [{ id: dotted(id), essay, target: { kind: "channel", id: place, threadId: parent && dotted(parent) } }];
};

const storedReply = (place: string, parent: string, reply: unknown): Array<Post> =>
  isStoredReply(reply) ? post(place, reply.seal.id, reply["reply-essay"], parent) : [];

/** A stored message and its replies. */
export const storedPosts = (place: string, stored: unknown): Array<Post> => {
  if (!isStored(stored)) return [];
  const { id, replies } = stored.seal;
  return [
    ...post(place, id, stored.essay),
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
