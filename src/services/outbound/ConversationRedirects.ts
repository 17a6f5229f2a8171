import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { MessageTarget } from "../../domain/message/Message.js";
import type { Account } from "../account/Account.js";
import type { Change } from "../ports/store/Change.js";
import type { StoreError } from "../ports/store/StoreError.js";
import { Values } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";

/** Conversations that their platform has given a new id. */
export interface ConversationRedirects {
  readonly follow: (target: MessageTarget) => MessageTarget;
  /** False for a move that would lead back to where it began. */
  readonly isProgress: (from: string, to: string) => boolean;
  readonly remember: (from: string, to: string) => Change;
}

/** A redirect past this many is not loaded, and costs one refused request to learn again. */
const MAX_MOVES = 10_000;

const Redirects = valueTable("moved", Schema.String);

export const loadRedirects = Effect.fnUntraced(function* (
  account: Account,
): Effect.fn.Return<ConversationRedirects, StoreError, Values> {
  const table = Redirects.partition(account.id, account.channel);
  const stored = yield* table.list(yield* Values, MAX_MOVES);
  const redirects = new Map(stored.map(({ key, value }) => [key, value]));
  return {
    follow: (target) => {
      const id = redirects.get(target.id);
      return id === undefined ? target : { ...target, id };
    },
    isProgress: (from, to) => from !== to && !redirects.has(to),
    remember: (from, to) => {
      redirects.set(from, to);
      return table.put(from, to);
    },
  };
});
