// The two files in `data` through which the CLI finds a running gateway: its address and its token.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import * as Redacted from "effect/Redacted";
import type * as Scope from "effect/Scope";
import { StoreError } from "../../services/ports/store/StoreError.js";
import { ApiToken, type Config } from "../config/Config.js";
import { type ConfigError, decodeSection } from "../config/decode.js";
import { inFile, readText } from "../config/File.js";

const tokenFile = ({ data }: Config): string => join(data, "token");
const addressFile = ({ data }: Config): string => join(data, "address");

export const newSecret = (): string => randomBytes(24).toString("base64url");

const read = (file: string): Effect.Effect<string | undefined> =>
  Effect.promise(() =>
    readFile(file, "utf8").then(
      (text) => text.trim() || undefined,
      () => undefined,
    ),
  );

const write = ({ data }: Config, file: string, line: string): Effect.Effect<void, StoreError> =>
  Effect.tryPromise({
    try: async () => {
      await mkdir(data, { recursive: true, mode: 0o700 });
      await writeFile(file, `${line}\n`, { mode: 0o600, flush: true });
    },
    catch: (cause) => new StoreError({ message: `Cannot write ${file}: ${cause}` }),
  });

/** The configured token, or the one kept in `data`, which an operator may have written. */
export const knownToken = (config: Config): Effect.Effect<Redacted.Redacted<string> | undefined, ConfigError> =>
  Effect.suspend(() => {
    const file = tokenFile(config);
    if (config.http?.token || !existsSync(file)) return Effect.succeed(config.http?.token);
    return readText(file).pipe(
      Effect.flatMap((text) =>
        text.trim() === "" ? Effect.succeed(undefined) : decodeSection(ApiToken, text, ["the token"]),
      ),
      Effect.mapError(inFile(file)),
    );
  });

/** The gateway's token, which is made if there is none. */
export const apiToken = Effect.fnUntraced(function* (
  config: Config,
): Effect.fn.Return<Redacted.Redacted<string>, StoreError> {
  const known = yield* Effect.mapError(knownToken(config), ({ message }) => new StoreError({ message }));
  if (known) return known;
  const token = newSecret();
  yield* write(config, tokenFile(config), token);
  return Redacted.make(token);
});

/** Carries the instance id, so that the CLI never sends its token to another program that took the same port. */
export const INSTANCE_HEADER = "waybill-run";

export interface Address {
  readonly url: string;
  readonly instanceId: string;
}

export const announceAddress = (
  config: Config,
  { url, instanceId }: Address,
): Effect.Effect<void, StoreError, Scope.Scope> =>
  Effect.acquireRelease(write(config, addressFile(config), `${url}\n${instanceId}`), () =>
    Effect.ignore(Effect.tryPromise(() => rm(addressFile(config)))),
  );

/** Where a gateway last listened. One that was killed leaves this behind. */
export const announcedAddress = (config: Config): Effect.Effect<Address | undefined> =>
  Effect.map(read(addressFile(config)), (text) => {
    const [url, instanceId] = text?.split("\n") ?? [];
    return url && instanceId ? { url, instanceId } : undefined;
  });
