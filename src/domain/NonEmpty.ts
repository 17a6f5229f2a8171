/** The list, or `undefined` if it is empty, for an optional field. */
export const nonEmpty = <A>(list: ReadonlyArray<A>): ReadonlyArray<A> | undefined =>
  list.length > 0 ? list : undefined;
