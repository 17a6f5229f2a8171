import * as Effect from "effect/Effect";
import { type DeliveryError, isFinal, type MessageSendAdapter, maybeSent, type OutboundPart } from "../../sdk/index.js";
import { type Envelope, LEGACY } from "./envelope.js";
import { membersOf } from "./groups.js";
import type { Inboxes } from "./inboxes.js";
import type { Pool } from "./pool.js";

export const makeSend = (pool: Pool, inboxesOf: Inboxes, relays: ReadonlyArray<string>): MessageSendAdapter["send"] => {
  const publishToMembers = Effect.fnUntraced(function* ({
    target,
    prepared,
    inDoubt,
  }: OutboundPart): Effect.fn.Return<void, DeliveryError> {
    const { event, others = [] } = prepared as Envelope;
    const wraps = [event, ...others];
    const [failures, reached] = yield* Effect.partition(
      membersOf(target.id),
      (member, index) =>
        Effect.flatMap(target.nativeChannelId === LEGACY ? Effect.succeed(relays) : inboxesOf(member), (urls) =>
          pool.anyOf(urls, (relay) => relay.publish(wraps[index] ?? event)),
        ),
      { concurrency: "unbounded" },
    );
    const passing = failures.find((failure) => !isFinal(failure));
    const failure = passing ?? failures[0];
    if (failure === undefined) return;
    if (reached.length === 0) return yield* failure;
    // Those who have it get the same event again. It is repeated only once, so that one member cannot hold up the group.
    if (passing && !inDoubt)
      return yield* maybeSent(`A member of the group has not been reached yet: ${passing.message}`);
    yield* Effect.logWarning(`A group message did not reach ${failures.length} of its members: ${failure.message}`);
  });

  return Effect.fnUntraced(function* (part) {
    const { id, ownCopy } = part.prepared as Envelope;
    yield* publishToMembers(part);
    if (ownCopy) yield* pool.offer(relays, ownCopy);
    return { platformMessageId: id, replyToId: part.replyToId };
  });
};
