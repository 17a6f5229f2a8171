import { stat, statfs } from "node:fs/promises";
import * as Effect from "effect/Effect";
import type { Check } from "../../domain/admin/Results.js";

const MEGABYTE = 1_000_000;
/** Less than the largest attachment and a write-ahead log. */
const TOO_LITTLE_MB = 200;
const LITTLE_MB = 1000;

export const checkDisk = (data: string): Effect.Effect<ReadonlyArray<Check>> =>
  Effect.match(
    Effect.tryPromise(() => Promise.all([statfs(data), stat(data)])),
    {
      onFailure: ({ cause }) => [
        { subject: "disk", result: "warning", message: String(cause), remedy: `Make ${data}, or change "data"` },
      ],
      onSuccess: ([{ bavail, bsize }, { mode }]) => {
        const free = Math.floor((bavail * bsize) / MEGABYTE);
        const result = free < TOO_LITTLE_MB ? "failed" : free < LITTLE_MB ? "warning" : "ok";
        const remedy = result === "ok" ? undefined : 'Free some space, or shorten "retention" and run waybill prune';
        const space: Check = {
          subject: "disk",
          result,
          message: `${free.toLocaleString("en")} MB free in ${data}`,
          remedy,
        };
        const exposed = process.platform !== "win32" && (mode & 0o077) !== 0;
        const message = `Other users can look into ${data}`;
        return exposed
          ? [space, { subject: "disk", result: "warning", message, remedy: `chmod 700 ${data}` }]
          : [space];
      },
    },
  );
