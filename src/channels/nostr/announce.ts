// People find the account through its relay list. A new list replaces the old one everywhere, so check before
// publishing.
import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import * as Schema from "effect/Schema";
import type { KeyValues } from "../../sdk/index.js";
import { Kind, type Signer } from "./envelope.js";
import { findList, relaysOn } from "./inboxes.js";
import type { Pool } from "./pool.js";

const RETRY_EVERY = "5 minutes";

export interface RelayAccount {
  readonly signer: Signer;
  readonly pool: Pool;
  readonly state: KeyValues;
  readonly relays: ReadonlyArray<string>;
  readonly lookupRelays: ReadonlyArray<string>;
}

const madeHere = (id: string): string => `list:${id}`;

/** Publishes `relays` as the key's list, unless it has one that another program made. */
export const announce = ({ signer, pool, state, relays, lookupRelays }: RelayAccount): Effect.Effect<void> =>
  Effect.gen(function* () {
    const known = [...relays, ...lookupRelays];
    const { newest, failures } = yield* findList(pool, known, signer.pubkey);
    const listed = relaysOn(newest);
    if (newest && !(yield* state.get(madeHere(newest.id), Schema.Boolean))) {
      if (listed.some((url) => relays.includes(url))) return;
      return yield* Effect.logWarning(
        "The key's list of relays for direct messages (kind 10050) names none of relays, so people's messages " +
          "will not arrive. Add one of the listed relays to the config, or change the list in a Nostr client.",
      );
    }
    const current = newest && listed.join() === relays.join() ? newest : undefined;
    // An unreachable relay may hold the only copy of an existing list.
    const unreachable = failures.find(({ kind }) => kind !== "permission");
    if (unreachable && !current) return yield* unreachable;
    const tags = relays.map((url) => ["relay", url]);
    const list = current ?? (yield* signer.sign(Kind.inboxRelays, tags));
    yield* state.set(madeHere(list.id), true);
    yield* pool.anyOf(known, (relay) => relay.publish(list));
  }).pipe(
    Effect.tapError(({ message }) => Effect.logWarning(`The account's relay list is not published yet: ${message}`)),
    Effect.retry(Schedule.spaced(RETRY_EVERY)),
    Effect.ignore,
  );
