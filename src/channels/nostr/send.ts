import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import { type DeliveryError, isFinal, type MessageSendAdapter, maybeSent, type OutboundPart } from "../../sdk/index.js";
import { type Envelope, LEGACY } from "./envelope.js";
import { membersOf } from "./groups.js";
import type { Inboxes } from "./inboxes.js";
import type { Pool } from "./pool.js";
import type { Publish, Unreached } from "./unreached.js";

export const publishTo =
  (pool: Pool, inboxesOf: Inboxes): Publish =>
  (member, event) =>
    Effect.flatMap(inboxesOf(member), (urls) => pool.anyOf(urls, (relay) => relay.publish(event)));

export const makeSend = (
  pool: Pool,
  publish: Publish,
  unreached: Unreached,
  relays: ReadonlyArray<string>,
): MessageSendAdapter["send"] => {
  /** Gives the members who will never get it. */
  const publishToMembers = Effect.fnUntraced(function* ({
    target,
    message,
    prepared,
  }: OutboundPart): Effect.fn.Return<ReadonlyArray<string>, DeliveryError> {
    const { event, others = [] } = prepared as Envelope;
    if (target.nativeChannelId === LEGACY)
      return yield* Effect.as(
        pool.anyOf(relays, (relay) => relay.publish(event)),
        [],
      );
    const [missed, reached] = yield* Effect.partition(
      membersOf(target.id),
      (member, index) => {
        const wrap = others[index - 1] ?? event;
        return Effect.mapError(publish(member, wrap), (failure) => ({ member, wrap, failure }));
      },
      { concurrency: "unbounded" },
    );
    const [refused, passing] = Arr.partition(missed, ({ failure }) => !isFinal(failure));
    const first = passing[0] ?? refused[0];
    if (first && reached.length === 0) return yield* first.failure;
    // If this fails, those who have it get the same event again.
    yield* Effect.mapError(
      Effect.forEach(passing, ({ member, wrap }) => unreached.add(member, wrap, message)),
      (error) => maybeSent(`A member of the group has not been reached yet: ${error.message}`),
    );
    if (refused[0])
      yield* Effect.logWarning(
        `A group message did not reach ${refused.length} of its members: ${refused[0].failure.message}`,
      );
    return refused.map(({ member }) => member);
  });

  return Effect.fnUntraced(function* (part) {
    const { id, ownCopy } = part.prepared as Envelope;
    const undelivered = yield* publishToMembers(part);
    if (ownCopy) yield* pool.offer(relays, ownCopy);
    return {
      platformMessageId: id,
      replyToId: part.replyToId,
      raw: undelivered.length > 0 ? { undelivered } : undefined,
    };
  });
};
