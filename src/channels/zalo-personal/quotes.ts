// Zalo wants the whole original back in order to quote it, but a caller names it by its id alone.
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { type InboundMessage, type KeyValues, type OutboundPart, type Receiver, setBounded } from "../../sdk/index.js";

const MAX_REMEMBERED = 1000;
const KEPT_MS = 14 * 24 * 60 * 60_000;

const Fields = Schema.Record({ key: Schema.String, value: Schema.Unknown });

/** Store errors are swallowed here, since a missing quote should not fail a message. */
export interface Quotes {
  /** For the source to call when it starts. */
  readonly readFrom: (receiver: Receiver) => void;
  /** For the source to call with each message, the account's own too. */
  readonly see: (message: InboundMessage) => Effect.Effect<void>;
  /** Keeps the text of a sent message. Its other fields come later, in its echo. */
  readonly keepSent: (id: string, part: OutboundPart) => Effect.Effect<void>;
  readonly find: (chatId: string, id: string) => Effect.Effect<unknown>;
}

export const makeQuotes = (state: KeyValues): Quotes => {
  const recent = new Map<string, unknown>();
  let inbox: Receiver | undefined;
  return {
    readFrom: (receiver) => {
      inbox = receiver;
    },
    see: ({ id, target, sender, replyContext }) =>
      Effect.suspend(() => {
        const key = `${target.id}/${id}`;
        const isNew = !recent.has(key);
        setBounded(recent, key, replyContext, MAX_REMEMBERED);
        // The inbox keeps other people's messages, and not the account's own.
        return isNew && sender.isSelf && Predicate.isRecord(replyContext)
          ? Effect.ignore(state.set(`echo:${key}`, { ...replyContext, content: undefined }, KEPT_MS))
          : Effect.void;
      }),
    keepSent: (id, { target, text, message }) =>
      Effect.ignore(state.set(`text:${target.id}/${id}`, text, KEPT_MS, message)),
    find: Effect.fnUntraced(
      function* (chatId: string, id: string) {
        const key = `${chatId}/${id}`;
        if (recent.has(key)) return recent.get(key);
        const [stored] = inbox ? yield* inbox.storedBetween(key, key) : [];
        if (stored) return stored.replyContext;
        const [echo, content] = [
          yield* state.get(`echo:${key}`, Fields),
          yield* state.get(`text:${key}`, Schema.String),
        ];
        return echo && content ? { ...echo, content } : undefined;
      },
      Effect.orElseSucceed(() => undefined),
    ),
  };
};
