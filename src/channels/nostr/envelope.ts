// Sealing and opening direct messages. The library's own wrappers read the system clock, so events are dated here.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Random from "effect/Random";
import * as Schema from "effect/Schema";
import * as nip04 from "nostr-tools/nip04";
import { encrypt, getConversationKey } from "nostr-tools/nip44";
import { unwrapEvent } from "nostr-tools/nip59";
import { finalizeEvent, generateSecretKey, getEventHash, getPublicKey, type NostrEvent } from "nostr-tools/pure";
import { decodeEvent, type InboundEvent, ignoredEvent, type OutboundPart, shortKey } from "../../sdk/index.js";
import { isGroupAddress, membersOf } from "./groups.js";

export const Kind = {
  profile: 0,
  legacyMessage: 4,
  deletion: 5,
  seal: 13,
  message: 14,
  file: 15,
  wrap: 1059,
  inboxRelays: 10050,
  auth: 22242,
};
/** Seals and wraps are dated up to this long ago, to hide when they were sent. */
export const BACKDATING_SECONDS = 2 * 24 * 60 * 60;
/** A target's `nativeChannelId` when the conversation uses NIP-04. */
export const LEGACY = "nip04";

export const nowInSeconds: Effect.Effect<number> = Effect.map(Clock.currentTimeMillis, (now) => Math.floor(now / 1000));

const list = <A>(item: Schema.Schema<A>): Schema.Schema<Array<A>> => Schema.mutable(Schema.Array(item));
const Rumor = Schema.Struct({
  pubkey: Schema.String,
  kind: Schema.Int,
  created_at: Schema.Int,
  tags: list(list(Schema.String)),
  content: Schema.String,
});
export type Rumor = typeof Rumor.Type;

export const isEvent: (value: unknown) => value is NostrEvent = Schema.is(
  Schema.Struct({ ...Rumor.fields, id: Schema.String, sig: Schema.String }),
);

export const tagValues = ({ tags }: Pick<NostrEvent, "tags">, name: string): Array<string> =>
  tags.flatMap(([tag, value]) => (tag === name && value !== undefined ? [value] : []));

/** What is stored before a part leaves, and published unchanged on every attempt. */
export interface Envelope {
  /** The id by which both ends know the message. */
  readonly id: string;
  readonly event: NostrEvent;
  /** In a group, `event` is for the first member, and these are for the others in order. */
  readonly others?: ReadonlyArray<NostrEvent>;
  /** The same message wrapped for the sender, so that its other clients show it. */
  readonly ownCopy?: NostrEvent;
}

export interface Signer {
  readonly pubkey: string;
  readonly sign: (kind: number, tags: Array<Array<string>>) => Effect.Effect<NostrEvent>;
  readonly seal: (part: OutboundPart) => Effect.Effect<Envelope>;
  /** The event's signature must have been checked. `read` gets what it holds, and that message's id. */
  readonly open: (event: NostrEvent, read: (rumor: Rumor, id: string) => InboundEvent) => InboundEvent;
}

export const makeSigner = (secretKey: Uint8Array): Signer => {
  const pubkey = getPublicKey(secretKey);

  const enclose = (inner: object, kind: number, key: Uint8Array, to: string): Effect.Effect<NostrEvent> =>
    Effect.zipWith(nowInSeconds, Random.nextIntBetween(0, BACKDATING_SECONDS), (now, ago) => {
      const content = encrypt(JSON.stringify(inner), getConversationKey(key, to));
      return finalizeEvent(
        { kind, content, created_at: Math.max(0, now - ago), tags: kind === Kind.wrap ? [["p", to]] : [] },
        key,
      );
    });
  const wrap = (rumor: object, to: string): Effect.Effect<NostrEvent> =>
    Effect.flatMap(enclose(rumor, Kind.seal, secretKey, to), (seal) =>
      enclose(seal, Kind.wrap, generateSecretKey(), to),
    );

  return {
    pubkey,
    sign: (kind, tags) =>
      Effect.map(nowInSeconds, (created_at) => finalizeEvent({ kind, tags, created_at, content: "" }, secretKey)),

    seal: Effect.fnUntraced(function* ({ target, text, replyToId, index, key }) {
      // Clients sort by the second, so parts need seconds of their own.
      const created_at = (yield* nowInSeconds) + index;
      const [first = target.id, ...rest] = membersOf(target.id);
      const tags = [
        ...[first, ...rest].map((member) => ["p", member]),
        ...(replyToId && /^[0-9a-f]{64}$/.test(replyToId) ? [["e", replyToId]] : []),
      ];
      if (target.nativeChannelId === LEGACY) {
        const content = nip04.encrypt(secretKey, target.id, text);
        const event = finalizeEvent({ kind: Kind.legacyMessage, created_at, tags, content }, secretKey);
        return { id: event.id, event };
      }
      // The id is a content hash, so without the idempotency key the same text twice in one second would be one
      // message.
      const unsigned = {
        pubkey,
        kind: Kind.message,
        created_at,
        tags: [...tags, ["part", shortKey(key, 16)]],
        content: text,
      };
      const rumor = { ...unsigned, id: getEventHash(unsigned) };
      const others = isGroupAddress(target.id)
        ? yield* Effect.forEach(rest, (member) => wrap(rumor, member))
        : undefined;
      return { id: rumor.id, event: yield* wrap(rumor, first), others, ownCopy: yield* wrap(rumor, pubkey) };
    }),

    open: (event, read) => {
      const legacy = event.kind === Kind.legacyMessage;
      const opened = Either.try((): unknown =>
        legacy
          ? { ...event, content: nip04.decrypt(secretKey, event.pubkey, event.content) }
          : unwrapEvent(event, secretKey),
      );
      if (Either.isLeft(opened))
        return ignoredEvent(event.id, "unreadable: it does not decrypt, or its seal is not its author's");
      // A rumor is unsigned, so its claimed id is not trusted.
      return decodeEvent(Rumor, event.id, opened.right, (rumor) =>
        // Wrapped, a kind 4 would be answered by NIP-04, which the account may not allow.
        !legacy && rumor.kind === Kind.legacyMessage
          ? ignoredEvent(event.id, "a wrapped event of kind 4")
          : read(rumor, legacy ? event.id : getEventHash(rumor)),
      );
    },
  };
};
