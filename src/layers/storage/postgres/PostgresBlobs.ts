// Attachments live in the database, where every node can read them. They pass through memory a chunk at a time.
import { randomUUID } from "node:crypto";
import { existsSync, openAsBlob, renameSync, rmSync } from "node:fs";
import { appendFile, mkdir, readdir, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schedule from "effect/Schedule";
import { Blobs } from "../../../services/ports/store/Blobs.js";
import { StoreError } from "../../../services/ports/store/StoreError.js";
import { supervise } from "../../../services/runtime/Supervisor.js";
import { Database, type Execute } from "../Database.js";

const CHUNK_BYTES = 1024 * 1024;
/** Far longer than the slowest upload may take. */
const KEEP_SPOOLED_MS = 60 * 60_000;

const attempt = <A>(work: () => Promise<A>): Effect.Effect<A, StoreError> =>
  Effect.tryPromise({
    try: work,
    catch: (cause) => new StoreError({ message: `The store cannot keep attachments: ${cause}` }),
  });

export const writeAttachment = Effect.fnUntraced(function* (
  execute: Execute,
  id: string,
  content: Blob,
  storedAt: number,
): Effect.fn.Return<void, StoreError> {
  yield* execute("DELETE FROM attachments WHERE id = ?", [id]);
  yield* execute("INSERT INTO attachments (id, stored_at) VALUES (?, ?)", [id, Math.floor(storedAt)]);
  for (let start = 0; start < content.size; start += CHUNK_BYTES) {
    const bytes = Buffer.from(yield* attempt(() => content.slice(start, start + CHUNK_BYTES).arrayBuffer()));
    yield* execute("INSERT INTO attachment_chunks (id, start, bytes) VALUES (?, ?, ?)", [id, start, bytes]);
  }
  yield* execute("UPDATE attachments SET size = ? WHERE id = ?", [content.size, id]);
});

/** Node can read a Blob lazily only from a file, so a large attachment is copied to `spool` when it is opened. */
export const postgresBlobs = (spool: string): Layer.Layer<Blobs, never, Database> =>
  Layer.scoped(
    Blobs,
    Effect.gen(function* () {
      const { execute } = yield* Database;
      const lastOpened = new Map<string, number>();
      const fileOf = (id: string): string => join(spool, encodeURIComponent(id));
      const discard = (file: string): Effect.Effect<void> =>
        Effect.ignore(attempt(() => rm(file, { force: true }).then(() => lastOpened.delete(file))));

      const chunkAt = (id: string, start: number): Effect.Effect<Buffer<ArrayBuffer>, StoreError> =>
        Effect.flatMap(
          execute("SELECT bytes FROM attachment_chunks WHERE id = ? AND start = ?", [id, start]),
          ([row]) =>
            row
              ? Effect.succeed(row.bytes as Buffer<ArrayBuffer>)
              : new StoreError({ message: "An attachment was removed while it was being read" }),
        );

      const download = (id: string, size: number, part: string): Effect.Effect<void, StoreError> =>
        Effect.gen(function* () {
          yield* attempt(() => mkdir(spool, { recursive: true, mode: 0o700 }));
          for (let start = 0; start < size; start += CHUNK_BYTES) {
            const bytes = yield* chunkAt(id, start);
            yield* attempt(() => appendFile(part, bytes, { mode: 0o600 }));
          }
          // Replacing a file breaks any Blob that is open on it, so if another download finished first, its copy is kept.
          yield* attempt(async () => existsSync(fileOf(id)) || renameSync(part, fileOf(id)));
        }).pipe(Effect.ensuring(discard(part)));

      const remove = (id: string): Effect.Effect<void, StoreError> =>
        Effect.zipRight(execute("DELETE FROM attachments WHERE id = ?", [id]), discard(fileOf(id)));

      // Copies are left behind when another node removes the attachment, or when this process is killed.
      const removeUnusedCopies = Effect.gen(function* () {
        for (const file of (yield* attempt(() => readdir(spool))).map((name) => join(spool, name))) {
          const usedAt = lastOpened.get(file) ?? (yield* attempt(() => stat(file))).mtimeMs;
          if ((yield* Clock.currentTimeMillis) - usedAt > KEEP_SPOOLED_MS) yield* discard(file);
        }
      });
      yield* supervise(
        "attachment cache cleaner",
        Effect.repeat(Effect.ignore(removeUnusedCopies), Schedule.spaced("10 minutes")),
      );

      return {
        remove,
        put: (id, content) =>
          Effect.flatMap(Clock.currentTimeMillis, (now) => writeAttachment(execute, id, content, now)).pipe(
            Effect.zipLeft(discard(fileOf(id))),
            Effect.tapError(() => Effect.ignore(remove(id))),
          ),
        open: Effect.fnUntraced(function* (id) {
          const [row] = yield* execute("SELECT size FROM attachments WHERE id = ? AND size IS NOT NULL", [id]);
          if (row === undefined) return undefined;
          const size = Number(row.size);
          if (size <= CHUNK_BYTES) return new Blob(size === 0 ? [] : [yield* chunkAt(id, 0)]);
          const file = fileOf(id);
          // A copy from an earlier run was never synced, so it may not be whole.
          if (!lastOpened.has(file)) yield* attempt(async () => rmSync(file, { force: true }));
          lastOpened.set(file, yield* Clock.currentTimeMillis);
          if (!existsSync(file)) yield* download(id, size, join(spool, randomUUID()));
          return yield* attempt(() => openAsBlob(file));
        }),
        list: Effect.map(execute("SELECT id, stored_at FROM attachments"), (rows) =>
          rows.map((row) => ({ id: String(row.id), storedAt: Number(row.stored_at) })),
        ),
      };
    }),
  );
