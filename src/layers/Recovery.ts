// What a start finds to repair: a store that was restored from a backup, and files that a killed process left behind.
// This is built before any account runs or any request is taken. An ordinary start loads nothing for it.
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type { AdminServices } from "../services/admin/AdminContext.js";
import { Blobs } from "../services/ports/store/Blobs.js";
import { RESTORED } from "../services/ports/store/Restored.js";
import { StoreError } from "../services/ports/store/StoreError.js";
import { Values } from "../services/ports/store/Values.js";
import { supervise } from "../services/runtime/Supervisor.js";
import type { Config } from "./config/Config.js";
import { adminContext } from "./Jobs.js";

const settleRestoredWork = Effect.gen(function* () {
  if (!(yield* (yield* Values).get(RESTORED, RESTORED.schema))) return;
  const { afterRestore } = yield* Effect.promise(() => import("../services/admin/AfterRestore.js"));
  yield* Effect.mapError(
    Effect.provide(afterRestore, yield* adminContext),
    ({ message }) => new StoreError({ message }),
  );
});

/** On Postgres, a command on another machine may be in the middle of storing a send. */
const WAIT_FOR_COMMANDS = "1 minute";

const removeLeftoverFiles = Effect.fnUntraced(function* ({ database }: Config) {
  const found = (yield* (yield* Blobs).list).map(({ id }) => id);
  if (found.length === 0) return;
  const remove = Effect.gen(function* () {
    if (database) yield* Effect.sleep(WAIT_FOR_COMMANDS);
    const { removeUnneededFiles } = yield* Effect.promise(() => import("../services/admin/AttachmentFiles.js"));
    yield* Effect.provide(removeUnneededFiles(found), yield* adminContext);
  });
  yield* supervise("attachment cleaner", remove);
});

/** In a cluster, another node may be using a file that has no intent, so those are left to retention. */
export const recovery = (config: Config, running: boolean): Layer.Layer<never, StoreError, AdminServices> =>
  Layer.scopedDiscard(
    Effect.zipRight(settleRestoredWork, running && !config.cluster ? removeLeftoverFiles(config) : Effect.void),
  );
