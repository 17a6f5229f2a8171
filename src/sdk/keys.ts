// A part's idempotency key in the formats that platforms require. The same key always gives the same result.
import { createHash } from "node:crypto";

/** Lower-case letters and digits, at most 64 of them. Each carries 4 bits, so take as many as the platform allows. */
export const shortKey = (key: string, length: number): string =>
  createHash("sha256").update(key).digest("hex").slice(0, length);

/** Shaped as version 4, which every validator knows. */
export const uuidKey = (key: string): string =>
  shortKey(key, 30).replace(/^(.{8})(.{4})(.{3})(.{3})/, "$1-$2-4$3-8$4-");
