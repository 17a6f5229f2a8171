import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type InboundEvent,
  ignoredEvent,
  type KeyValues,
  Md,
  type MessageActor,
  type MessageQuote,
  type StoreError,
} from "../../sdk/index.js";
import { authorOf, type Post } from "./posts.js";
import { readStory } from "./story.js";
import { dotted, isChat, threadKey } from "./target.js";

const OTHER_CHAT = "A cited post was left out, because it is in another chat.";

const isCitation = Schema.is(
  Schema.Struct({
    block: Schema.Struct({
      cite: Schema.Struct({ chan: Schema.Struct({ nest: Schema.String, where: Schema.String }) }),
    }),
  }),
);

const senderIdOf = (post: Post): string => {
  const { kind, id } = post.target;
  // The network authenticates a DM's peer, but the author field is whatever that peer wrote.
  if (kind === "direct") return id;
  // Members relay a group DM's messages, and nobody checks the author. So it must not match a ship in `allowFrom`.
  return kind === "group" ? `${id}/${authorOf(post)}` : authorOf(post);
};

const senderOf = (post: Post, me: string): MessageActor => {
  const { author } = post.essay;
  const isSelf = authorOf(post) === me;
  const ship = post.target.kind === "direct" ? post.target.id : authorOf(post);
  const isBot = typeof author !== "string";
  return {
    id: isSelf ? me : senderIdOf(post),
    name: (isBot && author.nickname) || (isSelf ? me : ship),
    isSelf,
    isBot,
  };
};

/** Files are on servers that their senders chose, and Waybill fetches no such address. */
const filesOf = ({ essay }: Post): string =>
  Md.join(
    "\n",
    (essay.blob ?? []).map(
      ({ type, name, fileUri, transcription }) =>
        fileUri && Md.describe(type === "voicememo" ? "Voice memo" : "File", name, fileUri, transcription),
    ),
  );

export const asQuote = (post: Post, me: string): MessageQuote => ({
  messageId: post.id,
  text: Md.lines(readStory(post.essay.content).text, filesOf(post)),
  sender: senderOf(post, me),
});

/**
 * The first post of the same channel that a story cites, as `post` or `post/reply`, and the story without that. A post
 * elsewhere is not fetched, since the sender may have no right to read it.
 */
const citationIn = ({ essay, target }: Post): { readonly cited?: string; readonly rest: unknown } => {
  const verses: ReadonlyArray<unknown> = Array.isArray(essay.content) ? essay.content : [];
  const verse = verses.filter(isCitation).find(({ block }) => block.cite.chan.nest === target.id);
  const ids = verse?.block.cite.chan.where.match(/(?<=\/)\d[\d.]{0,59}(?=\/|$)/g)?.slice(0, 2);
  return ids
    ? { cited: ids.map(dotted).join("/"), rest: verses.filter((other) => other !== verse) }
    : { rest: essay.content };
};

export const toEvent = Effect.fnUntraced(function* (
  post: Post,
  me: string,
  state: KeyValues,
  history: boolean,
): Effect.fn.Return<InboundEvent, StoreError> {
  const { id, target, essay } = post;
  const key = `${target.id}/${id}`;
  if (target.kind === "channel" && !isChat(target.id)) return ignoredEvent(key, "a post in a notebook or a gallery");
  if (essay.kind === "/chat/notice") return ignoredEvent(key, "a notice from Tlon");
  const { cited, rest } = citationIn(post);
  const { text: words, ships } = readStory(rest);
  const text = Md.lines(words, filesOf(post));
  const citesElsewhere =
    Array.isArray(rest) && rest.filter(isCitation).some(({ block }) => block.cite.chan.nest !== target.id);
  const inSharedThread = target.kind !== "direct" && target.threadId !== undefined;
  const takesPart = inSharedThread && (yield* state.get(threadKey(target), Schema.Boolean)) === true;
  return {
    kind: "message",
    key,
    message: {
      id,
      target,
      sender: senderOf(post, me),
      text,
      textForAgent: ships.has(me) && text.startsWith(me) ? text.slice(me.length).replace(/^[,:]?\s*/, "") : undefined,
      mentioned: ships.has(me) || takesPart,
      unreadable: text === "" && cited === undefined ? "a kind of Tlon message that is not supported" : undefined,
      quote: cited === undefined ? undefined : { messageId: cited, text: "" },
      omitted: citesElsewhere ? [OTHER_CHAT] : undefined,
      timestamp: essay.sent,
      history,
    },
  };
});
