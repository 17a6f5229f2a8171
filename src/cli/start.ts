import type { CommandUnknownOpts } from "@commander-js/extra-typings";
import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { type Config, DEFAULT_HTTP } from "../layers/config/Config.js";
import { ConfigService } from "../layers/config/ConfigService.js";
import { loadConfig } from "../layers/config/File.js";
import { FiberSettings } from "../layers/FiberSettings.js";
import { openGateway } from "../layers/Gateway.js";
import { httpServer, Listening } from "../layers/http/Server.js";
import { MetricsFromEnvironment, TracesFromEnvironment } from "../layers/telemetry/FromEnvironment.js";
import { logging } from "../layers/telemetry/Logging.js";
import { Accounts } from "../services/account/Accounts.js";
import { Agent } from "../services/ports/Agent.js";
import { startWhenBuilt } from "../services/runtime/StartGate.js";
import { Supervisor } from "../services/runtime/Supervisor.js";
import { type CliError, CommandFailed, type CommonOptions, command, EXIT, invalid, print, type Run } from "./Common.js";
import { V8Settings } from "./V8Settings.js";

const announce = Effect.fnUntraced(function* (json: boolean): Effect.fn.Return<void, never, Listening | Accounts> {
  const { url, chatKey } = yield* Listening;
  const local = (yield* Accounts).statuses().find(({ channel }) => channel === "qa");
  const chat = local && `${url}/chat#${new URLSearchParams({ account: local.id, key: chatKey })}`;
  const lines = [`Waybill is ready at ${url}`, `Console: ${url}/console`, ...(chat ? [`Chat: ${chat}`] : [])];
  yield* print(json ? JSON.stringify({ url, console: `${url}/console`, chat }) : lines.join("\n"));
});

/** A reload logs its own outcome. */
const reloadOnHangUp: Effect.Effect<void, never, ConfigService | Scope.Scope> = Effect.gen(function* () {
  const { reload } = yield* ConfigService;
  const fork = yield* FiberSet.makeRuntime();
  const onSignal = (): void => void fork(Effect.ignore(reload));
  process.on("SIGHUP", onSignal);
  yield* Effect.addFinalizer(() => Effect.sync(() => process.off("SIGHUP", onSignal)));
});

/** The process exits, so that systemd or Docker can start it again. Its stored work then continues. */
const untilFatal: Effect.Effect<never, CommandFailed, Supervisor> = Effect.flatMap(Supervisor, ({ awaitFatal }) =>
  Effect.mapError(awaitFatal, ({ message }) => new CommandFailed({ code: EXIT.failed, message })),
);

const DemoAgent = Layer.effect(
  Agent,
  Effect.promise(async () => (await import("../layers/agents/demo.js")).demoAgent),
);

const loadListening = (path: string | undefined): Effect.Effect<Config, CliError> =>
  Effect.filterOrFail(
    loadConfig(path),
    ({ http }) => http?.listen !== false,
    () => invalid("http.listen: false is for a program that embeds Waybill. waybill start needs its port"),
  );

const serve = ({ config: path, json }: CommonOptions): Effect.Effect<void, CliError> =>
  Effect.flatMap(loadListening(path), (config) =>
    Effect.provide(
      Effect.scoped(Effect.all([reloadOnHangUp, announce(json), untilFatal])),
      V8Settings.pipe(
        Layer.provideMerge(httpServer(config, config.http ?? DEFAULT_HTTP)),
        Layer.provideMerge(MetricsFromEnvironment),
        Layer.provideMerge(openGateway(config)),
        Layer.provide(config.file === undefined ? DemoAgent : Layer.empty),
        Layer.provideMerge(TracesFromEnvironment),
        Layer.provideMerge(logging(config.log.level)),
        Layer.provideMerge(FiberSettings),
        startWhenBuilt,
      ),
    ),
  );

export const start = (run: Run): CommandUnknownOpts =>
  command("start", "run the gateway until SIGTERM or Ctrl-C").action((options) => run(serve(options)));
