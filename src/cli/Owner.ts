import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type { Config } from "../layers/config/Config.js";
import { STORE_FILE } from "../layers/storage/Sqlite.js";
import { StoreError } from "../services/ports/store/StoreError.js";

/**
 * Files that root made in another user's `data` would stop that user's gateway. A command that builds no account
 * makes none once the store and its lock are there, since SQLite gives its journal to the store's owner.
 */
export const checkOwner = ({ data, database }: Config, storeOnly: boolean): Effect.Effect<void, StoreError> =>
  Effect.suspend(() => {
    if (process.getuid?.() !== 0 || (storeOnly && (database || existsSync(join(data, "owner.lock")))))
      return Effect.void;
    const found = [join(data, STORE_FILE), data].find((path) => existsSync(path));
    const owner = found === undefined ? 0 : statSync(found).uid;
    const message = `${data} is another user's, who could not read what root wrote there. Run this with sudo -u '#${owner}'`;
    return owner === 0 ? Effect.void : new StoreError({ message });
  });
