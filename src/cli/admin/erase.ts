import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Erased } from "../../domain/admin/Erase.js";
import { loadConfig } from "../../layers/config/File.js";
import { type CliClient, connect } from "../Client.js";
import { type CliError, command, type Run, report } from "../Common.js";
import { openStore } from "./Shared.js";

const LABELS: Record<keyof Erased["removed"], string> = {
  events: "inbound events",
  intents: "sends",
  attachments: "attachment files",
  transcripts: "transcript turns",
  quotes: "quotes in other people's messages",
  values: "pairings, web chat entries and other state",
  logEntries: "event log entries",
};

const format = ({ removed, kept }: Erased): string =>
  [
    Object.values(removed).some(Boolean) ? "Removed:" : "Nothing was found. Check the id with: waybill inbox list",
    ...Object.entries(removed).flatMap(([kind, count]) =>
      count === 0 ? [] : `  ${LABELS[kind as keyof typeof LABELS]}: ${count}`,
    ),
    "Kept:",
    ...kept.map((line) => `  ${line}`),
  ].join("\n");

/** The local chat keeps its messages in a file of its own, so its account has to be built. */
const openFor = Effect.fnUntraced(function* (
  path: string | undefined,
  account: string,
): Effect.fn.Return<CliClient, CliError, Scope.Scope> {
  const { items } = yield* Effect.scoped(
    Effect.flatMap(openStore(path), ({ call }) => call("listAccounts", { search: account, limit: 500 })),
  );
  const isLocalChat = items.some(({ id, channel }) => id === account && channel?.trim().toLowerCase() === "qa");
  return yield* isLocalChat ? Effect.flatMap(loadConfig(path), connect) : openStore(path);
});

export const erase = (run: Run): CommandUnknownOpts =>
  command("erase", "permanently delete what is stored about one sender or one account")
    .requiredOption("-a, --account <name>", "the account")
    .option("--sender <id>", "one person, by their id on the platform")
    .option("--all", "everything stored for the account")
    .action(({ config, json, ...fields }) =>
      run(
        Effect.gen(function* () {
          const client = yield* openFor(config, fields.account);
          yield* report(json, yield* client.call("erase", fields), format);
        }),
      ),
    );
