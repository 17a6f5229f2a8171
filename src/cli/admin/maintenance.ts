import { resolve } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { BackupMade, Reloaded } from "../../domain/admin/Results.js";
import { backUp } from "../../layers/storage/queries/Backup.js";
import { CommandFailed, command, EXIT, type Run, report } from "../Common.js";
import { openStore, progress, storeConfig } from "./Shared.js";

export const prune = (run: Run): CommandUnknownOpts =>
  command("prune", "delete finished records that are past their retention")
    .option(
      "--older-than <duration>",
      "an age, such as 7d, in place of the retention; it binds --failed and --held too",
    )
    .option("--failed", "also clear failed sends, and failed and dead events")
    .option("--held", "also clear held sends and events")
    .action(({ config, json, ...fields }) =>
      run(
        Effect.gen(function* () {
          const client = yield* openStore(config);
          const showProgress = progress();
          const total = { intents: 0, events: 0, transcripts: 0, values: 0, attachments: 0 };
          for (let more = true; more; ) {
            const step = yield* client.call("prune", fields);
            for (const kind of Object.keys(total) as Array<keyof typeof total>) total[kind] += step[kind];
            more = step.more;
            showProgress(`${total.intents + total.events} removed so far`);
          }
          const counts = Object.entries(total).map(([kind, count]) => `${kind}: ${count}`);
          yield* report(json, total, () => `Removed ${counts.join(", ")}`);
        }),
      ),
    );

const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

const formatBackup = ({ path, bytes, secretKeyIds: ids }: BackupMade): string =>
  `Backed up ${megabytes(bytes)} to ${path}${
    ids.length === 0
      ? ""
      : `\nIts secrets need the key ${ids.join(" and ")}, which it does not hold. Keep WAYBILL_SECRET_KEY, or secret.key in data, somewhere else.`
  }`;

export const backup = (run: Run): CommandUnknownOpts =>
  command("backup", "copy the store and its attachments, whether or not the gateway is running")
    .argument("<folder>", "a new or empty folder, which can then serve as `data`")
    .action((folder, { config, json }) =>
      run(
        Effect.gen(function* () {
          const showProgress = progress();
          const made = yield* Effect.mapError(
            backUp(yield* storeConfig(config), resolve(folder), (bytes) =>
              showProgress(`${megabytes(bytes)} copied so far`),
            ),
            ({ message }) => new CommandFailed({ code: EXIT.failed, message }),
          );
          yield* report(json, made, formatBackup);
        }),
      ),
    );

const formatReload = ({ started, restarted, stopped, needsRestart }: Reloaded): string =>
  [
    "The config was reloaded.",
    ...Object.entries({
      Started: started,
      Restarted: restarted,
      Stopped: stopped,
      "These keys need a restart": needsRestart,
    }).flatMap(([what, names]) => (names.length === 0 ? [] : `${what}: ${names.join(", ")}`)),
  ].join("\n");

export const reload = (run: Run): CommandUnknownOpts =>
  command("reload", "have the running gateway read its config file again").action(({ config, json }) =>
    run(
      Effect.gen(function* () {
        yield* report(json, yield* (yield* openStore(config)).call("reload", {}), formatReload);
      }),
    ),
  );
