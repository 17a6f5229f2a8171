// An event's dedupe key must last for as long as a redelivery would be answered, however short the retention.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { transition } from "../../../domain/inbox/InboxMachine.js";
import { AccountSettings } from "../../../domain/settings/Settings.js";
import { Accounts } from "../../../services/account/Accounts.js";
import { Inbox } from "../../../services/ports/store/Inbox.js";
import type { StoreError } from "../../../services/ports/store/StoreError.js";
import { ConfigService } from "../../config/ConfigService.js";
import type { Database } from "../Database.js";
import { eventsById } from "./Search.js";

const decodeAge = Schema.decodeUnknownOption(AccountSettings.pick("maxEventAge"));

/** The longest `maxEventAge`. A command that only mends the store builds no accounts, and reads the config. */
export const keyLifeMs: Effect.Effect<number, never, Accounts> = Effect.gen(function* () {
  const accounts = yield* Accounts;
  const config = Option.getOrUndefined(yield* Effect.serviceOption(ConfigService))?.config();
  const settings = [
    ...accounts.statuses().map(({ id }) => accounts.find(id)?.account.settings),
    ...Object.values(config?.accounts ?? {}).map((keys) => Option.getOrUndefined(decodeAge(keys))),
  ];
  return settings.reduce((most, one) => Math.max(most, (one ?? AccountSettings.make()).maxEventAge), 0);
});

/** Takes what was said out of events that have ended, and gives their number. */
export const emptyEvents = Effect.fnUntraced(function* (
  ids: ReadonlyArray<string>,
): Effect.fn.Return<number, StoreError, Database | Inbox> {
  const inbox = yield* Inbox;
  const emptied = yield* Effect.filter(
    yield* eventsById(ids),
    (record) =>
      Effect.flatMap(transition(record, { type: "emptied" }, record.updatedAt), (after) =>
        inbox.update(record, after, []),
      ).pipe(
        Effect.as(true),
        Effect.catchTag("Conflict", "IllegalTransition", () => Effect.succeed(false)),
      ),
    { concurrency: "unbounded" },
  );
  return emptied.length;
});
