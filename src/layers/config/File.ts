import { existsSync } from "node:fs";
import { readFile, stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import { type Config, decodeConfig } from "./Config.js";
import { ConfigError } from "./decode.js";
import { parseConfigText } from "./Yaml.js";

const DEFAULT_NAMES = ["waybill.yaml", "waybill.yml", "waybill.json"];
const MIB = 1024 * 1024;
/** Room for 5,000 accounts of 800 bytes each. Parsing takes seconds for this much, and a reload blocks the process. */
const MAX_CONFIG_MIB = 4;

export const defaultFiles = (): ReadonlyArray<string> => DEFAULT_NAMES.filter((name) => existsSync(name));

/** UTF-8, or what a byte order mark says. Anything else throws, since a guess could silently garble it. */
export const decodeText = (bytes: Uint8Array): string =>
  Either.try(() => new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes)).pipe(
    Either.filterOrLeft(
      (text) => !text.includes("\0"),
      () => undefined,
    ),
    Either.getOrThrowWith(() => new Error("it is not text in UTF-8. Save it as UTF-8")),
  );

export const readText = (file: string, maxMib = 1): Effect.Effect<string, ConfigError> =>
  Effect.tryPromise({
    try: async () => {
      if ((await stat(file)).size > maxMib * MIB) throw new Error(`it is larger than ${maxMib} MiB`);
      return decodeText(await readFile(file));
    },
    catch: (cause) => new ConfigError({ message: `cannot be read: ${(cause as Error).message}` }),
  });

/** Prefixes each line of an error with the file name. */
export const inFile =
  (file: string | undefined) =>
  (error: ConfigError): ConfigError =>
    file === undefined ? error : new ConfigError({ message: error.message.replace(/^/gm, () => `${file}: `) });

const load = (path: string | undefined, pick?: (whole: unknown) => unknown): Effect.Effect<Config, ConfigError> =>
  Effect.suspend(() => {
    const [given, another] = path === undefined ? defaultFiles() : [path];
    if (another)
      return new ConfigError({ message: `There are both ${given} and ${another}: remove one, or give --config` });
    if (given === undefined) return decodeConfig({}, process.cwd());
    const file = resolve(given);
    return readText(file, MAX_CONFIG_MIB).pipe(
      Effect.flatMap((text) => parseConfigText(text, process.env, pick)),
      Effect.flatMap((input) => decodeConfig(input, dirname(file))),
      Effect.mapBoth({ onFailure: inFile(file), onSuccess: (config) => ({ ...config, file }) }),
    );
  });

/** With no path it is waybill.yaml in the working folder, and with no such file, the defaults. */
export const loadConfig = (path?: string): Effect.Effect<Config, ConfigError> => load(path);

const keeping =
  (keys: ReadonlyArray<string>) =>
  (value: unknown): unknown =>
    Predicate.isRecord(value) ? Record.filter(value, (_, key) => keys.includes(key)) : value;

/** Loads only the store's location, its retention and the account names, so that no other variable needs to be set. */
export const loadStoreConfig = (
  path: string | undefined,
  ...also: ReadonlyArray<string>
): Effect.Effect<Config, ConfigError> =>
  load(path, (whole) => {
    const kept = keeping(["data", "database", "retention", "accounts", ...also])(whole);
    if (!Predicate.isRecord(kept) || !Predicate.isRecord(kept.accounts)) return kept;
    return { ...kept, accounts: Record.map(kept.accounts, keeping(["channel", "maxEventAge"])) };
  });
