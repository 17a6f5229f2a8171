// What every command shares: its two options, its output and its exit codes.
import { existsSync } from "node:fs";
import { Command } from "@commander-js/extra-typings";
import * as Data from "effect/Data";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Config } from "../layers/config/Config.js";
import type { GatewayError } from "../layers/Gateway.js";
import type { ApiError } from "../layers/http/ApiError.js";
import { printable } from "../layers/telemetry/Logging.js";

export const EXIT = {
  /** It was understood, and it failed or was refused. */
  failed: 1,
  /** The command line, the config or the request is wrong. */
  invalid: 2,
  /** The gateway or its store cannot be reached. */
  unavailable: 3,
  notFound: 4,
} as const;

/** Ends a command with this exit code, and with the message, if it has one, on standard error. */
export class CommandFailed extends Data.TaggedError("CommandFailed")<{
  readonly code: number;
  readonly message: string;
}> {}

export const invalid = (message: string): CommandFailed => new CommandFailed({ code: EXIT.invalid, message });

export type CliError = CommandFailed | ApiError | GatewayError;

/** A command's action hands its work to this, to be run once the whole line is parsed. */
export type Run = (work: Effect.Effect<void, CliError, Scope.Scope>) => void;

export type CommonOptions = {
  readonly config?: string;
  readonly json: boolean;
};

export const command = (name: string, description: string): Command<[], CommonOptions> =>
  new Command(name)
    .description(description)
    .option("-c, --config <file>", "the config file (default: waybill.yaml, if there is one)")
    .option("--json", "print JSON", false);

/** Run in the wrong folder, a command would make an empty store there, and report on it or leave a message in it. */
export const requireGateway = (load: Effect.Effect<Config, CliError>): Effect.Effect<Config, CliError> =>
  Effect.filterOrFail(
    load,
    ({ file, data }) => file !== undefined || existsSync(data),
    ({ folder }) =>
      invalid(
        `There is no waybill.yaml in ${folder}, and no gateway has run there: give --config, or run waybill init`,
      ),
  );

export const print = (text: string): Effect.Effect<void> =>
  Effect.async((resume) => void process.stdout.write(`${printable(text)}\n`, () => resume(Effect.void)));

/** JSON leaves some control characters as they are, and those could drive a terminal. */
const asJson = (value: unknown): string =>
  JSON.stringify(value, undefined, 2).replace(
    /[\x7f-\x9f]/g,
    (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
  );

/** Prints a result for a program or for a person. */
export const report = <A>(json: boolean, result: A, format: (result: A) => string): Effect.Effect<void> =>
  print(json ? asJson(result) : format(result));

export const table = (rows: ReadonlyArray<ReadonlyArray<string>>): string => {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  return rows
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
};
