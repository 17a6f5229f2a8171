import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import { type ApiKey, type ApiKeyList, DEFAULT_RATE_LIMIT } from "../../domain/access/ApiKey.js";
import { AccessScope } from "../../domain/access/Principal.js";
import { command, type Run, report, table } from "../Common.js";
import { cell, instant } from "./Format.js";
import { note, openOrMakeStore, openStore } from "./Shared.js";

const ACCOUNTS = ["--accounts <names>", 'account names with commas between, or "*" for all'] as const;
const SCOPES = ["--scopes <scopes>", `some of ${AccessScope.literals.join(",")}`] as const;
const AGENTS = ["--agents <names>", "the agents that it may choose (default: main)"] as const;
const RATE_LIMIT = ["--rate-limit <count>", `requests a minute (default: ${DEFAULT_RATE_LIMIT})`] as const;

const formatKeys = ({ items }: ApiKeyList): string =>
  items.length === 0
    ? "There are none."
    : table([
        ["Id", "Name", "Accounts", "Scopes", "A minute", "Last used"],
        ...items.map(({ id, name, accounts, scopes, rateLimit, lastUsedAt }) => [
          id,
          cell(name),
          cell(accounts.join(",")),
          scopes.join(","),
          String(rateLimit),
          lastUsedAt === undefined ? "never" : instant(lastUsedAt),
        ]),
      ]);

const formatKey = (key: ApiKey): string => formatKeys({ items: [key] });

export const keys = (run: Run): CommandUnknownOpts =>
  new Command("keys")
    .description("make and revoke API keys that are limited to some accounts and scopes")
    .addCommand(
      command("create", "make a key, and print it once")
        .argument("<name>", "who or what it is for")
        .requiredOption(...ACCOUNTS)
        .requiredOption(...SCOPES)
        .option(...AGENTS)
        .option(...RATE_LIMIT)
        .action((name, { config, json, ...fields }) =>
          run(
            Effect.gen(function* () {
              const made = yield* (yield* openOrMakeStore(config)).call("createKey", { name, ...fields });
              yield* report(json, made, ({ key }) => key);
              if (!json) yield* note(`This is the key ${made.id}. It is not stored, and cannot be shown again.`);
            }),
          ),
        ),
    )
    .addCommand(
      command("list", "list the keys, with their last use").action(({ config, json }) =>
        run(
          Effect.gen(function* () {
            yield* report(json, yield* (yield* openStore(config)).call("listKeys", {}), formatKeys);
          }),
        ),
      ),
    )
    .addCommand(
      command("change", "change what a key may do")
        .argument("<id>")
        .option("--name <name>")
        .option(...ACCOUNTS)
        .option(...SCOPES)
        .option(...AGENTS)
        .option(...RATE_LIMIT)
        .action((id, { config, json, ...fields }) =>
          run(
            Effect.gen(function* () {
              yield* report(json, yield* (yield* openStore(config)).call("changeKey", { id, ...fields }), formatKey);
            }),
          ),
        ),
    )
    .addCommand(
      command("revoke", "stop a key at once")
        .argument("<id>")
        .action((id, { config, json }) =>
          run(
            Effect.gen(function* () {
              const revoked = yield* (yield* openStore(config)).call("revokeKey", { id });
              yield* report(json, revoked, ({ name }) => `Revoked ${id} (${cell(name)})`);
            }),
          ),
        ),
    );
