import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { commandsOf } from "../../domain/inbox/Commands.js";
import type { ValuesService } from "../ports/store/Values.js";
import { valueTable } from "../ports/store/ValueTable.js";
import { connectionBackoff } from "../runtime/Retry.js";
import type { Account } from "./Account.js";

const TIMEOUT_MS = 30_000;
const RETRIES = 8;

/** By identity: Waybill has put commands in this bot's menu. */
const Registered = valueTable("command menu", Schema.Literal(true));

/**
 * Puts the account's commands in its platform's menu. Without `commands`, a menu that its owner made by hand is left
 * alone, and one that Waybill made is emptied. A failure costs only the menu: the commands can still be typed.
 */
export const registerCommands = (account: Account, values: ValuesService): Effect.Effect<void> =>
  Effect.gen(function* () {
    const { adapter, settings, identity } = account;
    const register = adapter.registerCommands;
    if (register === undefined) return;
    yield* account.connection.untilLoggedIn;
    const table = Registered.partition(account.id);
    const known = yield* table.get(values, identity.binding());
    if (settings.commands === undefined && !known) return;
    if (!known) yield* table.set(values, identity.binding(), true);
    yield* account.callWithin(TIMEOUT_MS, () => register(settings.commands ? commandsOf(settings) : []));
    if (settings.commands === undefined) yield* table.delete(values, identity.binding());
  }).pipe(
    Effect.tapError((error) => Effect.sleep(("retryAfterMs" in error && error.retryAfterMs) || 0)),
    Effect.retry({
      schedule: connectionBackoff,
      times: RETRIES,
      while: (error) => error._tag === "StoreError" || error.kind === "transient" || error.kind === "rate_limit",
    }),
    Effect.catchAll(({ message }) => Effect.logWarning(`The commands could not be put in the menu: ${message}`)),
  );
