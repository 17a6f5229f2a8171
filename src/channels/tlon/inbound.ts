import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type InboundEvent, ignoredEvent, type KeyValues, type StoreError } from "../../sdk/index.js";
import { authorOf, type Post } from "./posts.js";
import { readStory } from "./story.js";
import { threadKey } from "./target.js";

export const toEvent = Effect.fnUntraced(function* (
  post: Post,
  me: string,
  state: KeyValues,
  history: boolean,
): Effect.fn.Return<InboundEvent, StoreError> {
  const { id, target, essay } = post;
  const key = `${target.id}/${id}`;
  const { text, ships } = readStory(essay.content);
  if (text === "") return ignoredEvent(key, "a message with no words");
  const isSelf = authorOf(post) === me;
  const inChannelThread = target.kind === "channel" && target.threadId !== undefined;
  const takesPart = inChannelThread && (yield* state.get(threadKey(target), Schema.Boolean)) === true;
  return {
    kind: "message",
    key,
    message: {
      id,
      target,
      sender: {
        // The network authenticates a DM's peer, but the author field is whatever that peer wrote.
        id: target.kind === "direct" && !isSelf ? target.id : authorOf(post),
        isSelf,
        isBot: typeof essay.author !== "string",
      },
      text,
      textForAgent: ships.has(me) && text.startsWith(me) ? text.slice(me.length).replace(/^[,:]?\s*/, "") : undefined,
      mentioned: ships.has(me) || takesPart,
      timestamp: essay.sent,
      history,
    },
  };
});
