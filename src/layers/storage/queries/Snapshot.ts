// Copies a SQLite database that is in use. SQLite blocks the thread that calls it, so another process does the work.

import { execFile } from "node:child_process";
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { promisify } from "node:util";
import * as Effect from "effect/Effect";
import { RESTORED } from "../../../services/ports/store/Restored.js";
import type { Rows } from "../Database.js";

/** VACUUM INTO reads one consistent snapshot, and copies only live rows: nothing that was deleted. */
const PROGRAM = `
const [driver, from, to, scope, key, query] = process.argv.slice(1);
try {
  const Database = require(driver);
  const source = new Database(from, { fileMustExist: true });
  source.prepare("VACUUM INTO ?").run(to);
  source.close();
  const copy = new Database(to);
  copy.prepare("INSERT OR REPLACE INTO stored_values (scope, name, content) VALUES (?, ?, 'true')").run(scope, key);
  console.log(JSON.stringify(copy.prepare(query).all()));
  copy.close();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}`;

const FLUSH_EVERY = "50 millis";

/** One large flush at the end would keep the disk from the gateway's own commits for as long as it took. */
const flush = async (path: string): Promise<number> => {
  const handle = await open(path, "r");
  try {
    await handle.datasync();
    return (await handle.stat()).size;
  } finally {
    await handle.close();
  }
};

/** The copy is marked as a backup. Returns the rows of `query`, run on the copy, or fails with SQLite's message. */
export const snapshot = (
  from: string,
  to: string,
  query: string,
  onProgress: (bytes: number) => void,
): Effect.Effect<Rows, string> =>
  Effect.raceFirst(
    Effect.tryPromise({
      try: async (signal) => {
        const driver = createRequire(import.meta.url).resolve("better-sqlite3");
        const args = [
          "--input-type=commonjs",
          "--eval",
          PROGRAM,
          driver,
          from,
          to,
          RESTORED.scope,
          RESTORED.key,
          query,
        ];
        const { stdout } = await promisify(execFile)(process.execPath, args, {
          signal,
          env: { ...process.env, NODE_OPTIONS: "" },
        });
        return JSON.parse(stdout) as Rows;
      },
      catch: (cause) => (cause as { stderr?: string }).stderr?.trim() || "the copying process was stopped",
    }),
    Effect.tryPromise(() => flush(to)).pipe(
      Effect.map(onProgress),
      Effect.ignore,
      Effect.delay(FLUSH_EVERY),
      Effect.forever,
    ),
  );
