// Discord's ids are 64-bit numbers that begin with the time at which they were made.
import * as Schema from "effect/Schema";

const EPOCH_MS = 1_420_070_400_000;
const TIME_SHIFT = 22n;

export const Snowflake = Schema.String.pipe(Schema.pattern(/^\d{1,20}$/));

export const timeOf = (id: string): number => Number(BigInt(id) >> TIME_SHIFT) + EPOCH_MS;

/** The id to page after, to get everything created at this time or later. */
export const idBefore = (time: number): string =>
  time <= EPOCH_MS ? "0" : String((BigInt(Math.floor(time) - EPOCH_MS) << TIME_SHIFT) - 1n);

export const oldestFirst = (a: { readonly id: string }, b: { readonly id: string }): number =>
  Number(BigInt(a.id) - BigInt(b.id));
