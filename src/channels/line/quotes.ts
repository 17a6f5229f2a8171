// LINE quotes a message by a token and not by its id, so the token of each message is kept.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { KeyValues } from "../../sdk/index.js";

const KEPT_MS = 14 * 24 * 60 * 60_000;

const Quotable = Schema.Struct({ token: Schema.String, own: Schema.Boolean });
type Quotable = typeof Quotable.Type;

/** Store errors are swallowed here, since a missing quote should not fail a message. */
export interface Quotes {
  readonly keep: (chatId: string, messageId: string, quotable: Quotable) => Effect.Effect<void>;
  readonly find: (chatId: string, messageId: string | undefined) => Effect.Effect<Quotable | undefined>;
}

export const makeQuotes = (state: KeyValues): Quotes => ({
  keep: (chatId, messageId, quotable) => Effect.ignore(state.set(`quote:${chatId}:${messageId}`, quotable, KEPT_MS)),
  find: (chatId, messageId) =>
    messageId === undefined
      ? Effect.succeed(undefined)
      : Effect.orElseSucceed(state.get(`quote:${chatId}:${messageId}`, Quotable), () => undefined),
});
