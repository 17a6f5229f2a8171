import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { DurableSendIntent } from "../../../../domain/intent/Intent.js";
import { Choice, Id, Text } from "../../../../domain/settings/Setting.js";
import { type Remedy, repairIntent } from "../../../../services/admin/Repair.js";
import { Outbox } from "../../../../services/outbound/Outbox.js";
import type { StoreError } from "../../../../services/ports/store/StoreError.js";
import { findIntents, INTENT_FILTERS, type IntentFilter } from "../../../storage/queries/Search.js";
import { ApiError, type ApiServices, type OperationError, operation } from "../Operation.js";
import {
  asConflict,
  Bodies,
  BULK_PAGE,
  Bulk,
  Cursor,
  changeAll,
  FilterFields,
  type GivenFilter,
  PageFields,
  PageOf,
  requireAccount,
  search,
} from "./Shared.js";
import { detailOf, IntentDetail } from "./Views.js";

const { optional } = Schema;

const stored = (id: string): Effect.Effect<DurableSendIntent, OperationError, Outbox> =>
  Effect.flatMap(Outbox, (outbox) => outbox.get(id));

export const listIntents = operation({
  name: "listIntents",
  summary: "A page of sends, newest first.",
  method: "GET",
  path: "/v1/intents",
  input: Schema.Struct({ status: optional(Choice(...INTENT_FILTERS)), ...FilterFields, ...PageFields }),
  output: PageOf(IntentDetail),
  run: ({ limit, cursor, bodies, ...given }) =>
    search(findIntents, given, { order: "newest", limit, cursor }).pipe(
      Effect.map(({ items, next }) => ({ items: items.map((intent) => detailOf(intent, bodies)), next })),
    ),
});

export const showIntent = operation({
  name: "showIntent",
  summary: "One send in full.",
  method: "GET",
  path: "/v1/intents/:id/detail",
  input: Schema.Struct({ id: Text, bodies: Bodies }),
  output: IntentDetail,
  run: ({ id, bodies }) => Effect.map(stored(id), (intent) => detailOf(intent, bodies)),
});

/** Work that is put back in the lane of an account that is gone would only expire there. */
const mend = (
  intent: DurableSendIntent,
  remedy: Remedy,
): Effect.Effect<DurableSendIntent, ApiError | StoreError, ApiServices> =>
  Effect.zipRight(
    remedy.type === "retry" || remedy.type === "resend" ? requireAccount(intent.accountId) : Effect.void,
    asConflict(repairIntent(intent, remedy)),
  );

const mendOne = (id: string, remedy: Remedy): Effect.Effect<IntentDetail, OperationError, ApiServices> =>
  stored(id).pipe(
    Effect.flatMap((intent) => mend(intent, remedy)),
    Effect.map((intent) => detailOf(intent)),
  );

const mendMany = (
  { cursor, ...given }: GivenFilter<NonNullable<IntentFilter["status"]>> & { readonly cursor?: string },
  remedy: Remedy,
): Effect.Effect<Bulk, OperationError, ApiServices> =>
  search(findIntents, given, { ...BULK_PAGE, cursor }).pipe(
    Effect.flatMap((page) => changeAll(page, (intent) => mend(intent, remedy))),
  );

const Resolution = Choice("sent", "resend");
const BulkFields = { ...FilterFields, cursor: Cursor };

export const retryIntent = operation({
  name: "retryIntent",
  summary: "Send a failed, cancelled or held intent after all. Parts that have a receipt are not sent again.",
  method: "POST",
  path: "/v1/intents/:id/retry",
  input: Schema.Struct({ id: Text }),
  output: IntentDetail,
  run: ({ id }) => mendOne(id, { type: "retry" }),
});

export const cancelIntent = operation({
  name: "cancelIntent",
  summary: "Give up a send that is waiting, scheduled or held.",
  method: "POST",
  path: "/v1/intents/:id/cancel",
  input: Schema.Struct({ id: Text }),
  output: IntentDetail,
  run: ({ id }) => mendOne(id, { type: "cancel" }),
});

export const resolveIntent = operation({
  name: "resolveIntent",
  summary: "Say of a held send that its part in doubt was sent, or have that part sent again.",
  method: "POST",
  path: "/v1/intents/:id/resolve",
  input: Schema.Struct({ id: Text, as: Resolution, platformMessageId: optional(Id) }),
  output: IntentDetail,
  run: ({ id, as, platformMessageId }) =>
    as === "resend" && platformMessageId !== undefined
      ? new ApiError({ error: "invalid", message: '"platformMessageId" is for a part that was sent' })
      : mendOne(id, { type: as, platformMessageId }),
});

export const retryIntents = operation({
  name: "retryIntents",
  summary: "Retry the sends that match, a page at a time.",
  method: "POST",
  path: "/v1/intents/retry",
  input: Schema.Struct({ status: Choice("failed", "cancelled", "held"), ...BulkFields }),
  output: Bulk,
  run: (given) => mendMany(given, { type: "retry" }),
});

export const cancelIntents = operation({
  name: "cancelIntents",
  summary: "Cancel the sends that match, a page at a time.",
  method: "POST",
  path: "/v1/intents/cancel",
  input: Schema.Struct({
    status: Choice("waiting", "scheduled", "held", "pending", "unknown_after_send"),
    ...BulkFields,
  }),
  output: Bulk,
  run: (given) => mendMany(given, { type: "cancel" }),
});

export const resolveIntents = operation({
  name: "resolveIntents",
  summary: "Resolve the held sends that match, a page at a time.",
  method: "POST",
  path: "/v1/intents/resolve",
  input: Schema.Struct({ status: Choice("held"), as: Resolution, ...BulkFields }),
  output: Bulk,
  run: ({ as, ...given }) => mendMany(given, { type: as }),
});
