import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import {
  type ApiClient,
  type ApiRequest,
  type DeliveryError,
  type MessageSendAdapter,
  type MessageTarget,
  missingIs,
  notSent,
  type OutboundPart,
  type PartReceipt,
  path,
} from "../../sdk/index.js";
import { toBody } from "./content.js";
import { hasCode, isUnderReview, REPLY_WINDOW_CLOSED, SEQUENCE_USED } from "./errors.js";
import { guildBody } from "./guild.js";
import { replyOf } from "./replies.js";
import { chatPath, isInGuild } from "./target.js";

/** A message that is held for review has no id yet. */
const Sent = Schema.Union(Schema.Struct({ id: Schema.String }), Schema.Struct({ code: Schema.Number }));

export const recall = (
  api: ApiClient,
  target: MessageTarget,
  { platformMessageId: id }: PartReceipt,
): Effect.Effect<void, DeliveryError> =>
  id === undefined
    ? notSent("permission", "QQ gave this message no id, so it cannot be recalled")
    : Effect.mapError(
        api({ method: "DELETE", path: chatPath(target) + path`/messages/${id}` }, Schema.Unknown),
        missingIs("message"),
      );

export const makeSend = (api: ApiClient): MessageSendAdapter => {
  const post = (target: MessageTarget, body: ApiRequest["body"]): Effect.Effect<PartReceipt, DeliveryError> =>
    Effect.map(
      api({ method: "POST", path: `${chatPath(target)}/messages`, body, accept: isUnderReview }, Sent),
      (sent) => ("id" in sent ? { platformMessageId: sent.id } : {}),
    );

  /** A guild's replies have no sequence number, so QQ does not refuse a repeat. */
  const sendInGuild = Effect.fnUntraced(function* (part: OutboundPart): Effect.fn.Return<PartReceipt, DeliveryError> {
    const unprompted = post(part.target, guildBody(part, undefined));
    const reply = replyOf(part);
    if (reply === undefined || (yield* Clock.currentTimeMillis) >= reply.closesAt) return yield* unprompted;
    return yield* Effect.catchIf(
      post(part.target, guildBody(part, reply.messageId)),
      hasCode(REPLY_WINDOW_CLOSED),
      () => unprompted,
    );
  });

  return {
    refusesAttachment: ({ kind }, target) =>
      isInGuild(target) && kind !== "image" ? "A QQ guild takes no files but pictures" : undefined,
    recovery: (part) => {
      if (isInGuild(part.target)) return {};
      const left = (replyOf(part)?.closesAt ?? 0) - part.firstAttemptAt;
      return left > 0 ? { keyWindowMs: left } : {};
    },
    send: Effect.fnUntraced(function* (part) {
      if (isInGuild(part.target)) return yield* sendInGuild(part);
      const body = yield* toBody(api, part);
      const unprompted = post(part.target, { json: body });
      const reply = replyOf(part);
      if (reply === undefined || (yield* Clock.currentTimeMillis) >= reply.closesAt) return yield* unprompted;
      const asReply = post(part.target, { json: { ...body, msg_id: reply.messageId, msg_seq: reply.sequence } });
      // After an ambiguous attempt, a closed reply window does not say whether that attempt arrived, so the part is
      // held.
      return yield* part.inDoubt
        ? Effect.catchIf(asReply, hasCode(SEQUENCE_USED), () => Effect.succeed({}))
        : Effect.catchIf(asReply, hasCode(REPLY_WINDOW_CLOSED), () => unprompted);
    }),
    delete: (target, of) => recall(api, target, of),
  };
};
