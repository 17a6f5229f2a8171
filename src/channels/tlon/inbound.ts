import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type InboundEvent, type KeyValues, Md, type StoreError } from "../../sdk/index.js";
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
  const { text: words, ships } = readStory(essay.content);
  // Files are on servers that their senders chose, and Waybill fetches no such address.
  const files = (essay.blob ?? [])
    .filter(({ fileUri }) => fileUri)
    .map(({ type, name, fileUri, transcription }) =>
      Md.describe(type === "voicememo" ? "Voice memo" : "File", name, fileUri, transcription),
    );
  const text = Md.lines(words, Md.join("\n", files));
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
        name:
          (typeof essay.author !== "string" && essay.author.nickname) ||
          (target.kind === "direct" ? target.id : authorOf(post)),
        isSelf,
        isBot: typeof essay.author !== "string",
      },
      text,
      textForAgent: ships.has(me) && text.startsWith(me) ? text.slice(me.length).replace(/^[,:]?\s*/, "") : undefined,
      mentioned: ships.has(me) || takesPart,
      unreadable: text === "" ? "a kind of Tlon message that is not supported" : undefined,
      timestamp: essay.sent,
      history,
    },
  };
});
