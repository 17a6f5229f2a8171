const FIELD_BYTES = 32;

/** Roughly the memory that a value holds. It works on any value, also one that has cycles or is deeply nested. */
export const estimateBytes = (root: unknown): number => {
  const seen = new Set<object>();
  const left: Array<unknown> = [root];
  let bytes = 0;
  while (left.length > 0) {
    const value = left.pop();
    if (typeof value === "string") bytes += Buffer.byteLength(value);
    if (typeof value !== "object" || value === null || seen.has(value)) continue;
    seen.add(value);
    if (ArrayBuffer.isView(value)) bytes += value.byteLength;
    else
      for (const field of Object.values(value)) {
        left.push(field);
        bytes += FIELD_BYTES;
      }
  }
  return bytes;
};
