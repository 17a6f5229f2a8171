import { open } from "node:fs/promises";

export const unlessMissing =
  <A>(fallback: A) =>
  (error: NodeJS.ErrnoException): A => {
    if (error.code === "ENOENT") return fallback;
    throw error;
  };

/** Calls fsync on a file or a directory. */
export const sync = async (path: string): Promise<void> => {
  const handle = await open(path, "r");
  await handle.sync().finally(() => handle.close());
};
