// Whoever scans a login code controls the account, so it goes to a terminal and a private file, never a log.
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { AccountHost } from "../services/ports/AccountHost.js";

/** The text that the code stands for, or the picture where a platform gives only that. */
export type LoginCode = { readonly text: string } | { readonly png: Uint8Array };

/** Replaces the code on show. Returns a sentence for the account's status that says where to find it. */
export type ShowLoginCode = (code: LoginCode) => Effect.Effect<string>;

const SVG_FILE = "login-qr.svg";
const PNG_FILE = "login-qr.png";
/** A scanner needs dark on light, whatever the terminal's own colours. */
const WHITE_ON_BLACK = "\x1b[97;40m$&\x1b[0m";

const drawOnTerminal = async (code: LoginCode): Promise<Array<string>> => {
  if (!("text" in code && process.stderr.isTTY)) return [];
  const { renderUnicodeCompact } = await import("uqr");
  process.stderr.write(`${renderUnicodeCompact(code.text, { border: 2 }).replace(/.+/g, WHITE_ON_BLACK)}\n`);
  return ["on the gateway's terminal"];
};

const saveIn = async (directory: string | undefined, code: LoginCode): Promise<Array<string>> => {
  if (directory === undefined) return [];
  const file = join(directory, "text" in code ? SVG_FILE : PNG_FILE);
  const picture = "text" in code ? (await import("uqr")).renderSVG(code.text, { border: 4 }) : code.png;
  await mkdir(directory, { recursive: true, mode: 0o700 });
  await writeFile(file, picture, { mode: 0o600 });
  return [`in ${file}`];
};

/** `scanWith` ends the sentence "Scan the QR code with …". The file is removed when the scope closes. */
export const makeLoginCodeDisplay = Effect.fnUntraced(function* (
  scanWith: string,
): Effect.fn.Return<ShowLoginCode, never, AccountHost | Scope.Scope> {
  const { accountId, directory } = yield* AccountHost;
  const files = directory === undefined ? [] : [SVG_FILE, PNG_FILE].map((name) => join(directory, name));
  yield* Effect.addFinalizer(() =>
    Effect.forEach(files, (file) => Effect.ignore(Effect.tryPromise(() => rm(file, { force: true })))),
  );
  return (code) =>
    Effect.forEach([() => drawOnTerminal(code), () => saveIn(directory, code)], (show) =>
      Effect.orElseSucceed(Effect.tryPromise(show), (): Array<string> => []),
    ).pipe(
      Effect.uninterruptible,
      Effect.map((places) => places.flat().join(" and ")),
      Effect.map((where) =>
        where === ""
          ? "A QR code must be scanned to log in, and showing it needs a terminal or a writable data folder"
          : `Scan the QR code with ${scanWith}. It is ${where}`,
      ),
      Effect.tap((notice) => Effect.logInfo(`Account ${accountId}: ${notice}`)),
    );
});
