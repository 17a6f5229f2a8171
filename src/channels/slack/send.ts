import * as Effect from "effect/Effect";
import { identity } from "effect/Function";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import {
  type DeliveryError,
  emojiName,
  type MessageOrigin,
  type MessageOriginAdapter,
  type MessageSendAdapter,
  type MessageTarget,
  notSent,
  type OutboundPart,
  type PartReceipt,
  type Reconciliation,
} from "../../sdk/index.js";
import { Done, type WebApi } from "./api.js";
import { type OrRespond, responseUrlOf } from "./commandReplies.js";
import { refusedAs } from "./errors.js";
import type { Files } from "./files.js";
import { lookUp } from "./lookup.js";
import { contentOf } from "./render.js";
import { recoveryIn } from "./scopes.js";

/** Slack drops metadata whose type has a dot in it. */
const EVENT_TYPE = "waybill_message";

/** The origin's fields and the part's idempotency key share one flat metadata payload. */
export const origin: MessageOriginAdapter = {
  encode: identity,
  decode: (payload) => (Predicate.isRecord(payload) ? Record.remove(payload, "key") : undefined),
};

const Posted = Schema.Struct({
  ts: Schema.String,
  message: Schema.optional(Schema.Struct({ thread_ts: Schema.optional(Schema.String) })),
});

/** An edit leaves the metadata as it is: a lookup must never take a draft for the part that replaces it. */
export const edit = (api: WebApi, part: OutboundPart, of: PartReceipt): Effect.Effect<PartReceipt, DeliveryError> =>
  api.channelOf(part.target).pipe(
    Effect.flatMap((channel) =>
      api.call("chat.update", { channel, ts: of.platformMessageId, attachments: [], ...contentOf(part) }, Done),
    ),
    Effect.as(of),
  );

export const remove = (api: WebApi, target: MessageTarget, of: PartReceipt): Effect.Effect<void, DeliveryError> =>
  of.platformMessageId?.startsWith("F")
    ? api.call("files.delete", { file: of.platformMessageId }, Done)
    : Effect.flatMap(api.channelOf(target), (channel) =>
        api.call("chat.delete", { channel, ts: of.platformMessageId }, Done),
      );

const post = Effect.fnUntraced(function* (
  api: WebApi,
  part: OutboundPart,
): Effect.fn.Return<PartReceipt, DeliveryError> {
  const { target } = part;
  const params = {
    channel: yield* api.channelOf(target),
    thread_ts: target.threadId,
    ...contentOf(part),
    metadata: { event_type: EVENT_TYPE, event_payload: { ...(part.metadata as MessageOrigin), key: part.key } },
  };
  const { ts, message } = yield* api.call("chat.postMessage", params, Posted);
  const receipt = { platformMessageId: ts, threadId: message ? message.thread_ts : target.threadId };
  if (target.threadId === undefined || receipt.threadId !== undefined) return receipt;
  // The thread is gone, and Slack has silently posted in the channel instead.
  return yield* Effect.matchEffect(remove(api, target, receipt), {
    onSuccess: () => notSent("not_found", "Slack has no such thread", { missing: "thread" }),
    onFailure: () => Effect.succeed(receipt),
  });
});

/** An ephemeral message cannot be changed or looked up, so its receipt has no id. */
const postPrivately = (api: WebApi, part: OutboundPart): Effect.Effect<PartReceipt, DeliveryError> => {
  const { target, message } = part;
  const params = { channel: target.id, thread_ts: target.threadId, user: message.privateTo, ...contentOf(part) };
  return Effect.as(api.call("chat.postEphemeral", params, Done), { threadId: target.threadId });
};

/** A post found outside its thread is deleted. The next attempt then fails because the thread is gone. */
const deleteMisplacedPost = (
  api: WebApi,
  { target, attachment }: OutboundPart,
  found: Reconciliation,
): Effect.Effect<Reconciliation, DeliveryError> =>
  found.status === "sent" && !attachment && target.threadId !== undefined && found.receipt.threadId === undefined
    ? Effect.as(remove(api, target, found.receipt), { status: "not_sent" })
    : Effect.succeed(found);

export const makeSend = (api: WebApi, files: Files, orRespond: OrRespond): MessageSendAdapter => ({
  send: (part) => {
    if (part.content) return files.share(part, part.content);
    const posted = part.message.privateTo === undefined ? post(api, part) : postPrivately(api, part);
    return Effect.catchAll(posted, (refusal) => orRespond(part, refusal));
  },
  edit: (part, of) => edit(api, part, of),
  delete: (target, of) => remove(api, target, of),
  react: ({ target }, { messageId, emoji }) =>
    Effect.flatMap(Effect.all({ name: emojiName(emoji), channel: api.channelOf(target) }), (params) =>
      api.call("reactions.add", { ...params, timestamp: messageId }, Done, { accept: refusedAs("already_reacted") }),
    ),
  reconcileUnknownSend: (part) =>
    Effect.flatMap(lookUp(api, files, part), (found) => deleteMisplacedPost(api, part, found)),
  recovery: (part) => {
    if (part.message.privateTo !== undefined) return {};
    const recovery = recoveryIn(api, part.target);
    // Not finding it proves nothing: Slack shares files asynchronously, and a response URL takes no metadata.
    return (part.attachment || responseUrlOf(part)) && recovery.lookup ? { lookup: "presence" } : recovery;
  },
});
