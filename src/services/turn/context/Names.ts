// People's display names, for platforms whose events give only an id. A lookup runs beside the turn that asked for it.

import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { setBounded } from "../../../domain/BoundedMap.js";
import type { MessageActor, MessageTarget } from "../../../domain/message/Message.js";
import type { Account } from "../../account/Account.js";

/** A turn starts without a name that takes longer. The sender's next turn has it. */
const WAIT_MS = 150;
const REQUEST_DEADLINE_MS = 5000;
const MAX_NAMES = 10_000;
const NAME_KEPT_MS = 24 * 60 * 60_000;
/** Without this, a missing permission would cost every message a failed request. */
const FAILURE_KEPT_MS = 10 * 60_000;

export type Named = (actor: MessageActor, target: MessageTarget) => Effect.Effect<MessageActor>;

interface Entry {
  name: string | undefined;
  /** When to ask again. */
  until: number;
  /** Opens when the person's first lookup ends, or has been waited for long enough. */
  readonly settled: Effect.Latch;
}

const validName = Schema.validateSync(Schema.UndefinedOr(Schema.String));

export const makeNames = (account: Account): Named => {
  const { fetchName } = account.adapter.receive ?? {};
  const entries = new Map<string, Entry>();

  const refresh = (entry: Entry, actor: MessageActor, target: MessageTarget): Effect.Effect<unknown> => {
    entry.until = account.now() + FAILURE_KEPT_MS;
    return account
      .callWithin(REQUEST_DEADLINE_MS, () => Effect.map(fetchName?.(actor, target) ?? Effect.void, validName))
      .pipe(
        Effect.map((name) => name && Object.assign(entry, { name, until: account.now() + NAME_KEPT_MS })),
        Effect.catchAll(({ message }) => Effect.logWarning(`A name could not be looked up: ${message}`)),
        Effect.ensuring(entry.settled.open),
        Effect.interruptible,
        // It must outlive a quick turn, and its deadline ends it.
        Effect.forkDaemon,
      );
  };

  const entryFor = (key: string): Entry => {
    const known = entries.get(key);
    if (known) return known;
    const entry = { name: undefined, until: Number.NEGATIVE_INFINITY, settled: Effect.unsafeMakeLatch() };
    setBounded(entries, key, entry, MAX_NAMES);
    account.deadlines.after(WAIT_MS, () => entry.settled.unsafeOpen());
    return entry;
  };

  return Effect.fnUntraced(function* (actor, target) {
    if (!fetchName || actor.name !== undefined || actor.id === "" || actor.isSelf) return actor;
    const entry = entryFor(`${target.spaceId ?? ""} ${actor.id}`);
    if (entry.until <= account.now()) yield* refresh(entry, actor, target);
    // A username is enough to address someone by.
    if (actor.username === undefined) yield* entry.settled.await;
    return entry.name ? { ...actor, name: entry.name } : actor;
  });
};
