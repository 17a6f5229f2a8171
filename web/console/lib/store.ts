import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside any component. A component that calls `use` is drawn again when it changes. */
export interface Store<A> {
  readonly get: () => A;
  readonly set: (value: A) => void;
  readonly use: () => A;
}

export const makeStore = <A>(initial: A): Store<A> => {
  let current = initial;
  const listeners = new Set<(change: object) => void>();
  const useStore = (): A => {
    const [, redraw] = useState({});
    useLayoutEffect(() => {
      listeners.add(redraw);
      return () => listeners.delete(redraw);
    }, []);
    return current;
  };
  return {
    get: () => current,
    set: (value) => {
      current = value;
      for (const listener of listeners) listener({});
    },
    use: useStore,
  };
};
