import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  beforeSend,
  type DeliveryError,
  emojiName,
  isFinal,
  type MessageLiveAdapter,
  type MessageSendAdapter,
  type OutboundPart,
  type PartReceipt,
  path,
  shortKey,
} from "../../sdk/index.js";
import { type Server, WithId } from "./api.js";
import { attachmentsOf } from "./cards.js";
import type { MattermostConfig } from "./config.js";

const Uploaded = Schema.Struct({ file_infos: Schema.NonEmptyArray(WithId) });
const isKeyed = Schema.is(
  Schema.Struct({ user_id: Schema.String, props: Schema.Struct({ waybill_key: Schema.String }) }),
);

/** The `editToken` of a post that has had an attachment, which an edit must then replace. */
const WITH_ATTACHMENT = "attachment";

const receiptOf = ({ target, card, buttons, selects }: OutboundPart, id: string): PartReceipt => ({
  platformMessageId: id,
  threadId: target.threadId,
  editToken: (card ?? buttons ?? selects) && WITH_ATTACHMENT,
});

const withUsernames = (server: Server, { text, mentions = [] }: OutboundPart): Effect.Effect<string, DeliveryError> =>
  Effect.reduce(
    mentions.filter((id) => text.includes(`<@${id}>`)),
    text,
    (message, id) =>
      server.call({ method: "GET", path: path`/users/${id}` }, Schema.Struct({ username: Schema.String })).pipe(
        Effect.map(({ username }) => `@${username}`),
        Effect.catchIf(isFinal, () => Effect.succeed(`@\u200b${id}`)),
        Effect.mapBoth({ onFailure: beforeSend, onSuccess: (mention) => message.replaceAll(`<@${id}>`, mention) }),
      ),
  );

const find = Effect.fnUntraced(function* (
  server: Server,
  part: OutboundPart,
): Effect.fn.Return<PartReceipt | undefined, DeliveryError> {
  const bot = yield* server.bot;
  const posts = yield* server.postsBackTo(
    yield* server.channelOf(part.target),
    server.clock.before(part.firstAttemptAt),
  );
  // Anyone can copy an idempotency key into their own post, so the author is checked too.
  const found = posts.find((post) => isKeyed(post) && post.user_id === bot.id && post.props.waybill_key === part.key);
  return found && receiptOf(part, found.id);
});

const upload = (
  server: Server,
  channel: string,
  content: Blob,
  name = "file",
): Effect.Effect<string, DeliveryError> => {
  const multipart = new FormData();
  multipart.set("channel_id", channel);
  multipart.set("files", content, name);
  return Effect.mapBoth(server.call({ method: "POST", path: "/files", body: { multipart } }, Uploaded), {
    onFailure: beforeSend,
    onSuccess: ({ file_infos: [file] }) => file.id,
  });
};

const post = Effect.fnUntraced(function* (
  server: Server,
  config: MattermostConfig,
  part: OutboundPart,
): Effect.fn.Return<PartReceipt, DeliveryError> {
  // The server deduplicates in memory, so a restart that lost our response may have lost the idempotency key too.
  const earlier = part.inDoubt ? yield* Effect.mapError(find(server, part), beforeSend) : undefined;
  if (earlier) return earlier;
  const bot = yield* server.bot;
  const channel = yield* server.channelOf(part.target);
  const json = {
    channel_id: channel,
    root_id: part.target.threadId,
    message: yield* withUsernames(server, part),
    file_ids: part.content && [yield* upload(server, channel, part.content, part.attachment?.name)],
    // All of a server's users share one cache of these.
    pending_post_id: `${bot.id}:${shortKey(part.key, 32)}`,
    props: { waybill_key: part.key, waybill_origin: part.metadata, attachments: attachmentsOf(config, part, channel) },
  };
  const { id } = yield* server.call({ method: "POST", path: "/posts", body: { json } }, WithId);
  return receiptOf(part, id);
});

const routeOf = ({ platformMessageId = "" }: PartReceipt): string => path`/posts/${platformMessageId}`;

const WithProps = Schema.Struct({ channel_id: Schema.String, props: Schema.Object });

/** A patch without `props` leaves them as they are, and one with them replaces them all. */
const edit = Effect.fnUntraced(function* (
  server: Server,
  config: MattermostConfig,
  part: OutboundPart,
  of: PartReceipt,
): Effect.fn.Return<PartReceipt, DeliveryError> {
  const editToken = receiptOf(part, "").editToken ?? of.editToken;
  const current = editToken ? yield* server.call({ method: "GET", path: routeOf(of) }, WithProps) : undefined;
  const props = current && { ...current.props, attachments: attachmentsOf(config, part, current.channel_id) ?? [] };
  const json = { message: yield* withUsernames(server, part), props };
  yield* server.call({ method: "PUT", path: `${routeOf(of)}/patch`, body: { json } }, Schema.Unknown);
  return { ...of, editToken };
});

export const makeSend = (server: Server, config: MattermostConfig): MessageSendAdapter => ({
  // Short, so that a retry fits in the idempotency key's 30-second window.
  timeoutMs: 12_000,
  send: (part) => post(server, config, part),
  edit: (part, of) => edit(server, config, part, of),
  delete: (_, of) => server.call({ method: "DELETE", path: routeOf(of) }, Schema.Unknown),
  react: Effect.fnUntraced(function* (_, { messageId, emoji }) {
    const json = {
      user_id: (yield* server.bot).id,
      post_id: messageId,
      emoji_name: yield* emojiName(emoji, "mattermost"),
    };
    yield* server.call({ method: "POST", path: "/reactions", body: { json } }, Schema.Unknown);
  }),
  reconcileUnknownSend: (part) =>
    Effect.map(find(server, part), (receipt) => (receipt ? { status: "sent", receipt } : { status: "not_sent" })),
});

export const makeLive = (server: Server): MessageLiveAdapter => ({
  typing: ({ target }) =>
    Effect.flatMap(server.channelOf(target), (channel_id) =>
      server.call(
        { method: "POST", path: "/users/me/typing", body: { json: { channel_id, parent_id: target.threadId } } },
        Schema.Unknown,
      ),
    ),
});
