// The encryption keys: those in the environment, and then those in a file in the data folder. The first one encrypts.
import { existsSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import { StoreError } from "../../services/ports/store/StoreError.js";
import { readText } from "../config/File.js";
import { sync } from "../storage/Files.js";
import { keyFromText, newKeyText, type SecretKey } from "./Cipher.js";

export const KEY_VARIABLE = "WAYBILL_SECRET_KEY";
export const HOW_TO_MAKE_A_KEY = "Make one with: openssl rand -base64 32";
const SHORTEST_KEY = 32;

export const keyFileIn = (data: string): string => join(data, "secret.key");

export interface Keyring {
  readonly environment: ReadonlyArray<SecretKey>;
  readonly file: ReadonlyArray<SecretKey>;
}

const textsIn = (list: string): ReadonlyArray<string> => list.split(/[\s,]+/).filter((text) => text !== "");

const parseKeys = (source: string, list: string): Effect.Effect<ReadonlyArray<SecretKey>, StoreError> =>
  textsIn(list).every(({ length }) => length >= SHORTEST_KEY)
    ? Effect.succeed(textsIn(list).map(keyFromText))
    : new StoreError({
        message: `${source}: a key has at least ${SHORTEST_KEY} characters, and no space or comma. ${HOW_TO_MAKE_A_KEY}`,
      });

const readKeyFile = (file: string | undefined): Effect.Effect<string, StoreError> =>
  Effect.suspend(() =>
    file !== undefined && existsSync(file)
      ? Effect.mapError(readText(file), ({ message }) => new StoreError({ message: `${file} ${message}` }))
      : Effect.succeed(""),
  );

export const readKeyring = (file: string | undefined): Effect.Effect<Keyring, StoreError> =>
  Effect.all({
    environment: Effect.suspend(() => parseKeys(KEY_VARIABLE, process.env[KEY_VARIABLE] ?? "")),
    file: Effect.flatMap(readKeyFile(file), (list) => parseKeys(file ?? "", list)),
  });

/** Puts a new key first in the file. The older ones stay, since backups need them. */
export const addKeyToFile = (file: string): Effect.Effect<void, StoreError> =>
  Effect.flatMap(readKeyFile(file), (older) =>
    Effect.tryPromise({
      try: async () => {
        await mkdir(dirname(file), { recursive: true, mode: 0o700 });
        await writeFile(`${file}.new`, `${[newKeyText(), ...textsIn(older)].join("\n")}\n`, {
          mode: 0o600,
          flush: true,
        });
        await rename(`${file}.new`, file);
        await sync(dirname(file));
      },
      catch: (cause) => new StoreError({ message: `Cannot write ${file}: ${cause}` }),
    }),
  );
