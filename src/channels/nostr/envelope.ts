// Sealing and opening direct messages. The library's own wrappers read the system clock, so events are dated here.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Random from "effect/Random";
import * as Schema from "effect/Schema";
import * as nip04 from "nostr-tools/nip04";
import { npubEncode } from "nostr-tools/nip19";
import { encrypt, getConversationKey } from "nostr-tools/nip44";
import { unwrapEvent } from "nostr-tools/nip59";
import { finalizeEvent, generateSecretKey, getEventHash, getPublicKey, type NostrEvent } from "nostr-tools/pure";
import { decodeEvent, type InboundEvent, ignoredEvent, Md, type OutboundPart, shortKey } from "../../sdk/index.js";

export const Kind = {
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
const MAX_DELETED = 100;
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
  /** The same message wrapped for the sender, so that its other clients show it. */
  readonly ownCopy?: NostrEvent;
}

export interface Signer {
  readonly pubkey: string;
  readonly sign: (kind: number, tags: Array<Array<string>>) => Effect.Effect<NostrEvent>;
  readonly seal: (part: OutboundPart) => Effect.Effect<Envelope>;
  /** The event's signature must have been checked. */
  readonly open: (event: NostrEvent) => InboundEvent;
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

  const toEvent = (rumor: typeof Rumor.Type, legacy: boolean, id: string): InboundEvent => {
    const isSelf = rumor.pubkey === pubkey;
    const recipients = new Set(tagValues(rumor, "p").filter((key) => key !== rumor.pubkey));
    if (isSelf) return ignoredEvent(id, "the account's own message");
    const referred = tagValues(rumor, "e");
    if (rumor.kind === Kind.deletion)
      return {
        kind: "delete",
        key: id,
        chatId: rumor.pubkey,
        senderId: rumor.pubkey,
        messageIds: referred.slice(0, MAX_DELETED),
      };
    const isFile = rumor.kind === Kind.file;
    if (!legacy && !isFile && rumor.kind !== Kind.message)
      return ignoredEvent(id, `a wrapped event of kind ${rumor.kind}`);
    // Group messages are ignored: a reply to the sender alone would go to a different conversation.
    if (!legacy && !(recipients.size === 1 && recipients.has(pubkey)))
      return ignoredEvent(id, "not for this account alone");
    return {
      kind: "message",
      key: id,
      message: {
        id,
        target: { kind: "direct", id: rumor.pubkey, nativeChannelId: legacy ? LEGACY : undefined },
        sender: { id: rumor.pubkey, aliases: [npubEncode(rumor.pubkey)] },
        text: isFile ? "" : Md.lines(tagValues(rumor, "subject")[0], rumor.content),
        textForCommands: isFile ? undefined : rumor.content,
        // The file is on a server that its sender chose, and Waybill fetches no such address.
        unreadable: isFile
          ? `an encrypted file (${tagValues(rumor, "file-type")[0]?.slice(0, 100) ?? "of unknown type"})`
          : undefined,
        quote: referred[0] === undefined ? undefined : { messageId: referred[0], text: "" },
        timestamp: rumor.created_at * 1000,
      },
    };
  };

  return {
    pubkey,
    sign: (kind, tags) =>
      Effect.map(nowInSeconds, (created_at) => finalizeEvent({ kind, tags, created_at, content: "" }, secretKey)),

    seal: Effect.fnUntraced(function* ({ target, text, replyToId, index, key }) {
      // Clients sort by the second, so parts need seconds of their own.
      const created_at = (yield* nowInSeconds) + index;
      const tags = [["p", target.id], ...(replyToId && /^[0-9a-f]{64}$/.test(replyToId) ? [["e", replyToId]] : [])];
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
      return { id: rumor.id, event: yield* wrap(rumor, target.id), ownCopy: yield* wrap(rumor, pubkey) };
    }),

    open: (event) => {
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
        toEvent(rumor, legacy, legacy ? event.id : getEventHash(rumor)),
      );
    },
  };
};
