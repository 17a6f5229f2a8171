import { createHash } from "node:crypto";
import { canonicalJson } from "../../domain/CanonicalJson.js";

/** `length` hexadecimal digits for any JSON value. The order of an object's keys does not count. */
export const shortHash = (content: unknown, length: number): string =>
  createHash("sha256").update(canonicalJson(content)).digest("hex").slice(0, length);
