// A copy of a SQLite store that is in use. Sends go on meanwhile.

import { cp, mkdir, mkdtemp, readdir, rename, rm, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative, sep } from "node:path";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type { BackupMade } from "../../../domain/admin/Results.js";
import type { Config } from "../../config/Config.js";
import { KEY_IDS_SQL, keyIdsIn, UNENCRYPTED } from "../../secrets/SecretRows.js";
import { sync, unlessMissing } from "../Files.js";
import { STORE_FILE } from "../Sqlite.js";
import { snapshot } from "./Snapshot.js";

class BackupError extends Data.TaggedError("BackupError")<{ readonly message: string }> {}

/** What `data` holds beside the database that a restored gateway needs. */
const KEPT = ["attachments", "accounts", "token"];

const failure = (cause: unknown): BackupError =>
  new BackupError({ message: `No backup was made: ${cause instanceof Error ? cause.message : cause}` });

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, BackupError> =>
  Effect.tryPromise({ try: work, catch: failure });

/** A file may vanish meanwhile, as an attachment does once it is sent. */
const copyTree = async (from: string, to: string): Promise<void> => {
  const found = await stat(from).catch(unlessMissing(undefined));
  if (found?.isFile())
    await cp(from, to, { preserveTimestamps: true, dereference: true }).then(() => sync(to), unlessMissing(undefined));
  if (!found?.isDirectory()) return;
  await mkdir(to, { mode: 0o700 });
  for (const name of await readdir(from)) await copyTree(join(from, name), join(to, name));
};

const keyNote = (ids: ReadonlyArray<string>): string =>
  `The secrets in this backup are encrypted under the key ${ids.join(" and ")}, which the backup does not hold.
To restore it, set WAYBILL_SECRET_KEY as it was, or copy secret.key from the gateway's data folder into this one.
`;

const seal = async (draft: string, path: string, secretKeyIds: ReadonlyArray<string>): Promise<BackupMade> => {
  if (secretKeyIds.length > 0) await writeFile(join(draft, "NEEDS-KEY.txt"), keyNote(secretKeyIds));
  const sizes: Array<number> = [];
  for (const name of ["", ...(await readdir(draft, { recursive: true }))]) {
    const found = await stat(join(draft, name));
    if (found.isFile()) sizes.push(found.size);
    await sync(join(draft, name));
  }
  await rename(draft, path);
  await sync(dirname(path));
  return { path, files: sizes.length, bytes: sizes.reduce((sum, size) => sum + size, 0), secretKeyIds };
};

const check = async ({ data, database }: Config, path: string): Promise<void> => {
  if (database) throw new Error("the store is Postgres. Use pg_dump, and copy the accounts folder of each node's data");
  if (!(await stat(join(data, STORE_FILE)).catch(unlessMissing(undefined))))
    throw new Error(`there is no store in ${data}`);
  if (KEPT.includes(relative(data, path).split(sep)[0] ?? ""))
    throw new Error(`${path} is among the files to be copied`);
  if ((await readdir(path).catch(unlessMissing(undefined)))?.length) throw new Error(`${path} is not empty`);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
};

/** Makes `path` a folder that can serve as `data`. It appears whole or not at all. */
export const backUp = (
  config: Config,
  path: string,
  onProgress: (bytes: number) => void = () => {},
): Effect.Effect<BackupMade, BackupError> =>
  Effect.gen(function* () {
    yield* attempt(() => check(config, path));
    const draft = yield* Effect.acquireRelease(
      attempt(() => mkdtemp(join(dirname(path), `.${basename(path)}-`))),
      (made) => Effect.promise(() => rm(made, { recursive: true, force: true })),
    );
    const copied = snapshot(join(config.data, STORE_FILE), join(draft, STORE_FILE), KEY_IDS_SQL, onProgress);
    const keyIds = keyIdsIn(yield* Effect.mapError(copied, failure)).filter((id) => id !== UNENCRYPTED);
    // After the database, so that every file that it names is there, unless its send has been delivered meanwhile.
    yield* Effect.forEach(KEPT, (name) => attempt(() => copyTree(join(config.data, name), join(draft, name))));
    return yield* attempt(() => seal(draft, path, keyIds));
  }).pipe(Effect.scoped, Effect.catchAllDefect(failure));
