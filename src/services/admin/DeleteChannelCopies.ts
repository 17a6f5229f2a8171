import * as Effect from "effect/Effect";
import { ChannelCopies, type ChannelCopy } from "../account/ChannelCopies.js";
import { StoreError } from "../ports/store/StoreError.js";
import { type StoredValue, Values } from "../ports/store/Values.js";
import { forEachPage } from "../ports/store/ValueTable.js";
import { type AdminEffect, AdminHost, type AdminReturn } from "./AdminContext.js";

const PAGE = 256;

/**
 * Deletes the copies that match, among those whose index key sorts before `before`, and counts them. A file that cannot
 * be deleted stays in the index, and fails the call once all the others are gone.
 */
export const deleteChannelCopies = Effect.fnUntraced(function* (
  matches: (copy: ChannelCopy) => AdminEffect<boolean>,
  before?: string,
): AdminReturn<number> {
  const [values, host] = [yield* Values, yield* AdminHost];
  const failures: Array<StoreError> = [];
  let deleted = 0;
  const deletePage = Effect.fnUntraced(function* (page: ReadonlyArray<StoredValue<ChannelCopy>>): AdminReturn<void> {
    const [failed, done] = yield* Effect.partition(yield* Effect.filter(page, ({ value }) => matches(value)), (entry) =>
      Effect.as(entry.value.path === undefined ? Effect.void : host.removeFile(entry.value.path), entry),
    );
    const removals = done.flatMap(({ key, value: { value } }) => [
      ChannelCopies.remove(key),
      ...(value ? [{ _tag: "RemoveValue" as const, ...value }] : []),
    ]);
    if (done.length > 0) yield* Effect.catchTag(values.commit(removals), "Conflict", Effect.die);
    failures.push(...failed);
    deleted += done.length;
  });
  yield* forEachPage((after) => ChannelCopies.list(values, PAGE, { after, before }), deletePage);
  const [first] = failures;
  return first ? yield* new StoreError({ message: `${first.message}. Files left: ${failures.length}` }) : deleted;
});
