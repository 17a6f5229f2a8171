// The commands that list accounts, and that add, change and remove those which are not in the config file.

import type { Command, CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Record from "effect/Record";
import type * as Scope from "effect/Scope";
import { stringify } from "yaml";
import type { AccountDetail, AccountPage } from "../../domain/admin/AccountRequests.js";
import { inFile, loadConfig, readText } from "../../layers/config/File.js";
import { parseConfigText } from "../../layers/config/Yaml.js";
import type { AccountKeys } from "../../services/account/StoredAccounts.js";
import { type CliClient, connect } from "../Client.js";
import {
  type CliError,
  type CommonOptions,
  command,
  invalid,
  type Run,
  report,
  requireGateway,
  table,
} from "../Common.js";
import { textOf } from "../Message.js";
import { cell, instant } from "./Format.js";
import { noteIfDown, noteMore, openStore, type Work } from "./Shared.js";

const formatPage = ({ items }: AccountPage): string =>
  items.length === 0
    ? "There are none."
    : table([
        ["Account", "Channel", "From", "State", "Problem"],
        ...items.map(({ id, channel = "-", source = "-", state, problems }) => [
          id,
          channel,
          source,
          state,
          cell(problems[0]?.message, 120),
        ]),
      ]);

const formatAccount = ({
  id,
  state,
  identity,
  updatedAt,
  updatedBy,
  problems,
  warnings,
  config,
}: AccountDetail): string =>
  [
    `${id} is ${state}${identity === undefined ? "" : `, as ${cell(identity)}`}`,
    ...(updatedAt === undefined ? [] : [`Last changed ${instant(updatedAt)} by ${cell(updatedBy)}`]),
    ...[...problems.map(({ message }) => message), ...warnings].map((line) => cell(line)),
    ...(config ? ["", stringify(config).trimEnd()] : []),
  ].join("\n");

/** Variables are left as they are written, for the gateway to refuse. */
const parseKeys = (text: string): Work<AccountKeys> =>
  Effect.filterOrFail(
    parseConfigText(
      text.replaceAll("${", () => "$${"),
      {},
    ),
    Predicate.isRecord,
    () => invalid("The file must hold an account's keys with their values, such as channel: telegram"),
  );

const keysInFile = (file: string | undefined): Work<AccountKeys> => {
  if (file === undefined) return Effect.succeed({});
  const text: Work<string> = file === "-" ? textOf(file) : Effect.mapError(readText(file), inFile(file));
  return Effect.flatMap(text, parseKeys);
};

/** `key=` with no value stands for a key to remove. */
const givenKeys = Effect.fnUntraced(function* (
  pairs: ReadonlyArray<string>,
  file: string | undefined,
): Effect.fn.Return<AccountKeys, CliError, Scope.Scope> {
  const entries = pairs.map((pair) => /^(\w+)=(.*)$/s.exec(pair)?.slice(1) ?? []);
  const wrong = entries.findIndex(({ length }) => length === 0);
  // The argument is not repeated, since it may be a token.
  if (wrong >= 0) return yield* invalid(`Key ${wrong + 1} is not written as key=value, such as channel=telegram`);
  const keys: AccountKeys = { ...(yield* keysInFile(file)), ...Object.fromEntries(entries) };
  return Object.keys(keys).length > 0 ? keys : yield* invalid("Give the account's keys as key=value, or with --file");
});

/** Checking credentials needs the channel and the agents, so this opens the whole config. */
const openGateway = (path: string | undefined): Work<CliClient> =>
  Effect.flatMap(requireGateway(loadConfig(path)), (config) => connect(config));

type PutOptions = CommonOptions & { readonly file?: string; readonly check: boolean };

const putCommand = (name: string, description: string): Command<[string, Array<string>], PutOptions> =>
  command(name, description)
    .argument("<account>")
    .argument("[key=value...]", "its keys, as in the config file; a list has commas between its items")
    .option(
      "-f, --file <path>",
      "a YAML or JSON file with its keys, which keeps secrets out of the shell; - is standard input",
    )
    .option("--no-check", "store it without trying to log in");

const put = Effect.fnUntraced(function* (
  verb: "add" | "change",
  id: string,
  pairs: ReadonlyArray<string>,
  { config, json, file, check }: PutOptions,
): Effect.fn.Return<void, CliError, Scope.Scope> {
  const given = yield* givenKeys(pairs, file);
  const client = yield* openGateway(config);
  const before = yield* Effect.catchIf(
    client.call("getAccount", { id }),
    ({ error }) => error === "not_found" && verb === "add",
    () => Effect.succeed(undefined),
  );
  if (verb === "add" && before?.config)
    return yield* invalid(`There is an account ${id} already. Use: waybill accounts change`);
  const keys = Record.filter(
    { channel: before?.channel, ...before?.config, ...given },
    (value) => value !== "" && value !== undefined,
  );
  yield* report(json, yield* client.call("putAccount", { ...keys, id, check } as never), formatAccount);
  yield* noteIfDown(client);
});

export const storedAccountCommands = (run: Run): ReadonlyArray<CommandUnknownOpts> => [
  command("list", "list accounts, those with problems first")
    .option("--search <text>", "part of a name, an identity or a workspace")
    .option("--channel <id>", "only this channel's")
    .option("--state <state>", "only those in this state, such as parked")
    .option("--source <source>", "file, api or install")
    .option("--problems", "only those with problems")
    .option("-n, --limit <count>", "how many, up to 500 (default: 50)")
    .option("--cursor <cursor>", "continue after this account")
    .action(({ config, json, ...filter }) =>
      run(
        Effect.gen(function* () {
          const page = yield* (yield* openStore(config)).call("listAccounts", filter);
          yield* report(json, page, formatPage);
          yield* noteMore(page, json);
        }),
      ),
    ),
  command("show", "show an account's health, and its config without the secrets")
    .argument("<account>")
    .action((id, { config, json }) =>
      run(
        Effect.gen(function* () {
          yield* report(json, yield* (yield* openGateway(config)).call("getAccount", { id }), formatAccount);
        }),
      ),
    ),
  putCommand("add", "check an account's credentials, store it and start it").action((id, pairs, options) =>
    run(put("add", id, pairs, options)),
  ),
  putCommand("change", "change some keys of an account that was added; key= removes one").action((id, pairs, options) =>
    run(put("change", id, pairs, options)),
  ),
  command("remove", "stop an account that was added, and delete its config and its login")
    .argument("<account>")
    .action((id, { config, json }) =>
      run(
        Effect.gen(function* () {
          const removed = yield* (yield* openStore(config)).call("removeAccount", { id });
          yield* report(
            json,
            removed,
            () => `Removed ${id}. Its records stay until retention or waybill erase deletes them.`,
          );
        }),
      ),
    ),
];
