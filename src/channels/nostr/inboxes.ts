// Where a person reads direct messages: the relays of their kind 10050 list, and nowhere else (NIP-17).
import * as Arr from "effect/Array";
import * as Cache from "effect/Cache";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import type { Filter } from "nostr-tools/filter";
import { type NostrEvent, verifyEvent } from "nostr-tools/pure";
import { type DeliveryError, notSent } from "../../sdk/index.js";
import { Kind, tagValues } from "./envelope.js";
import type { Pool } from "./pool.js";

const MAX_INBOXES = 5;
const PUBLIC_NAME = /^(?:[a-z0-9-]+\.)+(?!(?:localhost|local|internal|lan|home|arpa)$)[a-z][a-z0-9-]*$/;

/** Normalizes a relay URL. */
export const relayAddress = (url: string): string => new URL(url).href.replace(/\/+$/, "");

/** A stranger writes the list, so it must not steer the gateway into its own network. TLS guards against DNS tricks. */
const isPublic = (url: string): boolean => {
  const { protocol, hostname, username, hash } = new URL(url);
  return protocol === "wss:" && PUBLIC_NAME.test(hostname) && username === "" && hash === "";
};

export const listFilter = (pubkey: string): Filter & { limit: number } => ({
  kinds: [Kind.inboxRelays],
  authors: [pubkey],
  limit: 5,
});

/** A key's newest list, and why any relay did not answer. */
export const findList = (
  pool: Pool,
  urls: ReadonlyArray<string>,
  pubkey: string,
): Effect.Effect<{ readonly newest: NostrEvent | undefined; readonly failures: ReadonlyArray<DeliveryError> }> =>
  Effect.map(
    Effect.partition(urls, (url) => pool.use(url, (relay) => relay.query(listFilter(pubkey))), {
      concurrency: "unbounded",
    }),
    ([failures, lists]) => ({
      failures,
      newest: lists
        .flat()
        .sort((a, b) => b.created_at - a.created_at)
        .find(verifyEvent),
    }),
  );

export const relaysOn = (list: NostrEvent | undefined): ReadonlyArray<string> =>
  (list ? tagValues(list, "relay") : []).filter((url) => URL.canParse(url)).map(relayAddress);

export type Inboxes = (pubkey: string) => Effect.Effect<ReadonlyArray<string>, DeliveryError>;

export const makeInboxes = (pool: Pool, known: ReadonlyArray<string>): Effect.Effect<Inboxes> => {
  const lookup: Inboxes = Effect.fnUntraced(function* (pubkey) {
    const { newest, failures } = yield* findList(pool, known, pubkey);
    if (newest === undefined && failures[0]) {
      return yield* notSent("transient", `The recipient's relay list could not be read: ${failures[0].message}`);
    }
    const listed = relaysOn(newest);
    const usable = Arr.dedupe(listed.filter((url) => known.includes(url) || isPublic(url))).slice(0, MAX_INBOXES);
    if (usable.length > 0) return usable;
    const why = newest
      ? "The recipient lists no public wss:// relay for direct messages"
      : "The recipient has no list of relays for direct messages (kind 10050) on relays or lookupRelays";
    return yield* notSent("not_found", why, { missing: "conversation" });
  });
  return Effect.map(
    Cache.makeWith({ capacity: 10_000, lookup, timeToLive: (exit) => (Exit.isSuccess(exit) ? "10 minutes" : 0) }),
    (cache): Inboxes =>
      (pubkey) =>
        Effect.tapError(cache.get(pubkey), () => cache.invalidate(pubkey)),
  );
};
