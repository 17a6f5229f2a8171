// Who may write. The locks belong to the connection that commits, so a gateway that has lost them can commit nothing.
import * as Effect from "effect/Effect";
import type * as Pg from "pg";
import { StoreError } from "../../../services/ports/store/StoreError.js";
import type { Execute } from "../Database.js";

/** A `sole` gateway excludes all others, and a `node` those that are not in the cluster. A `guest` runs no account. */
export type Claim =
  { readonly as: "sole" } | { readonly as: "node"; readonly address: string } | { readonly as: "guest" };

export class InUse extends StoreError {}

/** The server ends a silent owner's session after this long, which frees the locks of one whose machine is gone. */
export const SILENCE_MS = 10_000;

/** The lock that a gateway shares with no other. `node` is its address, if it is in a cluster. */
export const ownLock = (node: string | undefined): string => (node === undefined ? "gateway" : `node ${node}`);

/** It only looks: trying the lock could turn away a gateway that is starting. */
export const isHeld = (execute: Execute, name: string): Effect.Effect<boolean, StoreError> =>
  Effect.map(
    execute(
      `SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database
       WHERE datname = current_database() AND locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted
       AND (classid::bigint << 32 | objid::bigint) = hashtextextended(?, 0)`,
      [`waybill ${name}`],
    ),
    (rows) => rows.length > 0,
  );

const lock = async (client: Pg.Client, how: string, name: string, message: string): Promise<void> => {
  const { rows } = await client.query(`SELECT ${how}(hashtextextended($1, 0)) AS taken`, [`waybill ${name}`]);
  if (!rows[0].taken) throw new InUse({ message });
};

export const stake = async (client: Pg.Client, claim: Claim): Promise<void> => {
  if (claim.as === "sole") {
    const message = "Another Waybill gateway is using this database. Stop it, or set `cluster` on both.";
    await lock(client, "pg_try_advisory_lock", ownLock(undefined), message);
  } else if (claim.as === "node") {
    const outsider = "A Waybill gateway without `cluster` is using this database. Stop it first.";
    await lock(client, "pg_try_advisory_lock_shared", ownLock(undefined), outsider);
    const namesake = `Another node of the cluster is ${claim.address}. Give each its own cluster.host and cluster.port.`;
    await lock(client, "pg_try_advisory_lock", ownLock(claim.address), namesake);
  }
};
