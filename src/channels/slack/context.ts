// Looks up what an event gives only by id: a thread's earlier messages, and the names of people and channels.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  isFinal,
  lenient,
  Md,
  type MessageQuote,
  type MessageReceiveAdapter,
  memoizeByKey,
} from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import { contentOf, isSpeech, type Post, senderOf } from "./content.js";
import { readPage } from "./history.js";

/** The most that Slack allows. The core's deadline ends the reading of a thread that is too long. */
const THREAD_PAGE_SIZE = 1000;
const MAX_NAMES_PER_MESSAGE = 10;
const NAMES_TIMEOUT_MS = 1000;
const REFERENCE = /(?<![\w/])(@[UW]|#[CG])[A-Z0-9]{2,20}\b/g;

const Text = lenient(Schema.String);
const Named = Schema.Struct({
  name: Text,
  real_name: Text,
  profile: lenient(Schema.Struct({ display_name: Text, real_name: Text })),
});
const Info = Schema.Struct({ user: lenient(Named), channel: lenient(Named) });

const asQuote = (post: Post, self: string): MessageQuote => {
  const { text, attachments, forwards } = contentOf(post, self);
  // The author of a shared message may be someone whose words must not be shown.
  const shared = forwards && Md.describe("A shared message, not shown here");
  return { messageId: post.ts, text: Md.lines(text, shared), sender: senderOf(post, self), attachments };
};

export const makeContext = (api: WebApi): Pick<MessageReceiveAdapter, "fetchThread" | "fetchName" | "preflight"> => {
  const lookUp = memoizeByKey((id) =>
    (/^[UW]/.test(id)
      ? api.call("users.info", { user: id }, Info)
      : api.call("conversations.info", { channel: id }, Info)
    ).pipe(
      Effect.map(
        ({ user, channel }) =>
          user?.profile?.real_name || user?.real_name || user?.profile?.display_name || (user ?? channel)?.name,
      ),
      Effect.catchIf(isFinal, () => Effect.succeed(undefined)),
    ),
  );
  const nameOf = (id: string): Effect.Effect<string | undefined, DeliveryError> =>
    /^[UWCG]/.test(id) && api.hasScope(/^[UW]/.test(id) ? "users:read" : "channels:read")
      ? lookUp(id)
      : Effect.succeed(undefined);

  return {
    fetchName: ({ id }) => nameOf(id),

    // Slack pages a thread from its start, and repeats the first message on each page.
    fetchThread: Effect.fnUntraced(function* ({ id: latest, target }, limit) {
      const { id: channel, threadId: ts } = target;
      const earlier = new Map<string, Post>();
      let cursor: string | undefined;
      do {
        const page = yield* readPage(api, "conversations.replies", {
          channel,
          ts,
          latest,
          cursor,
          limit: THREAD_PAGE_SIZE,
        });
        for (const post of page.posts) if (isSpeech(post) && post.ts < latest) earlier.set(post.ts, post);
        cursor = page.next;
      } while (cursor);
      const posts = [...earlier.values()];
      return posts
        .filter((post, index) => post.ts === ts || index >= posts.length - limit)
        .map((post) => asQuote(post, api.self() ?? ""));
    }),

    // Adds names to the mentions in a message for the bot. Most have none, and wait for nothing.
    preflight: ({ kind, message }) => {
      const text = message.textForAgent ?? message.text;
      const isForBot = kind === "message" && (message.mentioned || message.target.kind === "direct");
      const references = isForBot ? text.match(REFERENCE) : null;
      if (references === null) return Effect.succeed(undefined);
      const names = new Map<string, string | undefined>();
      return Effect.forEach(
        [...new Set(references)].slice(0, MAX_NAMES_PER_MESSAGE),
        (it) => Effect.ignore(Effect.map(nameOf(it.slice(1)), (name) => names.set(it, name))),
        { concurrency: "unbounded" },
      ).pipe(
        Effect.timeoutOption(NAMES_TIMEOUT_MS),
        Effect.map(() => {
          const named = (it: string): string => (names.get(it) ? `${it[0]}${names.get(it)} (${it.slice(1)})` : it);
          return { message: { ...message, textForAgent: text.replace(REFERENCE, named) } };
        }),
      );
    },
  };
};
