import { da } from "@urbit/aura";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  beforeSend,
  type CurrentConnection,
  type DeliveryError,
  type KeyValues,
  type MessageSendAdapter,
  type MessageTarget,
  notSent,
  type OutboundPart,
  shortKey,
} from "../../sdk/index.js";
import { readThread } from "./context.js";
import { authorOf, Entries, type Post, storedPosts } from "./posts.js";
import type { Ship } from "./ship.js";
import type { Poke } from "./source.js";
import { readStory, type Verse } from "./story.js";
import { dotted, messageIdIn, threadKey } from "./target.js";

const DAY_MS = 24 * 60 * 60_000;
const LOOKUP_POSTS = 200;

const Page = Schema.Struct({ posts: Entries });

/** `render.prepare` stored it. */
const sentOf = ({ prepared }: OutboundPart): number => prepared as number;

const storyOf = ({ data = [], attachment }: OutboundPart): ReadonlyArray<Verse> => {
  const words = data as ReadonlyArray<Verse>;
  if (attachment?.url === undefined) return words;
  const { kind, url, name } = attachment;
  const image = { src: url, alt: name ?? "", width: 0, height: 0 };
  return [
    ...words,
    kind === "image" ? { block: { image } } : { inline: [{ link: { href: url, content: name ?? url } }] },
  ];
};

/**
 * An id is a timestamp. The idempotency key supplies its sub-millisecond digits, so two nodes or runs never collide.
 */
const writId = (me: string, part: OutboundPart): string =>
  `${me}/${dotted(da.fromUnix(sentOf(part)) + BigInt(`0x${shortKey(part.key, 12)}`))}`;

export const makeSend = (ship: Ship, state: KeyValues, current: CurrentConnection<Poke>): MessageSendAdapter => {
  const name = Effect.mapError(ship.name, beforeSend);

  const joined = new Set<string>();

  /** Acts on a message of a DM or a group DM, or on a reply where a thread is given. */
  const inDirect = Effect.fnUntraced(function* (
    { kind, id: chat, threadId }: MessageTarget,
    id: string,
    delta: object,
  ): Effect.fn.Return<void, DeliveryError> {
    const diff = threadId === undefined ? { id, delta } : { id: threadId, delta: { reply: { id, meta: null, delta } } };
    const poke = yield* current.get;
    if (kind === "direct") return yield* poke("chat", "chat-dm-action-2", { ship: chat, diff });
    // The ship replaces this `uid` with one of its own.
    const inClub = (change: object): Effect.Effect<void, DeliveryError> =>
      poke("chat", "chat-club-action-2", { id: chat, diff: { uid: "0v4", delta: change } });
    // Accepting an invitation twice changes nothing.
    if (!joined.has(chat)) yield* Effect.mapError(inClub({ team: { ship: yield* name, ok: true } }), beforeSend);
    joined.add(chat);
    yield* inClub({ writ: diff });
  });

  const inChannel = ({ id: nest, threadId }: MessageTarget, action: object): Effect.Effect<void, DeliveryError> => {
    const post = threadId === undefined ? action : { reply: { id: threadId, action } };
    return Effect.flatMap(current.get, (poke) =>
      poke("channels", "channel-action-2", { channel: { nest, action: { post } } }),
    );
  };
  const recent = (target: MessageTarget): Effect.Effect<Array<Post>, DeliveryError> =>
    target.threadId === undefined
      ? Effect.map(ship.scry(`/channels/v5/${target.id}/posts/newest/${LOOKUP_POSTS}/outline`, Page), ({ posts }) =>
          Object.values(posts).flatMap((post) => storedPosts(target.id, post)),
        )
      : readThread(ship, target, target.threadId);

  return {
    needsSource: true,
    send: Effect.fnUntraced(function* (part) {
      const { target } = part;
      const { threadId } = target;
      const author = yield* name;
      const reply = { content: storyOf(part), author, sent: sentOf(part), blob: null };
      const essay = threadId === undefined ? { ...reply, kind: "/chat", meta: null } : reply;
      // In a channel, the host ship assigns the id later.
      if (target.kind === "channel") return yield* Effect.as(inChannel(target, { add: essay }), { threadId });
      const id = writId(author, part);
      yield* inDirect(target, id, { add: { [threadId === undefined ? "essay" : "reply-essay"]: essay, time: null } });
      return { platformMessageId: id, threadId };
    }),

    react: Effect.fnUntraced(function* ({ target }, { messageId, emoji: react }) {
      const id = messageIdIn(target, messageId);
      if (id === undefined) return yield* notSent("not_found", "That is no Tlon message id", { missing: "message" });
      const at = id === target.threadId ? { ...target, threadId: undefined } : target;
      const me = yield* name;
      yield* target.kind !== "channel"
        ? inDirect(at, id, { "add-react": { author: me, react } })
        : inChannel(at, { "add-react": { id, ship: me, react } });
    }),

    // A post that is still on its way to the host is not in the history yet.
    recovery: ({ target }) => (target.kind !== "channel" ? { keyWindowMs: 7 * DAY_MS } : { lookup: "presence" }),
    reconcileUnknownSend: (part) =>
      Effect.map(Effect.all([name, recent(part.target)]), ([me, posts]) => {
        const { text } = readStory(storyOf(part));
        const found = posts.find(
          (post) =>
            authorOf(post) === me && post.essay.sent === sentOf(part) && readStory(post.essay.content).text === text,
        );
        return found
          ? { status: "sent", receipt: { platformMessageId: found.id, threadId: part.target.threadId } }
          : { status: "unresolved" };
      }),

    afterCommit: ({ target }) =>
      target.kind !== "direct" && target.threadId !== undefined
        ? state.set(threadKey(target), true, 30 * DAY_MS)
        : Effect.void,
  };
};
