import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import { npubEncode } from "nostr-tools/nip19";
import {
  AccountHost,
  type ChannelDefinition,
  defineChannelMessageAdapter,
  directBy,
  Http,
  type MessageTarget,
} from "../../sdk/index.js";
import { NostrConfig } from "./config.js";
import { LEGACY, makeSigner } from "./envelope.js";
import { downloadFile } from "./files.js";
import { groupOf, isGroupAddress, MAX_MEMBERS, membersOf } from "./groups.js";
import { makeInboxes, relayAddress } from "./inboxes.js";
import { readPublicKey, readSecretKey } from "./keys.js";
import { makePool } from "./pool.js";
import { findName } from "./profiles.js";
import { makeSend, publishTo } from "./send.js";
import { makeSource } from "./source.js";
import { makeUnreached } from "./unreached.js";

const resolveTarget = (to: string, nip04: boolean): MessageTarget | string => {
  if (isGroupAddress(to))
    return groupOf(membersOf(to)) ?? `A Nostr group is group: and 2 to ${MAX_MEMBERS} public keys, separated by commas`;
  const legacy = to.startsWith(`${LEGACY}:`);
  if (legacy && !nip04) return "This account does not use NIP-04: set nip04: true, or leave out the nip04: prefix";
  const id = readPublicKey(to.replace(/^(nip04|nostr):/, ""));
  if (id === undefined) return "A Nostr address is a public key: npub1… or 64 hex digits";
  return { kind: "direct", id, nativeChannelId: legacy ? LEGACY : undefined };
};

const nostr: ChannelDefinition<NostrConfig, typeof NostrConfig.Encoded> = defineChannelMessageAdapter({
  id: "nostr",
  label: "Nostr",
  config: NostrConfig,
  capabilities: {
    // Two layers of padding and base64 nearly triple this, and many relays stop at 64 kB.
    text: { maxLength: 8000, unit: "bytes" },
    threads: { reply: true },
    // An event's id is its hash, so a retry is deduplicated for as long as relays accept the event.
    delivery: { keyWindowMs: 7 * 24 * 60 * 60_000 },
    origin: "registry",
  },
  make: Effect.fnUntraced(function* ({ privateKey, nip04, ...config }) {
    const { state } = yield* AccountHost;
    const relays = Arr.dedupe(config.relays.map(relayAddress));
    const lookupRelays = Arr.difference(Arr.dedupe(config.lookupRelays.map(relayAddress)), relays);
    const signer = makeSigner(readSecretKey(Redacted.value(privateKey)) as Uint8Array);
    const http = yield* Http;
    const files = { servers: config.fileServers, secret: privateKey };
    const pool = yield* makePool(signer);
    const inboxesOf = yield* makeInboxes(pool, [...relays, ...lookupRelays]);
    const publish = publishTo(pool, inboxesOf);
    const unreached = makeUnreached(state, publish);
    return {
      login: Effect.as(
        pool.anyOf(relays, () => Effect.void),
        { identity: npubEncode(signer.pubkey) },
      ),
      send: { send: makeSend(pool, publish, unreached, relays), timeoutMs: 60_000 },
      receive: {
        source: makeSource({
          signer,
          pool,
          state,
          relays,
          lookupRelays,
          nip04,
          files,
          retryUnreached: unreached.retry,
        }),
        fetchName: ({ id }) => findName(pool, [...relays, ...lookupRelays], id),
        download: (attachment) => downloadFile(http, files, attachment),
      },
      render: { prepare: signer.seal },
      resolveTarget: (to) => resolveTarget(to, nip04),
      normalizeId: (id) => (isGroupAddress(id) ? groupOf(membersOf(id))?.id : readPublicKey(id)) ?? id,
      directTarget: directBy((to) => resolveTarget(to, nip04)),
      budgets: () => [{ key: "account", intervalMs: 500, burst: 10 }],
    };
  }),
});

export default nostr;
