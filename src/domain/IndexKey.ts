/** An entry in a Postgres index holds about 2,700 bytes, and may have two of these in it. */
const LONGEST = 256;
const KEPT = 100;

/** Not an import, because `waybill/client` loads this module in browsers, where it never calls this. */
const hashOf = (key: string): string =>
  process.getBuiltinModule("node:crypto").createHash("sha256").update(key, "utf16le").digest("base64url");

/** Any id or key, made short enough to be indexed. One that has been through this is left as it is. */
export const indexKey = (key: string): string => (key.length <= LONGEST ? key : `${key.slice(0, KEPT)}#${hashOf(key)}`);
