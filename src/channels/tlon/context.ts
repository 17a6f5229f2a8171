// Looks up what a message gives only by id: its thread, and a post that it cites.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { DeliveryError, MessageReceiveAdapter, MessageTarget } from "../../sdk/index.js";
import { asQuote } from "./inbound.js";
import { type Post, storedPosts } from "./posts.js";
import type { Ship } from "./ship.js";
import { messageIdIn } from "./target.js";

/** A message, then its replies. Another ship supplied the id, so it is checked before it goes into a path. */
export const readThread = (
  ship: Ship,
  target: MessageTarget,
  firstId: string,
): Effect.Effect<Array<Post>, DeliveryError> => {
  const id = messageIdIn(target, firstId);
  if (id === undefined) return Effect.succeed([]);
  const path =
    target.kind === "channel"
      ? `/channels/v5/${target.id}/posts/post/${id}`
      : `/chat/v4/${target.kind === "direct" ? "dm" : "club"}/${target.id}/writs/writ/id/${id}`;
  return Effect.map(ship.scry(path, Schema.Unknown), (stored) => storedPosts(target.id, stored));
};

export const makeContext = (ship: Ship): Pick<MessageReceiveAdapter, "fetchThread" | "fetchMessage"> => ({
  fetchThread: ({ id, target, timestamp = Number.POSITIVE_INFINITY }) =>
    Effect.zipWith(readThread(ship, target, target.threadId ?? id), ship.name, ([first, ...replies], me) => {
      const earlier = replies.filter((reply) => reply.id !== id && reply.essay.sent <= timestamp);
      return first
        ? [first, ...earlier.sort((a, b) => a.essay.sent - b.essay.sent)].map((post) => asQuote(post, me))
        : [];
    }),
  fetchMessage: (target, cited) => {
    const [firstId = cited, id = firstId] = cited.split("/");
    return Effect.zipWith(readThread(ship, target, firstId), ship.name, (posts, me) => {
      const post = posts.find((one) => one.id === id);
      return post && asQuote(post, me);
    });
  },
});
