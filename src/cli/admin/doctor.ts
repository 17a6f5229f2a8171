import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Check } from "../../domain/admin/Results.js";
import { inFile, loadConfig } from "../../layers/config/File.js";
import { resolveRuntimeConfig } from "../../layers/config/ResolveConfig.js";
import { HttpLive } from "../../layers/transport/http.js";
import { connect } from "../Client.js";
import { CommandFailed, command, EXIT, type Run, report, table } from "../Common.js";
import { checkAgents, checkPort } from "./checks.js";
import { cell } from "./Format.js";

const failed = (subject: string, message: string, remedy: string): ReadonlyArray<Check> =>
  message.split("\n").map((line, index, all) => ({
    subject,
    result: "failed",
    message: line,
    remedy: index === all.length - 1 ? remedy : undefined,
  }));

const checksOf = (path: string | undefined): Effect.Effect<ReadonlyArray<Check>, never, Scope.Scope> =>
  Effect.gen(function* () {
    const config = yield* loadConfig(path);
    // A running gateway has its own copy of the config, so the file is checked here.
    yield* resolveRuntimeConfig(config, config.folder).pipe(
      Effect.provide(HttpLive),
      Effect.mapError(inFile(config.file)),
    );
    const client = yield* connect(config);
    const own: ReadonlyArray<Check> = [
      config.file === undefined
        ? {
            subject: "config",
            result: "warning",
            message: "There is no file, so the defaults apply",
            remedy: "waybill init",
          }
        : { subject: "config", result: "ok", message: config.file },
      client.online
        ? { subject: "gateway", result: "ok", message: "It is running" }
        : { subject: "gateway", result: "warning", message: "It is not running", remedy: "waybill start" },
    ];
    return [
      ...own,
      ...(client.online ? [] : yield* checkPort(config)),
      ...(yield* client.call("doctor", {})).checks,
      ...(yield* Effect.provide(checkAgents(config), HttpLive)),
    ];
  }).pipe(
    Effect.catchAll(({ _tag, message }) => {
      if (_tag === "ConfigError" || _tag === "ChannelSetupError")
        return Effect.succeed(failed("config", message, "Fix that, and run waybill doctor again for the other checks"));
      return Effect.succeed(
        _tag === "ApiError"
          ? failed("gateway", message, "Check http.token, and the gateway's log")
          : failed("store", message, 'Check "data" or "database", and that this user can write there'),
      );
    }),
  );

export const formatChecks = ({ checks }: { readonly checks: ReadonlyArray<Check> }): string =>
  table(
    checks.flatMap(({ subject, result, message, remedy }) => [
      [result, subject, cell(message)],
      ...(remedy === undefined ? [] : [["", "", `Remedy: ${remedy}`]]),
    ]),
  );

export const doctor = (run: Run): CommandUnknownOpts =>
  command(
    "doctor",
    "check the config, the store, the disk, the agents, and each account's credentials and scopes",
  ).action(({ config, json }) =>
    run(
      Effect.gen(function* () {
        const checks = yield* checksOf(config);
        const ok = checks.every(({ result }) => result !== "failed");
        yield* report(json, { ok, checks }, formatChecks);
        if (!ok) return yield* new CommandFailed({ code: EXIT.failed, message: "" });
      }),
    ),
  );
