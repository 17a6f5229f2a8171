// Rows that the store could not decode and has set aside. A custom store may have no quarantine, and then has none.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { InvalidState } from "../../domain/admin/Errors.js";
import type { QuarantinedRow } from "../../domain/admin/QuarantinedRow.js";
import { NotFound } from "../../domain/intent/SendRequest.js";
import { Quarantine } from "../ports/store/Quarantine.js";
import { UnreadableRecord } from "../ports/store/StoreError.js";
import { type AdminEffect, type AdminReturn, VisibleAccounts } from "./AdminContext.js";

const MAX_LISTED = 1000;

const quarantine = Effect.map(Effect.serviceOption(Quarantine), Option.getOrUndefined);

export const listQuarantined: AdminEffect<ReadonlyArray<QuarantinedRow>> = Effect.gen(function* () {
  const visible = yield* VisibleAccounts;
  const rows = yield* (yield* quarantine)?.list(MAX_LISTED) ?? Effect.succeed([]);
  return visible ? rows.filter(({ account }) => account !== null && visible.has(account)) : rows;
});

export const countQuarantined: AdminEffect<number> = Effect.gen(function* () {
  if (yield* VisibleAccounts) return (yield* listQuarantined).length;
  return yield* (yield* quarantine)?.count ?? Effect.succeed(0);
});

export const resolveQuarantined = Effect.fnUntraced(function* (
  action: "restore" | "discard",
  id: string,
): AdminReturn<{ readonly id: string }> {
  const found = yield* Effect.mapError((yield* quarantine)?.[action](id) ?? Effect.succeed(false), (error) =>
    error instanceof UnreadableRecord ? new InvalidState({ message: error.message }) : error,
  );
  return found ? { id } : yield* new NotFound({ message: `No quarantined row has the id "${id.slice(0, 100)}"` });
});
