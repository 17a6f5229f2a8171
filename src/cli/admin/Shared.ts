// What the operator's commands share: opening the gateway or its store, filters, progress and bulk changes.
import { statSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type * as Scope from "effect/Scope";
import type { Bulk } from "../../domain/admin/Results.js";
import type { Config } from "../../layers/config/Config.js";
import { loadStoreConfig } from "../../layers/config/File.js";
import type { ApiError } from "../../layers/http/ApiError.js";
import { STORE_FILE } from "../../layers/storage/Sqlite.js";
import { type CliClient, connect } from "../Client.js";
import {
  type CliError,
  CommandFailed,
  type CommonOptions,
  command,
  EXIT,
  invalid,
  report,
  requireGateway,
} from "../Common.js";

export type Work<A = void> = Effect.Effect<A, CliError, Scope.Scope>;

export const storeConfig = (path: string | undefined): Work<Config> => requireGateway(loadStoreConfig(path));

/** It builds no account, so it needs no credentials and no channel's packages. */
const open = (config: Config): Work<CliClient> => connect(config, { withToken: loadStoreConfig(config.file, "http") });

export const openOrMakeStore = (path: string | undefined): Work<CliClient> => Effect.flatMap(storeConfig(path), open);

/** A file that this user may not see is not missing, and opening it names the cause. */
const isMissing = (file: string): boolean =>
  Either.getOrElse(
    Either.try(() => statSync(file, { throwIfNoEntry: false }) === undefined),
    () => false,
  );

/** With a mistyped `data`, a newly made store would report that nothing is waiting and nothing has failed. */
export const openStore = (path: string | undefined): Work<CliClient> =>
  storeConfig(path).pipe(
    Effect.filterOrFail(
      ({ data, database }) => database !== undefined || !isMissing(join(data, STORE_FILE)),
      ({ data }) =>
        new CommandFailed({
          code: EXIT.unavailable,
          message: `There is no store in ${data}: no gateway has run there`,
        }),
    ),
    Effect.flatMap(open),
  );

export const note = (text: string): Effect.Effect<void> => Effect.sync(() => void process.stderr.write(`${text}\n`));

export const noteIfDown = ({ online }: CliClient): Effect.Effect<void> =>
  online ? Effect.void : note("No gateway is running. This is stored, and is acted on when one starts.");

const PROGRESS_EVERY_MS = 1000;

/** Returns a function that prints progress at most once a second, so quick work prints nothing. */
export const progress = (): ((text: string) => void) => {
  let last = performance.now();
  return (text) => {
    if (performance.now() - last < PROGRESS_EVERY_MS) return;
    last = performance.now();
    process.stderr.write(`${text}\n`);
  };
};

type FilterOptions = {
  readonly status?: string;
  readonly account?: string;
  readonly to?: string;
  readonly since?: string;
  readonly until?: string;
};

export const filterCommand = (
  name: string,
  description: string,
  statuses: string,
): Command<[], CommonOptions & FilterOptions> =>
  command(name, description)
    .option("-s, --status <status>", statuses)
    .option("-a, --account <name>", "only this account's")
    .option("-t, --to <address>", "only those at this address")
    .option("--since <time>", "only those made since: a duration ago, such as 2h, or a date")
    .option("--until <time>", "only those made before");

export const listCommand = (
  description: string,
  statuses: ReadonlyArray<string>,
): Command<[], CommonOptions & FilterOptions & { limit?: string; cursor?: string; bodies?: true }> =>
  filterCommand("list", description, statuses.join(", "))
    .option("-n, --limit <count>", "how many, up to 500 (default: 50)")
    .option("--cursor <id>", "continue after this id")
    .option("--bodies", "show what the messages say");

export const noteMore = ({ next }: { readonly next?: string }, json: boolean): Effect.Effect<void> =>
  next === undefined || json ? Effect.void : note(`There are more: add --cursor ${next}`);

const SHOWN_REFUSALS = 20;

interface Change<A> {
  readonly done: string;
  readonly one: (client: CliClient, id: string) => Effect.Effect<A, ApiError>;
  readonly many: (
    client: CliClient,
    filter: FilterOptions & { status: string; cursor?: string },
  ) => Effect.Effect<Bulk, ApiError>;
  readonly format: (changed: A) => string;
}

/** Changes the record with this id or, with --status, all that match. */
export const changeRecords = <A>(
  id: string | undefined,
  { config, json, ...filter }: CommonOptions & FilterOptions,
  change: Change<A>,
): Work =>
  Effect.gen(function* () {
    const { status } = filter;
    if (id !== undefined) {
      if (Object.keys(filter).length > 0) return yield* invalid("Give an id or filters, and not both");
      const client = yield* openStore(config);
      yield* report(json, yield* change.one(client, id), change.format);
      return yield* noteIfDown(client);
    }
    if (status === undefined) return yield* invalid("Give an id, or --status for all that have it");
    const client = yield* openStore(config);
    const showProgress = progress();
    const total = { changed: 0, refused: [] as Array<Bulk["refused"][number]> };
    let cursor: string | undefined;
    do {
      const page = yield* change.many(client, { ...filter, status, cursor });
      total.changed += page.changed;
      total.refused.push(...page.refused);
      cursor = page.next;
      showProgress(`${total.changed} ${change.done} so far`);
    } while (cursor !== undefined);
    yield* report(json, total, ({ changed }) => `${changed} ${change.done}`);
    if (total.changed > 0) yield* noteIfDown(client);
    if (total.refused.length === 0) return;
    const causes = total.refused.slice(0, SHOWN_REFUSALS).map(({ message }) => message);
    return yield* new CommandFailed({
      code: EXIT.failed,
      message: [`${total.refused.length} refused:`, ...causes].join("\n"),
    });
  });
