const withSortedKeys = (_key: string, value: unknown): unknown =>
  value === null || typeof value !== "object" || Array.isArray(value)
    ? value
    : Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)));

/** JSON that is the same whatever the order of an object's keys. Hashes of it are stored, so it must not change. */
export const canonicalJson = (value: unknown): string => JSON.stringify(value, withSortedKeys);
