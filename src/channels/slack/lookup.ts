// Finds a part in a conversation's history.
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { DeliveryError, OutboundPart, Reconciliation } from "../../sdk/index.js";
import type { WebApi } from "./api.js";
import type { Files } from "./files.js";

const MAX_PAGES = 25;

const Text = Schema.optional(Schema.String);
const Posted = Schema.Struct({
  ts: Schema.String,
  thread_ts: Text,
  user: Text,
  metadata: Schema.optional(Schema.Struct({ event_payload: Schema.optional(Schema.Unknown) })),
  files: Schema.optional(Schema.Array(Schema.Struct({ id: Text }))),
});
const Page = Schema.Struct({
  messages: Schema.Array(Posted),
  has_more: Schema.optional(Schema.Boolean),
  response_metadata: Schema.optional(Schema.Struct({ next_cursor: Text })),
});

export const lookUp = Effect.fnUntraced(function* (
  api: WebApi,
  files: Files,
  part: OutboundPart,
): Effect.fn.Return<Reconciliation, DeliveryError> {
  const channel = yield* api.channelOf(part.target);
  const fileIds = part.attachment ? yield* files.attempted(part) : [];
  const oldest = (api.clock.before(part.firstAttemptAt) / 1000).toFixed(6);

  const idIn = (message: typeof Posted.Type): string | undefined => {
    // Any app can copy an idempotency key into its own post, so the author is checked too.
    if (message.user !== api.self()) return undefined;
    const payload = message.metadata?.event_payload;
    if (Predicate.hasProperty(payload, "key") && payload.key === part.key) return message.ts;
    return message.files?.find(({ id = "" }) => fileIds.includes(id))?.id;
  };

  const search = Effect.fnUntraced(function* (ts: string | undefined): Effect.fn.Return<Reconciliation, DeliveryError> {
    const method = ts === undefined ? "conversations.history" : "conversations.replies";
    let cursor: string | undefined;
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      const page = yield* api.call(
        method,
        { channel, ts, oldest, cursor, limit: 200, include_all_metadata: true },
        Page,
      );
      const platformMessageId = page.messages.map(idIn).find(Predicate.isNotUndefined);
      if (platformMessageId) return { status: "sent", receipt: { platformMessageId, threadId: ts } };
      // A post under a reply goes to that reply's thread.
      const root = page.messages.find((message) => message.ts === ts)?.thread_ts;
      if (root !== undefined && root !== ts) return yield* search(root);
      cursor = page.response_metadata?.next_cursor;
      if (!cursor) return { status: page.has_more ? "unresolved" : "not_sent" };
    }
    return { status: "unresolved" };
  });

  // Slack puts a post for a thread that is gone into the conversation itself.
  return yield* Effect.catchIf(
    search(part.target.threadId),
    (error) => error.missing === "thread",
    () => search(undefined),
  );
});
