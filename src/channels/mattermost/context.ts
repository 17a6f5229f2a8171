// Looks up what a post gives only by id: its thread, and its author's name.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { Md, type MessageReceiveAdapter, maybe, path } from "../../sdk/index.js";
import { PostList, type Server } from "./api.js";
import { asQuote, isNotice, Post } from "./inbound.js";

const Text = maybe(Schema.String);
const User = Schema.Struct({ username: Text, first_name: Text, last_name: Text, nickname: Text });
const decodePost = Schema.decodeUnknownOption(Post);

export const makeContext = (server: Server): Pick<MessageReceiveAdapter, "fetchThread" | "fetchName"> => ({
  fetchName: ({ id }) =>
    id.startsWith("webhook:")
      ? Effect.succeed(undefined)
      : Effect.map(
          server.call({ method: "GET", path: path`/users/${id}` }, User),
          (user) => Md.join(" ", [user.first_name, user.last_name]) || user.nickname || user.username,
        ),

  // The answer has the thread's first post, whichever page of replies is asked for.
  fetchThread: Effect.fnUntraced(function* ({ id, timestamp, target: { threadId = id } }, perPage) {
    const query = { direction: "up", perPage, fromPost: id, fromCreateAt: timestamp };
    const { posts } = yield* server.call({ method: "GET", path: path`/posts/${threadId}/thread`, query }, PostList);
    const bot = yield* server.bot;
    return Object.values(posts)
      .sort((a, b) => a.create_at - b.create_at)
      .flatMap((raw) =>
        Option.toArray(decodePost(raw))
          .filter((post) => !isNotice(post))
          .map((post) => ({ ...asQuote(post, bot), messageId: raw.id })),
      );
  }),
});
