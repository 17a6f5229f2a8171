// Small helpers over browser APIs.

/** `crypto.randomUUID` is missing on pages without HTTPS. */
export const randomId = (): string =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Resolves after `ms`, or sooner if the network returns or `signal` aborts. */
export const pause = (ms: number, signal: AbortSignal): Promise<void> =>
  new Promise((resolve) => {
    const done = (): void => {
      clearTimeout(timer);
      removeEventListener("online", done);
      signal.removeEventListener("abort", done);
      resolve();
    };
    const timer = setTimeout(done, signal.aborted ? 0 : ms);
    addEventListener("online", done);
    signal.addEventListener("abort", done);
  });

/** Jitter keeps the visitors of a restarted gateway from all returning at once. */
export const backoffMs = (failures: number): number =>
  Math.min(15_000, 500 * 2 ** failures) * (0.5 + Math.random() / 2);

export interface Saved {
  readonly get: <A>(name: string) => A | undefined;
  readonly set: (name: string, value: unknown) => void;
}

/** JSON values in `localStorage`. Where the browser forbids that, they last until the page closes. */
export const savedUnder = (prefix: string): Saved => {
  const unsaved = new Map<string, unknown>();
  return {
    get: <A>(name: string): A | undefined => {
      try {
        return (unsaved.get(name) as A) ?? JSON.parse(localStorage.getItem(`${prefix} ${name}`) ?? "null") ?? undefined;
      } catch {
        return undefined;
      }
    },
    set: (name, value) => {
      try {
        localStorage.setItem(`${prefix} ${name}`, JSON.stringify(value));
        unsaved.delete(name);
      } catch {
        unsaved.set(name, value);
      }
    },
  };
};

export const formatBytes = (bytes: number): string => {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${Number((bytes / 1e6).toFixed(1))} MB`;
};
