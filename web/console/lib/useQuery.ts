// Pages ask again rather than follow /v1/events, so an open console costs the same however busy the gateway is.
import { useEffect, useState } from "preact/hooks";
import { asRequestError, call, type Input, type Name, type Output, type RequestError } from "./api.js";

const LONGEST_WAIT_MS = 30_000;
/** A slow answer is asked for less often. */
const REST_FACTOR = 10;

const readers = new Set<() => Promise<void>>();

/** Reads everything on show again. Resolves once that is done. */
export const refresh = async (): Promise<void> => void (await Promise.all([...readers].map((read) => read())));

document.addEventListener("visibilitychange", () => document.hidden || refresh());

export interface Query<A> {
  readonly data?: A;
  readonly error?: RequestError;
}

/** The result of a read, kept fresh. It is empty while a new input loads, and for an input of `false`. */
export const useQuery = <N extends Name>(name: N, input: Input<N> | false, everyMs = 1000): Query<Output<N>> => {
  const key = JSON.stringify([name, input]);
  const [state, setState] = useState<Query<Output<N>> & { readonly key?: string }>({});

  useEffect(() => {
    if (input === false) return;
    let timer: ReturnType<typeof setTimeout> | undefined;
    let latest = 0;
    let data: Output<N> | undefined;
    const read = async (): Promise<void> => {
      clearTimeout(timer);
      const [mine, began] = [++latest, performance.now()];
      const result: Query<Output<N>> = await call(name, input).then(
        (fresh) => ({ data: fresh }),
        (error) => ({ error: asRequestError(error) }),
      );
      if (mine !== latest) return;
      data = result.error?.isOutcomeUnknown || result.error?.status === 429 ? data : result.data;
      setState({ key, data, error: result.error });
      // A request that is invalid stays so, but what was not found may yet come.
      if (result.error?.status === 400) return;
      const rest = Math.min(LONGEST_WAIT_MS, REST_FACTOR * (performance.now() - began));
      timer = setTimeout(() => document.hidden || read(), Math.max(everyMs, rest));
    };
    readers.add(read);
    read();
    return () => {
      readers.delete(read);
      clearTimeout(timer);
      latest++;
    };
  }, [key]);

  return state.key === key ? state : {};
};
