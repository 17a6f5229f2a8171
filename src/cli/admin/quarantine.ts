import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { QuarantineList } from "../../domain/admin/Results.js";
import { command, type Run, report, table } from "../Common.js";
import { cell, instant } from "./Format.js";
import { openStore } from "./Shared.js";

const formatRows = ({ items }: QuarantineList): string =>
  items.length === 0
    ? "There are none."
    : table([
        ["Id", "Kind", "Account", "Found", "Reason"],
        ...items.map(({ id, kind, account, foundAt, reason }) => [
          id,
          kind,
          account ?? "",
          instant(foundAt),
          cell(reason),
        ]),
      ]);

const resolveCommand = (run: Run, name: "restore" | "discard", description: string): CommandUnknownOpts =>
  command(name, description)
    .argument("<id>")
    .action((id, { config, json }) =>
      run(
        Effect.gen(function* () {
          const result = yield* (yield* openStore(config)).call(`${name}Quarantined`, { id });
          yield* report(json, result, () => `${id} is out of the quarantine`);
        }),
      ),
    );

export const quarantine = (run: Run): CommandUnknownOpts =>
  new Command("quarantine")
    .description("list, restore and discard stored rows that cannot be read")
    .addCommand(
      command("list", "list the rows that were set aside").action(({ config, json }) =>
        run(
          Effect.gen(function* () {
            yield* report(json, yield* (yield* openStore(config)).call("listQuarantined", {}), formatRows);
          }),
        ),
      ),
    )
    .addCommand(resolveCommand(run, "restore", "queue a row's work again, after a repair or an upgrade"))
    .addCommand(resolveCommand(run, "discard", "delete a row for good"));
