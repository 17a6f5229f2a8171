import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { loadConfig } from "../layers/config/File.js";
import type { Copied, CopyProgress } from "../layers/storage/postgres/Copy.js";
import { STORE_FILE } from "../layers/storage/Sqlite.js";
import { CommandFailed, command, EXIT, invalid, type Run, report, table } from "./Common.js";

const PROGRESS_EVERY_MS = 1000;

const makeProgressLog = (): ((progress: CopyProgress) => void) => {
  let shownAt = Date.now();
  return ({ table, done, total }) => {
    if (done < total && Date.now() - shownAt < PROGRESS_EVERY_MS) return;
    shownAt = Date.now();
    process.stderr.write(`${table}: ${done} of ${total}\n`);
  };
};

const format = ({ copied }: { readonly copied: Copied }): string =>
  [
    table(Object.entries(copied).map(([name, rows]) => [name, String(rows)])),
    "The store is copied. Run no gateway on the SQLite store again: it would repeat the sends that were waiting.",
  ].join("\n");

export const copyStore = (run: Run): CommandUnknownOpts =>
  command("copy-store", "copy a stopped gateway's SQLite store into the config's `database`, which must be empty")
    .option("--from <folder>", "the folder that holds the SQLite store (default: the config's `data`)")
    .action(({ config: path, json, from }) =>
      run(
        Effect.gen(function* () {
          const { database, data } = yield* loadConfig(path);
          const folder = resolve(from ?? data);
          if (database === undefined) return yield* invalid("Set `database` in the config to the target first.");
          if (!existsSync(join(folder, STORE_FILE)))
            return yield* new CommandFailed({ code: EXIT.notFound, message: `There is no SQLite store in ${folder}.` });
          const { copyToPostgres, TargetNotEmpty } = yield* Effect.promise(
            () => import("../layers/storage/postgres/Copy.js"),
          );
          const copied = yield* Effect.mapError(copyToPostgres(folder, database, makeProgressLog()), (error) =>
            error instanceof TargetNotEmpty ? new CommandFailed({ code: EXIT.failed, message: error.message }) : error,
          );
          yield* report(json, { copied }, format);
        }),
      ),
    );
