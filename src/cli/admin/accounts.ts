import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { Pairing } from "../../domain/access/Pairing.js";
import { command, type Run, report, table } from "../Common.js";
import { cell, instant } from "./Format.js";
import { openOrMakeStore, openStore } from "./Shared.js";
import { storedAccountCommands } from "./storedAccounts.js";

const pauseCommand = (
  run: Run,
  name: string,
  description: string,
  operation: "pauseAccount" | "resumeAccount",
): CommandUnknownOpts =>
  command(name, description)
    .argument("<account>")
    .action((id, { config, json }) =>
      run(
        Effect.gen(function* () {
          const result = yield* (yield* openOrMakeStore(config)).call(operation, { id });
          yield* report(json, result, ({ paused }) => `${id} is ${paused ? "paused" : "resumed"}`);
        }),
      ),
    );

export const accounts = (run: Run): CommandUnknownOpts =>
  [
    ...storedAccountCommands(run),
    pauseCommand(run, "pause", "disconnect an account; it still accepts sends", "pauseAccount"),
    pauseCommand(run, "resume", "let a paused account work again", "resumeAccount"),
  ].reduce(
    (parent, child) => parent.addCommand(child),
    new Command("accounts").description("list, add, change, remove, pause and resume accounts"),
  );

const formatPairings = ({ items }: { readonly items: ReadonlyArray<Pairing> }): string =>
  items.length === 0
    ? "There are none."
    : table([
        ["Code", "Status", "Since", "Account", "Sender", "Name"],
        ...items.map(({ code, status, at, account, sender, name }) => [
          code,
          status,
          instant(at),
          account,
          cell(sender),
          cell(name),
        ]),
      ]);

const who = ({ sender, account }: Pairing): string => `${cell(sender)} on ${account}`;

export const pairing = (run: Run): CommandUnknownOpts =>
  new Command("pairing")
    .description("decide which strangers may speak to an account")
    .addCommand(
      command("list", "list open requests and paired senders")
        .option("-a, --account <name>", "only this account's")
        .option("-s, --status <status>", "requested or approved")
        .action(({ config, json, ...fields }) =>
          run(
            Effect.gen(function* () {
              yield* report(json, yield* (yield* openStore(config)).call("listPairings", fields), formatPairings);
            }),
          ),
        ),
    )
    .addCommand(
      command("approve", "let in the sender who was given a code")
        .argument("<code>")
        .action((code, { config, json }) =>
          run(
            Effect.gen(function* () {
              const approved = yield* (yield* openStore(config)).call("approvePairing", { code });
              yield* report(json, approved, () => `Approved ${who(approved)}`);
            }),
          ),
        ),
    )
    .addCommand(
      command("revoke", "end a pairing, or refuse a request")
        .argument("<sender-or-code>")
        .option("-a, --account <name>", "only on this account")
        .action((given, { config, json, account }) =>
          run(
            Effect.gen(function* () {
              const revoked = yield* (yield* openStore(config)).call("revokePairing", { who: given, account });
              yield* report(json, revoked, ({ items }) => items.map((one) => `Revoked ${who(one)}`).join("\n"));
            }),
          ),
        ),
    );
