import { Command, CommanderError, type CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type { ApiError } from "../layers/http/ApiError.js";
import { packageVersion } from "../layers/http/Pages.js";
import { logging, printable } from "../layers/telemetry/Logging.js";
import { type CliError, EXIT, type Run } from "./Common.js";

type Definition = (run: Run) => CommandUnknownOpts;

/** A gateway should start quickly, and `send` may run in a loop, so each of those two loads only itself. */
const commandsFor = (argv: ReadonlyArray<string>): Effect.Effect<ReadonlyArray<Definition>> =>
  Effect.promise(async () => {
    if (argv[2] === "start") return [(await import("./start.js")).start];
    if (argv[2] === "send") return [(await import("./send.js")).send];
    return (await import("./Commands.js")).COMMANDS;
  });

/** By default the last of two values wins, so `--to a --to b` would silently send only to b. */
const refuseRepeats = (command: CommandUnknownOpts): void => {
  for (const option of command.options.filter(
    ({ required, variadic, defaultValue }) => required && !variadic && !Array.isArray(defaultValue),
  )) {
    let times = 0;
    command.on(`option:${option.name()}`, () => times++ > 0 && command.error(`error: ${option.long} is given twice`));
  }
};

const strict = (command: CommandUnknownOpts): void => {
  refuseRepeats(command.exitOverride());
  command.commands.forEach(strict);
};

const parse = (argv: ReadonlyArray<string>, commands: ReadonlyArray<Definition>, run: Run): void => {
  const waybill = new Command("waybill")
    .description("A durable gateway between chat platforms and whatever answers them.")
    .version(packageVersion())
    .enablePositionalOptions();
  for (const define of commands) waybill.addCommand(define(run));
  strict(waybill);
  waybill.parse(argv);
};

const API_EXITS: Partial<Record<ApiError["error"], number>> = {
  invalid: EXIT.invalid,
  too_large: EXIT.invalid,
  not_found: EXIT.notFound,
  unavailable: EXIT.unavailable,
};

const exitCodeOf = (error: CliError): number => {
  if (error._tag === "CommandFailed") return error.code;
  if (error._tag === "ApiError") return API_EXITS[error.error] ?? EXIT.failed;
  return error._tag === "ConfigError" || error._tag === "ChannelSetupError" ? EXIT.invalid : EXIT.unavailable;
};

/** Runs a command line, and gives its exit code. */
export const runCli = (argv: ReadonlyArray<string>): Effect.Effect<number> =>
  Effect.flatMap(commandsFor(argv), (commands) => {
    let chosen: Parameters<Run>[0] = Effect.void;
    try {
      parse(argv, commands, (work) => {
        chosen = work;
      });
    } catch (ended) {
      // The parser has printed its help or its complaint.
      if (ended instanceof CommanderError) return Effect.succeed(ended.exitCode === 0 ? 0 : EXIT.invalid);
      throw ended;
    }
    return Effect.match(Effect.scoped(chosen), {
      onSuccess: () => 0,
      onFailure: (error) => {
        if (error.message !== "") process.stderr.write(`${printable(error.message)}\n`);
        return exitCodeOf(error);
      },
    });
  }).pipe(Effect.provide(logging("warn")));
