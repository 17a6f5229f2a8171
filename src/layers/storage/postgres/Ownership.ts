// Advisory locks decide which gateways may use a database. They are held by the connection that commits, so a gateway
// that loses them cannot commit.
import * as Effect from "effect/Effect";
import type * as Pg from "pg";
import { StoreError } from "../../../services/ports/store/StoreError.js";
import type { Execute } from "../Database.js";

/** `sole` excludes every other gateway, and `node` any outside the cluster. `guest` is a command, which takes no lock. */
export type GatewayRole =
  { readonly as: "sole" } | { readonly as: "node"; readonly address: string } | { readonly as: "guest" };

export class DatabaseInUse extends StoreError {}

/** The server ends a session that is idle this long, which frees the locks of a gateway whose machine has died. */
export const SILENCE_MS = 10_000;

/** The name of the exclusive lock that a gateway holds. `node` is its address, if it is in a cluster. */
export const ownLock = (node: string | undefined): string => (node === undefined ? "gateway" : `node ${node}`);

/** Reads pg_locks. Testing the lock by taking it could make a starting gateway fail. */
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
  if (!rows[0].taken) throw new DatabaseInUse({ message });
};

export const takeLocks = async (client: Pg.Client, role: GatewayRole): Promise<void> => {
  if (role.as === "sole") {
    const message = "Another Waybill gateway is using this database. Stop it, or set `cluster` on both.";
    await lock(client, "pg_try_advisory_lock", ownLock(undefined), message);
  } else if (role.as === "node") {
    const outsider = "A Waybill gateway without `cluster` is using this database. Stop it first.";
    await lock(client, "pg_try_advisory_lock_shared", ownLock(undefined), outsider);
    const sameAddress = `Another node of the cluster is ${role.address}. Give each its own cluster.host and cluster.port.`;
    await lock(client, "pg_try_advisory_lock", ownLock(role.address), sameAddress);
  }
};
