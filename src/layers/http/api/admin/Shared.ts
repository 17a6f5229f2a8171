// What the operator's operations have in common.
import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Option from "effect/Option";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import type { IllegalTransition } from "../../../../domain/intent/IntentMachine.js";
import { Duration, Flag, Id, Int, Text, withDefault } from "../../../../domain/settings/Setting.js";
import { Accounts, noSuchAccount } from "../../../../services/account/Accounts.js";
import { lastLogin } from "../../../../services/account/Identity.js";
import type { StoreError } from "../../../../services/ports/store/StoreError.js";
import type { Config } from "../../../config/Config.js";
import { ConfigService, type ConfigServiceShape } from "../../../config/ConfigService.js";
import { readBacklogs } from "../../../storage/queries/Backlog.js";
import type { PageRequest } from "../../../storage/queries/Paging.js";
import type { Filter, Page } from "../../../storage/queries/Search.js";
import { ApiError, type ApiServices, asApiError } from "../Operation.js";

const { optional } = Schema;

export const Nothing = Schema.Struct({});

export const installed: Effect.Effect<ConfigServiceShape | undefined> = Effect.map(
  Effect.serviceOption(ConfigService),
  Option.getOrUndefined,
);

export const requireInstallation: Effect.Effect<ConfigServiceShape, ApiError> = Effect.filterOrFail(
  installed,
  Predicate.isNotUndefined,
  () => new ApiError({ error: "conflict", message: "This gateway was put together without a config" }),
);

const channelsIn = ({ accounts }: Config): Array<[string, string]> =>
  Object.entries(accounts).map(([id, keys]) => [
    id,
    String(Predicate.hasProperty(keys, "channel") ? keys.channel : ""),
  ]);

/** Each configured account's channel. A command that only mends the store builds no accounts, and reads the config. */
export const configuredAccounts: Effect.Effect<ReadonlyMap<string, string>, never, Accounts> = Effect.zipWith(
  installed,
  Accounts,
  (configService, accounts) =>
    new Map([
      ...(configService ? channelsIn(configService.config()) : []),
      ...accounts.statuses().map(({ id, channel }): [string, string] => [id, channel]),
    ]),
);

export const requireAccount = (id: string): Effect.Effect<void, ApiError, Accounts> =>
  Effect.flatMap(configuredAccounts, (known) => {
    if (known.has(id)) return Effect.void;
    return asApiError(noSuchAccount(id, known.keys()));
  });

export const asConflict = <A, R>(
  change: Effect.Effect<A, IllegalTransition | StoreError, R>,
): Effect.Effect<A, ApiError | StoreError, R> =>
  Effect.catchTag(change, "IllegalTransition", ({ message }) => new ApiError({ error: "conflict", message }));

const Moment = optional(Id).annotations({
  description: "A duration ago (2h), a date or time in ISO 8601, or epoch milliseconds",
});

export const FilterFields = { account: optional(Text), to: optional(Id), since: Moment, until: Moment };

const ISO_8601 = /^(\d{4}-\d\d-\d\d)([T ]\d\d:\d\d.*)?$/;

const timeOf = (given: string, now: number): number => {
  if (/^\d{12,14}$/.test(given)) return Number(given);
  const [, day] = ISO_8601.exec(given) ?? [];
  // The parser would take 30 February for 2 March.
  if (day !== undefined) return new Date(day).toJSON()?.startsWith(day) ? Date.parse(given) : Number.NaN;
  return now - Either.getOrElse(Schema.decodeEither(Duration)(given), () => Number.NaN);
};

export type GivenFilter<Status> = Omit<Filter<Status>, "since" | "until"> & {
  readonly since?: string;
  readonly until?: string;
};

/** An account that has left the config still has its records. A name that was never one is a slip. */
export const requireKnownAccount = (id: string): Effect.Effect<void, ApiError | StoreError, ApiServices> =>
  Effect.catchAll(requireAccount(id), (unknown) =>
    Effect.filterOrFail(
      Effect.all([lastLogin(id), readBacklogs]),
      ([login, backlogs]) => login !== undefined || backlogs.has(id),
      () => unknown,
    ),
  );

/** Finds a page by a filter as a caller wrote it. */
export const search = Effect.fnUntraced(function* <Status, Item>(
  find: (filter: Filter<Status>, request: PageRequest) => Effect.Effect<Page<Item>, StoreError, ApiServices>,
  given: GivenFilter<NoInfer<Status>>,
  request: PageRequest,
): Effect.fn.Return<Page<Item>, ApiError | StoreError, ApiServices> {
  const now = yield* Clock.currentTimeMillis;
  const [since, until] = [given.since, given.until].map((moment) => (moment ? timeOf(moment, now) : undefined));
  if (Number.isNaN(since) || Number.isNaN(until)) {
    const message = `"${Number.isNaN(since) ? "since" : "until"}" expected a duration ago, such as 2h, a date such as 2026-01-31, or epoch milliseconds`;
    return yield* new ApiError({ error: "invalid", message });
  }
  const page = yield* find({ ...given, since, until }, request);
  if (given.account !== undefined && page.items.length === 0 && request.cursor === undefined)
    yield* requireKnownAccount(given.account);
  return page;
});

export const Cursor = optional(
  Schema.String.pipe(Schema.pattern(/^(in|out)_\w+$/, { message: () => 'expected the "next" of the page before' })),
);
export const Bodies = optional(Flag).annotations({ description: "Include what the messages say" });
export const PageFields = { limit: withDefault(Int(1, 500), 50), cursor: Cursor, bodies: Bodies };

export const PageOf = <A>(item: Schema.Schema<A>): Schema.Schema<Page<A>> =>
  Schema.Struct({ items: Schema.Array(item), next: optional(Schema.String) });

export const Bulk = Schema.Struct({
  changed: Schema.Number,
  refused: Schema.Array(Schema.Struct({ id: Schema.String, message: Schema.String })),
  /** Ask again with this cursor until there is none. */
  next: optional(Schema.String),
}).annotations({ identifier: "Bulk" });
export type Bulk = typeof Bulk.Type;

/** Oldest first, so that what is retried keeps its order. */
export const BULK_PAGE = { order: "oldest", limit: 200 } as const;

/** The changes of a page share a commit. */
export const changeAll = Effect.fnUntraced(function* <Item extends { readonly id: string }, R>(
  { items, next }: Page<Item>,
  change: (item: Item) => Effect.Effect<unknown, ApiError | StoreError, R>,
): Effect.fn.Return<Bulk, StoreError, R> {
  const refused: Array<Bulk["refused"][number]> = [];
  const tryOne = (item: Item): Effect.Effect<unknown, StoreError, R> =>
    Effect.catchTag(change(item), "ApiError", ({ message }) => Effect.succeed(refused.push({ id: item.id, message })));
  yield* Effect.forEach(items, tryOne, { concurrency: "unbounded" });
  return { changed: items.length - refused.length, refused, next };
});
