// Comments on documents. A document is a conversation, and each comment with its replies is a thread.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  beforeSend,
  type DeliveryError,
  type InboundEvent,
  ignoredEvent,
  isFinal,
  maybe,
  notSent,
  type OutboundPart,
  type PartReceipt,
  path,
} from "../../sdk/index.js";
import { BAD_COMMENT_PARAMETER, hasCode } from "./errors.js";
import { commentsOn, type DocumentRef } from "./target.js";

const Text = maybe(Schema.String);
const MAX_PAGES = 10;

export const CommentNotice = Schema.Struct({
  comment_id: Schema.String,
  reply_id: Text,
  is_mentioned: maybe(Schema.Boolean),
  notice_meta: Schema.Struct({
    file_type: Schema.String,
    file_token: Schema.String,
    from_user_id: Schema.Struct({ open_id: Schema.String }),
  }),
});
type CommentNotice = typeof CommentNotice.Type;

const Element = Schema.Struct({
  text_run: maybe(Schema.Struct({ text: Schema.String })),
  docs_link: maybe(Schema.Struct({ url: Schema.String })),
});
const Replies = Schema.Struct({
  data: Schema.Struct({
    has_more: maybe(Schema.Boolean),
    page_token: Text,
    items: maybe(
      Schema.Array(
        Schema.Struct({ reply_id: Schema.String, content: Schema.Struct({ elements: Schema.Array(Element) }) }),
      ),
    ),
  }),
});
const Found = Schema.Struct({
  data: Schema.Struct({ items: maybe(Schema.Array(Schema.Struct({ is_whole: maybe(Schema.Boolean) }))) }),
});
const Written = Schema.Struct({ data: Schema.Struct({ reply_id: Text, comment_id: Text }) });

const repliesPath = (token: string, commentId: string): string =>
  path`/drive/v1/files/${token}/comments/${commentId}/replies`;

/** The event holds no text. A comment's text is stored as its first reply. */
const textOf = Effect.fnUntraced(function* (
  call: ApiClient,
  notice: CommentNotice,
): Effect.fn.Return<string | undefined, DeliveryError> {
  const { comment_id, reply_id, notice_meta: meta } = notice;
  let page_token: string | undefined;
  for (let page = 0; page < MAX_PAGES; page++) {
    const query = { file_type: meta.file_type, page_size: 100, page_token };
    const { data } = yield* call(
      { method: "GET", path: repliesPath(meta.file_token, comment_id), query, timeoutMs: 5000 },
      Replies,
    );
    const found = data.items?.find((item) => !reply_id || item.reply_id === reply_id);
    if (found)
      return found.content.elements
        .map((one) => one.text_run?.text ?? one.docs_link?.url ?? "")
        .join("")
        .trim();
    if (!data.has_more) break;
    page_token = data.page_token;
  }
  return undefined;
});

/** Fails when a retry may help, so that the event is not acknowledged and Feishu redelivers it. */
export const readComment = (
  call: ApiClient,
  notice: CommentNotice,
  botId: string,
): Effect.Effect<InboundEvent, DeliveryError> => {
  const { comment_id, reply_id, is_mentioned: mentioned, notice_meta: meta } = notice;
  const id = reply_id || comment_id;
  const key = `comment:${comment_id}:${id}`;
  const sender = { id: meta.from_user_id.open_id };
  if (sender.id === botId) return Effect.succeed(ignoredEvent(key, "the bot's own comment"));
  const target = {
    kind: "group",
    id: commentsOn({ type: meta.file_type, token: meta.file_token }),
    threadId: comment_id,
  } as const;
  return textOf(call, notice).pipe(
    Effect.filterOrFail(
      (text) => text !== undefined,
      () => notSent("transient", "A comment could not be read yet"),
    ),
    Effect.map((text): InboundEvent => ({ kind: "message", key, message: { id, target, sender, text, mentioned } })),
    Effect.catchIf(isFinal, (error) =>
      Effect.succeed(ignoredEvent(key, `a comment that cannot be read: ${error.message}`)),
    ),
  );
};

const isOnWholeDocument = (
  call: ApiClient,
  { type, token }: DocumentRef,
  commentId: string,
): Effect.Effect<boolean, DeliveryError> =>
  Effect.mapBoth(
    call(
      {
        method: "POST",
        path: path`/drive/v1/files/${token}/comments/batch_query`,
        query: { file_type: type },
        body: { json: { comment_ids: [commentId] } },
      },
      Found,
    ),
    { onFailure: beforeSend, onSuccess: ({ data }) => data.items?.[0]?.is_whole === true },
  );

export const writeComment = (
  call: ApiClient,
  { kind, text, attachment, buttons, target: { threadId } }: OutboundPart,
  { type, token }: DocumentRef,
): Effect.Effect<PartReceipt, DeliveryError> => {
  if (kind === "preview" || attachment) return notSent("permission", "A comment takes neither drafts nor files");
  if (buttons) return notSent("invalid_payload", "A comment has no buttons");
  const reply = { content: { elements: [{ type: "text_run", text_run: { text } }] } };
  const write = (to: string, json: object): Effect.Effect<PartReceipt, DeliveryError> =>
    Effect.map(call({ method: "POST", path: to, query: { file_type: type }, body: { json } }, Written), ({ data }) => ({
      platformMessageId: data.reply_id ?? data.comment_id,
      threadId: data.comment_id ?? threadId,
    }));
  const onWholeDocument = write(path`/drive/v1/files/${token}/comments`, { reply_list: { replies: [reply] } });
  if (threadId === undefined) return onWholeDocument;
  // A comment on the whole document cannot have replies, so it is answered with a new comment. This error has other
  // causes too.
  return Effect.catchIf(write(repliesPath(token, threadId), reply), hasCode(BAD_COMMENT_PARAMETER), (error) =>
    Effect.flatMap(isOnWholeDocument(call, { type, token }, threadId), (whole) => (whole ? onWholeDocument : error)),
  );
};
