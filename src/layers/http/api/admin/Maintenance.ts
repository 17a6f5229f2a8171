import { join } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { Duration, Flag } from "../../../../domain/settings/Setting.js";
import { clearEvent, repairIntent } from "../../../../services/admin/Repair.js";
import type { StoreError } from "../../../../services/ports/store/StoreError.js";
import { DEFAULT_RETENTION_MS } from "../../../config/Config.js";
import { Reloaded } from "../../../config/ConfigService.js";
import { BackupMade, backUp } from "../../../storage/queries/Backup.js";
import { deleteIntents, Pruned, pruneFinished, pruneReceipts } from "../../../storage/queries/Prune.js";
import { findEvents, findIntents } from "../../../storage/queries/Search.js";
import { ApiError, type ApiServices, operation } from "../Operation.js";
import { runningAccounts } from "../Running.js";
import { asConflict, BULK_PAGE, changeAll, installed, Nothing, requireInstallation } from "./Shared.js";

const { optional } = Schema;

type Cleared = Effect.Effect<{ readonly count: number; readonly more: boolean }, StoreError, ApiServices>;

/** One request deletes about this many, so that its caller can show progress. */
const PRUNED_AT_ONCE = 20_000;

const clearIntents = (status: "failed" | "held", until: number): Cleared =>
  Effect.gen(function* () {
    const page = yield* findIntents({ status, until }, BULK_PAGE);
    // Cancelling tells whoever waits for it, and removes its drafts.
    if (status === "held") yield* changeAll(page, (intent) => asConflict(repairIntent(intent, { type: "cancel" })));
    const ids = page.items.map(({ id }) => id);
    const count = yield* deleteIntents(ids, status === "held" ? "status = 'cancelled'" : "status = 'failed'");
    return { count, more: page.next !== undefined };
  });

const clearEvents = (status: "failed" | "dead" | "held", until: number): Cleared =>
  findEvents({ status, until }, BULK_PAGE).pipe(
    Effect.flatMap((page) => changeAll(page, (record) => asConflict(clearEvent(record)))),
    Effect.map(({ changed, next }) => ({ count: changed, more: next !== undefined })),
  );

export const prune = operation({
  name: "prune",
  summary: "Delete finished records past their retention or olderThan, and failed or held work if asked.",
  method: "POST",
  path: "/v1/prune",
  input: Schema.Struct({ olderThan: optional(Duration), failed: optional(Flag), held: optional(Flag) }),
  output: Pruned,
  run: Effect.fnUntraced(function* ({ olderThan, failed, held }) {
    const retention = (yield* installed)?.config().retention ?? DEFAULT_RETENTION_MS;
    const now = yield* Clock.currentTimeMillis;
    const until = now - (olderThan ?? 0) + 1;
    const intents = yield* Effect.all([
      ...(failed ? [clearIntents("failed", until)] : []),
      ...(held ? [clearIntents("held", until)] : []),
    ]);
    const events = yield* Effect.all([
      ...(failed ? [clearEvents("failed", until), clearEvents("dead", until)] : []),
      ...(held ? [clearEvents("held", until)] : []),
    ]);
    const total = (steps: typeof intents): number => steps.reduce((sum, { count }) => sum + count, 0);
    const cleared = { intents: total(intents), events: total(events) };
    if ([...intents, ...events].some(({ more }) => more))
      return { ...cleared, transcripts: 0, values: 0, attachments: 0, more: true };
    const pruned = yield* pruneFinished(olderThan ?? retention, PRUNED_AT_ONCE);
    if (!pruned.more) yield* pruneReceipts(now + 1);
    return { ...pruned, intents: cleared.intents + pruned.intents, events: cleared.events + pruned.events };
  }),
});

export const backup = operation({
  name: "backup",
  summary: "Copy the running SQLite store and its attachments to a new folder under backups in the data folder.",
  method: "POST",
  path: "/v1/backups",
  input: Nothing,
  output: BackupMade,
  run: Effect.fnUntraced(function* () {
    const config = (yield* requireInstallation).config();
    const name = new Date(yield* Clock.currentTimeMillis).toISOString().replaceAll(":", "-");
    return yield* Effect.mapError(
      backUp(config, join(config.data, "backups", name)),
      ({ message }) => new ApiError({ error: "conflict", message }),
    );
  }),
});

export const reload = operation({
  name: "reload",
  summary: "Read the config file again. Only changed and parked accounts restart; a broken file changes nothing.",
  method: "POST",
  path: "/v1/reload",
  input: Nothing,
  output: Reloaded,
  run: Effect.fnUntraced(function* () {
    const configService = yield* requireInstallation;
    if (!configService.running) {
      const message = (yield* runningAccounts)
        ? "The gateway runs elsewhere, and reads its own file. Reload it there."
        : "No gateway is running";
      return yield* new ApiError({ error: "unavailable", message });
    }
    return yield* Effect.catchTag(
      configService.reload,
      "ConfigError",
      ({ message }) => new ApiError({ error: "invalid", message }),
    );
  }),
});
