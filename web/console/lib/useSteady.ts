// Keeps rows still while the operator may be about to act on one.
import { useEffect, useRef, useState } from "preact/hooks";

const AIMING = ".steady:hover, .steady :focus-visible, dialog[open]";
const releases = new Set<() => void>();

/** A finger gives no warning before it lands, so on a touch screen rows move only when asked. */
export const isTouchScreen = (): boolean => matchMedia("(hover: none)").matches;

/** Shows the latest rows of every list, wherever the pointer is. */
export const showLatest = (): void => {
  for (const release of releases) release();
};

export interface Steady<Row> {
  readonly rows: ReadonlyArray<Row> | undefined;
  readonly keyOf: (row: Row) => string;
  /** The gateway has something newer than these rows. */
  readonly isBehind: boolean;
  /** Says that the operator acted on this row. It then shows its latest state, in its old place. */
  readonly touch: (row: Row) => void;
  /** It was acted on, and is in the list only so that the others do not move. */
  readonly isGone: (row: Row) => boolean;
}

export const useSteady = <Row>(
  latest: ReadonlyArray<Row> | undefined,
  keyOf: (row: Row) => string,
  isPinned = false,
): Steady<Row> => {
  const { current: held } = useRef({ rows: latest, touched: new Set<string>() });
  const [, redraw] = useState({});

  useEffect(() => {
    const release = (): void => {
      held.rows = undefined;
      redraw({});
    };
    releases.add(release);
    return () => releases.delete(release);
  }, []);

  const byKey = new Map(latest?.map((row) => [keyOf(row), row]));
  const isTouched = (row: Row): boolean => held.touched.has(keyOf(row));
  // An empty list is held too while the pointer is on another, which its first row would push down.
  const isAiming = isTouchScreen() ? Boolean(held.rows?.length) : document.querySelector(AIMING) !== null;
  if (latest && held.rows && (isPinned || isAiming)) {
    held.rows = held.rows.map((row) => (isTouched(row) ? (byKey.get(keyOf(row)) ?? row) : row));
  } else {
    held.rows = latest;
    held.touched.clear();
  }
  return {
    rows: held.rows,
    keyOf,
    isBehind: held.rows !== latest && JSON.stringify(held.rows) !== JSON.stringify(latest),
    touch: (row) => held.touched.add(keyOf(row)),
    isGone: (row) => isTouched(row) && !byKey.has(keyOf(row)),
  };
};
