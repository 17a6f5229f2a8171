import { Command, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { CallbackDeliveries, CallbackReceivers } from "../../domain/admin/Callbacks.js";
import { command, type Run, report, table } from "../Common.js";
import { cell, instant } from "./Format.js";
import { openStore } from "./Shared.js";

const formatReceivers = ({ items }: CallbackReceivers): string =>
  items.length === 0
    ? "The config has no callbacks."
    : table([
        ["Name", "Receiver", "Pending", "Failed", "Last success", "Error"],
        ...items.map(({ id, origin, pending, failed, lastSuccessAt, error }) => [
          ...[id, origin, String(pending), String(failed)],
          lastSuccessAt === undefined ? "" : instant(lastSuccessAt),
          cell(error ?? ""),
        ]),
      ]);

const formatDeliveries = ({ items }: CallbackDeliveries): string =>
  items.length === 0
    ? "Nothing is waiting."
    : table([
        ["Id", "Type", "About", "Attempts", "Next attempt", "Error"],
        ...items.map(({ id, type, subject, attempts, nextAttemptAt, error }) => [
          ...[id, type, subject, String(attempts)],
          nextAttemptAt === undefined ? "given up" : instant(nextAttemptAt),
          cell(error ?? ""),
        ]),
      ]);

export const callbacks = (run: Run): CommandUnknownOpts =>
  new Command("callbacks")
    .description("list, replay and discard callbacks")
    .addCommand(
      command("list", "list the receivers, or one receiver's failed and pending callbacks")
        .argument("[name]")
        .action((id, { config, json }) =>
          run(
            Effect.gen(function* () {
              const { call } = yield* openStore(config);
              if (id === undefined) yield* report(json, yield* call("listCallbacks", {}), formatReceivers);
              else yield* report(json, yield* call("listCallbackDeliveries", { id }), formatDeliveries);
            }),
          ),
        ),
    )
    .addCommand(
      command("replay", "post a receiver's failed and pending callbacks now")
        .argument("<name>")
        .option("--since <time>", "also repeat the callbacks that it accepted since then, such as 2h")
        .action((id, { config, json, since }) =>
          run(
            Effect.gen(function* () {
              const result = yield* (yield* openStore(config)).call("replayCallbacks", { id, since });
              const rest = since === undefined ? "" : `, and so will all since ${since}`;
              yield* report(json, result, ({ changed }) => `${changed} will be posted again${rest}`);
            }),
          ),
        ),
    )
    .addCommand(
      command("discard", "delete a receiver's failed callbacks")
        .argument("<name>")
        .action((id, { config, json }) =>
          run(
            Effect.gen(function* () {
              const result = yield* (yield* openStore(config)).call("discardCallbacks", { id });
              yield* report(json, result, ({ changed }) => `${changed} deleted`);
            }),
          ),
        ),
    );
