// The files built from web/. They hold no data, so they need no token.
import { readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import * as Effect from "effect/Effect";
import { ApiError } from "./ApiError.js";
import type { OutgoingResponse } from "./Exchange.js";

const TYPES: Readonly<Record<string, string>> = {
  html: "text/html; charset=utf-8",
  js: "text/javascript; charset=utf-8",
  css: "text/css; charset=utf-8",
  svg: "image/svg+xml",
};

/** A card can show a picture from anywhere. The last rule makes a browser refuse any string that a script would turn into markup. */
const POLICY =
  "default-src 'self'; img-src 'self' blob: https:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const FILE = /^\/([a-z]+)(?:\.(js|css|svg)|\/?)$/i;

/** The executable and the library sit at different depths, so the package finds itself by its name. */
const packageFile = (...path: ReadonlyArray<string>): string =>
  join(dirname(createRequire(import.meta.url).resolve("waybill/package.json")), ...path);

export const packageVersion = (): string => JSON.parse(readFileSync(packageFile("package.json"), "utf8")).version;

export const redirect = (location: string): OutgoingResponse => ({ status: 302, headers: { location } });

/** Pages and redirects use relative addresses, so that they work under any prefix. */
export const servePage = (path: string): Effect.Effect<OutgoingResponse, ApiError> => {
  if (path === "/") return Effect.succeed(redirect("console"));
  const [, name, extension = "html"] = FILE.exec(path) ?? [];
  const missing = (): ApiError => new ApiError({ error: "not_found", message: "There is nothing at this path" });
  if (name === undefined) return missing();
  if (path.endsWith("/")) return Effect.succeed(redirect(`../${name}`));
  const file = `${name}.${extension}`;
  const headers = {
    "content-type": TYPES[extension] ?? "",
    "content-security-policy": POLICY,
    "cache-control": "no-cache",
  };
  return Effect.map(
    Effect.tryPromise({ try: () => readFile(packageFile("dist", "web", file)), catch: missing }),
    (body) => ({
      status: 200,
      body,
      headers,
    }),
  );
};
