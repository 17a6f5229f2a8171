import { tmpdir } from "node:os";
import { join } from "node:path";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import { parse } from "lossless-json";
import type { Config } from "../config/Config.js";
import { type ApiError, invalid } from "./ApiError.js";

/** Where the files of a multipart request wait until they are stored. */
export class UploadFolder extends Context.Reference<UploadFolder>()("waybill/UploadFolder", { defaultValue: tmpdir }) {}

export const uploadFolderOf = ({ data }: Config): string => join(data, "uploads");

const utf8 = new TextDecoder("utf-8", { fatal: true });

type Fields = Record<string, unknown>;

/** The top-level object and the objects directly inside it, such as a poll or a broadcast's targets. `metadata` is kept as given. */
const objectsIn = (fields: Fields): ReadonlyArray<Fields> =>
  [fields, ...Object.keys(fields).flatMap((name) => (name === "metadata" ? [] : fields[name]))].filter(
    Predicate.isRecord,
  );

const isNumericId = (fields: Fields, name: string): boolean =>
  typeof fields[name] === "number" && (name === "to" || name.endsWith("Id"));

/**
 * An id that is written as a number keeps the digits that were written, which a double would round. A field that is
 * null counts as left out, as many clients write it.
 */
const parseJson = (text: string): unknown => {
  const value: unknown = JSON.parse(text);
  if (!Predicate.isRecord(value)) return value;
  const objects = objectsIn(value);
  const written = objects.some((fields) => Object.keys(fields).some((name) => isNumericId(fields, name)))
    ? objectsIn(parse(text, undefined, (digits) => digits) as Fields)
    : [];
  for (const [index, fields] of objects.entries()) {
    for (const name in fields) {
      if (fields[name] === null) delete fields[name];
      else if (isNumericId(fields, name)) fields[name] = written[index]?.[name];
    }
  }
  return value;
};

export const parseFields = (bytes: Buffer): Effect.Effect<Record<string, unknown>, ApiError> =>
  Effect.try({
    try: (): unknown => (bytes.length === 0 ? {} : parseJson(utf8.decode(bytes))),
    // The parser's own message can quote the body.
    catch: (cause) => invalid(`The body is not JSON in UTF-8${/ at position \d+/.exec(String(cause)) ?? ""}`),
  }).pipe(Effect.filterOrFail(Predicate.isRecord, () => invalid("The body must be a JSON object")));
