// A reply cites the message that it answers and a sequence number, and QQ rejects a repeated pair. Each part's number
// is stored, so the pair is an idempotency key while the reply window is open.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { KeyValues, MessageRenderAdapter, OutboundPart } from "../../sdk/index.js";
import { makeMutex } from "../../sdk/index.js";

const KEPT_MS = 24 * 60 * 60_000;

const ReplyWindow = Schema.Struct({ messageId: Schema.String, closesAt: Schema.Number });
export type ReplyWindow = typeof ReplyWindow.Type;
const isReplyWindow = Schema.is(ReplyWindow);

interface Reply extends ReplyWindow {
  readonly sequence: number;
}

const PartKeys = Schema.Array(Schema.String);

export const windowOf = ({ relation }: OutboundPart["message"]): ReplyWindow | undefined =>
  relation && "context" in relation && isReplyWindow(relation.context) ? relation.context : undefined;

export const replyOf = ({ prepared }: OutboundPart): Reply | undefined => prepared as Reply | undefined;

export const makeSequenceAllocator = (state: KeyValues): MessageRenderAdapter["prepare"] => {
  const oneAtATime = makeMutex();
  return ({ key, message }) => {
    const window = windowOf(message);
    if (window === undefined) return Effect.void;
    const name = `replies:${window.messageId}`;
    return Effect.gen(function* () {
      const before = (yield* state.get(name, PartKeys)) ?? [];
      const keys = before.includes(key) ? before : [...before, key];
      if (keys !== before) yield* state.set(name, keys, KEPT_MS);
      return { ...window, sequence: keys.indexOf(key) + 1 } satisfies Reply;
    }).pipe(oneAtATime);
  };
};
