// Lets a command on another machine see the accounts of running gateways. Each gateway stores its accounts' states
// under the name of its advisory lock, and a record is ignored unless that lock is held.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { AccountStatus } from "../../../domain/AccountStatus.js";
import { Accounts } from "../../../services/account/Accounts.js";
import { isStoreOutage, type StoreError } from "../../../services/ports/store/StoreError.js";
import { Values } from "../../../services/ports/store/Values.js";
import { valueTable } from "../../../services/ports/store/ValueTable.js";
import { Events } from "../../../services/runtime/Events.js";
import { supervise } from "../../../services/runtime/Supervisor.js";
import { Database } from "../Database.js";
import { isHeld, ownLock } from "./Ownership.js";

const Presences = valueTable("presence", Schema.Array(AccountStatus));
const MAX_GATEWAYS = 10_000;
/** Accounts change state in bursts, and one write serves a burst. */
const PAUSE_MS = 250;
const RENEW_EVERY_MS = 10 * 60_000;
/** Nodes come and go under new addresses, so their records must not pile up. */
const EXPIRES_AFTER_MS = 6 * RENEW_EVERY_MS;

/** `node` is this gateway's address, if it is in a cluster. */
export const presence = (node: string | undefined): Layer.Layer<never, StoreError, Accounts | Events | Values> =>
  Layer.scopedDiscard(
    Effect.gen(function* () {
      const accounts = yield* Accounts;
      const values = yield* Values;
      const changed = yield* Effect.makeLatch(false);
      yield* (yield* Events).observe(({ type }) => type === "account" && changed.unsafeOpen());
      const write = Effect.flatMap(Clock.currentTimeMillis, (now) => {
        changed.unsafeClose();
        const here = accounts.statuses().filter((status) => status.node === node);
        return Presences.set(values, ownLock(node), here, now + EXPIRES_AFTER_MS);
      });
      yield* write;
      const writeOnChange = Effect.timeoutOption(changed.await, RENEW_EVERY_MS).pipe(
        Effect.zipRight(Effect.catchIf(write, isStoreOutage, () => changed.open)),
        Effect.zipRight(Effect.sleep(PAUSE_MS)),
        Effect.forever,
      );
      yield* supervise("account status writer", writeOnChange);
    }),
  );

/** The accounts of every gateway that is using the database, or nothing if none is. */
export const accountsElsewhere: Effect.Effect<ReadonlyArray<AccountStatus> | undefined, StoreError, Database | Values> =
  Effect.gen(function* () {
    const { execute } = yield* Database;
    const stored = yield* Presences.list(yield* Values, MAX_GATEWAYS);
    const live = yield* Effect.filter(stored, ({ key }) => isHeld(execute, key));
    return live.length === 0 ? undefined : live.flatMap(({ value }) => value);
  });
