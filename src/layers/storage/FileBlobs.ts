import { openAsBlob } from "node:fs";
import { mkdir, readdir, rm, stat, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Blobs } from "../../services/ports/store/Blobs.js";
import { StoreError } from "../../services/ports/store/StoreError.js";
import { sync, unlessMissing } from "./Files.js";

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, StoreError> =>
  Effect.tryPromise({
    try: work,
    catch: (cause) => new StoreError({ message: `The store cannot keep attachments: ${cause}` }),
  });

export const fileBlobs = (directory: string): Layer.Layer<Blobs> => {
  const remove = (id: string): Effect.Effect<void, StoreError> =>
    attempt(() => rm(join(directory, id), { force: true }));
  return Layer.succeed(Blobs, {
    put: (id, content) =>
      attempt(async () => {
        const made = await mkdir(directory, { recursive: true, mode: 0o700 });
        await writeFile(join(directory, id), content.stream(), { mode: 0o600, flush: true });
        // A new file can vanish in a power cut unless its directory is synced too.
        await sync(directory);
        if (made !== undefined) await sync(dirname(directory));
      }).pipe(Effect.tapError(() => Effect.ignore(remove(id)))),
    open: (id) =>
      attempt(() => stat(join(directory, id)).then(() => openAsBlob(join(directory, id)), unlessMissing(undefined))),
    remove,
    list: attempt(async () => {
      const found = [];
      for (const id of await readdir(directory).catch(unlessMissing([]))) {
        const file = await stat(join(directory, id)).catch(unlessMissing(undefined));
        if (file) found.push({ id, storedAt: file.mtimeMs });
      }
      return found;
    }),
  });
};
